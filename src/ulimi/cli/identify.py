"""`ulimi identify`."""

from enum import StrEnum
from typing import Annotated, Literal

import typer

import ulimi
from ulimi.cli import batches, options
from ulimi.errors import UsageError
from ulimi.watchdog import TIMEOUT


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"
    tsv = "tsv"


def identify(
    paths: batches.Paths = None,
    listing: batches.Listing = None,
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
    """Tell the language of each recording."""
    inputs = batches.begin(paths, listing, scheduler)

    from ulimi.cli import answers

    identifier = ulimi.load(model, jobs=jobs, device=device).choosing(
        languages, _priors(prior or []), options.threshold_of(threshold, closed_set)
    )
    form = batches.format_of(form, out, Format.text)
    layouts = {
        Format.text: answers.table(to_file=out is not None),
        Format.jsonl: answers.json_lines(),
        Format.tsv: answers.tab_separated(),
    }
    batches.run(
        identifier,
        inputs,
        identifier.batch(_channel(channel), timeout),
        layouts[form],
        stage="Identifying",
        track=track,
        settings={"format": form},
        out=out,
        scheduler=scheduler,
    )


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
