"""`ulimi identify`."""

from enum import StrEnum
from typing import Annotated

import typer

import ulimi
from ulimi.cli import batches, options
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
    prior: options.Prior = None,
    channel: options.Channel = None,
    track: options.Track = 0,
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
        languages, options.priors_of(prior or []), options.threshold_of(threshold, closed_set)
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
        identifier.batch(options.channel_of(channel), timeout),
        layouts[form],
        stage="Identifying",
        track=track,
        settings={"format": form},
        out=out,
        scheduler=scheduler,
    )
