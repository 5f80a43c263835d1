"""`ulimi identify`."""

import logging
import sys
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Literal

import typer

import ulimi
from ulimi.cli import options
from ulimi.cli.progress import progress_bars
from ulimi.errors import UsageError

_log = logging.getLogger(__name__)


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"
    tsv = "tsv"


def identify(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Recordings, folders, or - for standard input."),
    ],
    model: options.Model = "base",
    languages: options.Candidates = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="en=0.6", help="How likely a language is; the rest share what is left."
        ),
    ] = None,
    channel: Annotated[
        str | None,
        typer.Option(metavar="N|each", help="One channel, counted from 0, or a line for each."),
    ] = None,
    track: Annotated[int, typer.Option(min=0, help="The audio track, counted from 0.")] = 0,
    threshold: options.Threshold = None,
    closed_set: options.ClosedSet = False,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.text,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
) -> None:
    """Tell the language of each recording."""
    from ulimi.cli import answers

    if paths.count("-") > 1:
        raise UsageError("standard input can be read only once")
    identifier = ulimi.load(model, jobs=jobs, device=device).choosing(
        languages, _priors(prior or []), options.threshold_of(threshold, closed_set)
    )
    inputs = [sys.stdin.buffer if path == "-" else path for path in paths]
    writers: dict[Format, Callable[[], Callable[[ulimi.Result], None]]] = {
        Format.text: answers.Table,
        Format.jsonl: answers.JsonLines,
        Format.tsv: answers.TabSeparated,
    }
    write = writers[form]()
    failed = False
    with progress_bars() as progress:
        for result in identifier.identify_many(
            inputs, channel=_channel(channel), track=track, progress=progress
        ):
            write(result)
            failed |= result.error is not None
            if result.error and not (form == Format.text and sys.stdout.isatty()):
                _log.error("Error: %s", result.error)
    raise typer.Exit(int(failed))


def _priors(texts: list[str]) -> dict[str, float]:
    given = options.pairs("--prior", (part for text in texts for part in text.split(",")))
    try:
        return {name: float(value) for name, value in given.items()}
    except ValueError as error:
        raise UsageError(f"--prior takes probabilities, as in en=0.6 ({error})") from error


def _channel(text: str | None) -> int | Literal["each"] | None:
    if text is None:
        return None
    text = {"left": "0", "a": "0", "right": "1", "b": "1"}.get(text.lower(), text.lower())
    if text == "each":
        return "each"
    if not text.isdecimal():
        raise UsageError(f"--channel is a number from 0, left, right or each, not {text!r}")
    return int(text)
