"""`ulimi segment`."""

import os
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ulimi
from ulimi.cli import batches, options
from ulimi.errors import UsageError
from ulimi.timeline.stretches import LONGEST_PAUSE, Timeline
from ulimi.watchdog import TIMEOUT

if TYPE_CHECKING:
    from ulimi.audio.excerpt import Excerpt
    from ulimi.audio.inputs import AudioInput


class Format(StrEnum):
    text = "text"
    jsonl = "jsonl"
    rttm = "rttm"
    textgrid = "textgrid"
    srt = "srt"


_SUFFIXES = {Format.text: "txt", Format.textgrid: "TextGrid"}


def segment(
    paths: batches.Paths = None,
    listing: batches.Listing = None,
    model: options.Model = "base",
    languages: options.Candidates = None,
    prior: options.Prior = None,
    channel: options.Channel = None,
    track: options.Track = 0,
    longest_pause: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="A longer pause ends a stretch.")
    ] = LONGEST_PAUSE,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="text, unless --out's suffix says."),
    ] = None,
    out: batches.Out = None,
    into: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a file for each recording here.")
    ] = None,
    cut: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each stretch's audio, by language.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw one recording as PNG, SVG or PDF.")
    ] = None,
    timeout: batches.Timeout = TIMEOUT,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
) -> None:
    """Show which language is spoken when."""
    inputs = batches.begin(paths, listing, scheduler)

    from ulimi.audio.inputs import expand_folders
    from ulimi.batch import excerpt_of
    from ulimi.timeline.files import common_folder, is_cut

    root = None
    if into or cut:
        # An earlier run may have left its cuts among the inputs.
        inputs = [
            one for one in expand_folders(inputs) if not (cut and is_cut(excerpt_of(one).name, cut))
        ]
        root = common_folder(excerpt_of(one).name for one in inputs)
    form, chosen = batches.format_of(form, out, Format.text), options.channel_of(channel)
    _check_outputs(inputs, chosen == "each", None if into else form, plot)
    for folder in (into, cut):
        if folder and folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder}: not a folder")
    identifier = ulimi.load(model, jobs=jobs, device=device).choosing(
        languages, options.priors_of(prior or [])
    )
    task = _Task(identifier, longest_pause, cut and cut.absolute(), plot and plot.absolute(), root)
    batches.run(
        identifier,
        inputs,
        identifier.batch_of(task, Timeline.failure, chosen, timeout),
        _layout(form, bool(out), into, root),
        stage="Segmenting",
        track=track,
        settings={"format": form, "longest pause": longest_pause}
        | {
            name: path and out and os.path.relpath(path, out.parent)
            for name, path in (("into", into), ("cut", cut), ("plot", plot))
        },
        out=out,
        scheduler=scheduler,
    )


@dataclass(frozen=True)
class _Task:
    """All that needs the audio, which only the worker that segments it has open."""

    identifier: "ulimi.Identifier"
    longest_pause: float
    cut: Path | None
    plot: Path | None
    root: Path | None

    def __call__(self, excerpt: "Excerpt", threads: int) -> Timeline:
        from ulimi.timeline import files
        from ulimi.timeline.segmenter import segmented

        with segmented(self.identifier, excerpt, threads, self.longest_pause) as (timeline, audio):
            if self.cut:
                files.cut(audio, timeline, self.cut, self.root)
            if self.plot:
                from ulimi.timeline.plot import write_plot

                write_plot(self.plot, timeline, audio)
            return timeline


def _check_outputs(
    inputs: "list[AudioInput]", each_channel: bool, together: Format | None, plot: Path | None
) -> None:
    """`together` is the format, if all the timelines are written one after the other."""
    if together == Format.rttm:
        batches.check_distinct(inputs, "RTTM")
    if not plot and together not in (Format.textgrid, Format.srt):
        return
    several = each_channel or len(batches.names_of(inputs)) > 1
    if several and together in (Format.textgrid, Format.srt):
        raise UsageError(f"--format {together} holds one recording and channel; add --into DIR")
    if plot:
        from ulimi.timeline.plot import check_plot

        if several:
            raise UsageError("--plot draws one recording and channel")
        check_plot(plot)


def _layout(
    form: Format, to_file: bool, into: Path | None, root: Path | None
) -> "batches.Layout[Timeline]":
    from ulimi.cli import timelines
    from ulimi.cli.answers import styling
    from ulimi.escaping import printable
    from ulimi.timeline.files import stem_of, write_text

    picture = partial(timelines.picture, styling(to_file or bool(into)))
    write = timelines.WRITERS.get(form, picture)
    if form == Format.text and not into:
        return batches.Layout(picture, shows_errors=True)

    def lines(timeline: Timeline) -> str:
        if timeline.error:
            return ""
        if not into:
            return write(timeline)
        path = into / f"{stem_of(timeline, root)}.{_SUFFIXES.get(form, form)}"
        return printable(str(write_text(path, write(timeline)))) + "\n"

    return batches.Layout(lines)
