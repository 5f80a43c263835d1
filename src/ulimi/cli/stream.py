"""`ulimi stream`."""

import json
import logging
import sys
from enum import StrEnum
from itertools import chain
from typing import Annotated

import typer

import ulimi
from ulimi.cli import options
from ulimi.errors import UsageError
from ulimi.escaping import printable

_log = logging.getLogger(__name__)


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"


class Encoding(StrEnum):
    s16le = "s16le"
    f32le = "f32le"
    mulaw = "mulaw"
    alaw = "alaw"


def stream(
    model: options.Model = "base",
    languages: options.Candidates = None,
    prior: options.Prior = None,
    raw: Annotated[
        Encoding | None,
        typer.Option(case_sensitive=False, help="The samples of input that has no header."),
    ] = None,
    rate: Annotated[
        int | None,
        typer.Option(
            min=2000, max=768_000, metavar="HZ", help="Its sample rate; 16000, or 8000 for G.711."
        ),
    ] = None,
    channels: Annotated[
        int | None, typer.Option(min=1, max=32, help="Its number of channels; 1.")
    ] = None,
    channel: Annotated[
        str | None, typer.Option(metavar="N", help="One channel, from 0; else whichever speaks.")
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="text on a terminal, else jsonl."),
    ] = None,
    device: options.Device = "cpu",
) -> None:
    """Follow the language of live audio on standard input."""
    from ulimi.audio.live import Raw, read_live

    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("pipe audio in, as in: arecord -f S16_LE -r 16000 | ulimi stream")
    if (chosen := options.channel_of(channel)) == "each":
        raise UsageError("a stream follows one channel, or whichever is speaking")
    layout = None
    if raw or rate or channels:
        usual = 8000 if raw in (Encoding.mulaw, Encoding.alaw) else 16_000
        layout = Raw((raw or Encoding.s16le).value, rate or usual, channels or 1)
    identifier = ulimi.load(model, device=device).choosing(
        languages, options.priors_of(prior or [])
    )
    text = form == Format.text or (form is None and sys.stdout.isatty())

    def show(events: "list[ulimi.Event]") -> int:
        for event in events:
            print(_line(event) if text else json.dumps(event.to_json()), flush=True)
        return len(events)

    identifier.model.prepare()  # before the audio comes
    first = next(chunks := read_live(sys.stdin.buffer, layout, chosen))
    follower, chunks = ulimi.Stream(identifier, channels=first.shape[1]), chain([first], chunks)
    if not sum(show(follower.feed(chunk)) for chunk in chunks) + show(follower.close()):
        _log.info("No speech was heard.")


def _line(event: "ulimi.Event") -> str:
    from ulimi.languages import describe

    language = printable(describe(event.language))
    chance = ">99" if event.probability >= 0.995 else f"{100 * event.probability:.0f}"
    since = f"since {event.start:.1f} s"
    return f"{event.time:8.1f} s  {event.event:<9} {language:<24}{chance:>4} %  {since}"
