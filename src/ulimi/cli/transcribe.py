"""`ulimi transcribe`."""

import json
from enum import StrEnum
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

import ulimi
from ulimi.cli import batches, options
from ulimi.escaping import printable
from ulimi.watchdog import TIMEOUT

if TYPE_CHECKING:
    from ulimi.transcription import Transcription


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"
    ctm = "ctm"


def transcribe(
    model: Annotated[
        str, typer.Option("--model", "-m", metavar="DIR", help="A model with the system hmm.")
    ],
    paths: batches.Paths = None,
    listing: batches.Listing = None,
    languages: options.Candidates = None,
    switch_cost: Annotated[
        float | None,
        typer.Option(metavar="COST", help="Let the language change, at this cost; try 250."),
    ] = None,
    channel: options.Channel = None,
    track: options.Track = 0,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="text, unless --out's suffix says."),
    ] = None,
    out: batches.Out = None,
    timeout: batches.Timeout = TIMEOUT,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
) -> None:
    """Tell the language of each recording, and its letters, phones or words."""
    inputs = batches.begin(paths, listing, scheduler)

    from ulimi.transcription import Transcriber, Transcription

    identifier = ulimi.load(model, jobs=jobs, device=device).choosing(languages)
    work, form = Transcriber(identifier, switch_cost), batches.format_of(form, out, Format.text)
    if form == Format.ctm:
        batches.check_distinct(inputs, "CTM")
    batches.run(
        identifier,
        inputs,
        identifier.batch_of(
            work.transcribe, Transcription.failure, options.channel_of(channel), timeout
        ),
        batches.Layout({Format.text: _line, Format.jsonl: _json, Format.ctm: _ctm}[form]),
        stage="Transcribing",
        track=track,
        settings={"format": form, "switch cost": switch_cost},
        out=out,
        scheduler=scheduler,
    )


def _json(found: "Transcription") -> str:
    return json.dumps(found.to_json()) + "\n"


def _line(found: "Transcription") -> str:
    if found.error:
        return ""
    runs = groupby(found.tokens, lambda token: token.language)
    said = " ".join(f"[{name}] {' '.join(t.token for t in tokens)}" for name, tokens in runs)
    channel = "" if found.channel is None else f" (channel {found.channel})"
    return printable(f"{found.path}{channel}: {said or 'no speech'}") + "\n"


def _ctm(found: "Transcription") -> str:
    """NIST's format has no column for the language, so a comment gives it."""
    from ulimi.timeline.formats import recording_id

    if found.error:
        return ""
    name, channel, lines = recording_id(found.path), (found.channel or 0) + 1, []
    in_order = sorted(found.tokens, key=lambda token: token.start)  # two channels may overlap
    for language, tokens in groupby(in_order, lambda token: token.language):
        lines.append(f";; {name} {language}")
        lines += [f"{name} {channel} {t.start:.3f} {t.end - t.start:.3f} {t.token}" for t in tokens]
    return printable("\n".join(lines or [f";; {name} no speech"])) + "\n"
