"""The formats of `ulimi segment`, and the one for a terminal."""

from collections.abc import Callable
from itertools import groupby

from rich.console import Console
from rich.text import Text

from ulimi.cli.answers import duration, styled
from ulimi.escaping import printable
from ulimi.languages import describe, name_of
from ulimi.timeline import formats
from ulimi.timeline.stretches import Timeline

WRITERS: dict[str, Callable[[Timeline], str]] = {
    "jsonl": formats.json_lines,
    "rttm": formats.rttm,
    "textgrid": formats.textgrid,
    "srt": formats.srt,
}

# Languages differ in their fill too, for terminals and files that have no colour.
_FILLS = {True: "█▒░▚▀▄▞", False: "#=+%o*x"}


def picture(console: Console, timeline: Timeline) -> str:
    """A heading with the shares, a bar as long as the recording, and a line for each stretch."""
    channel = "" if timeline.channel is None else f" (channel {timeline.channel})"
    heading = Text.assemble((printable(timeline.path) + channel, "cyan"), "  ")
    if timeline.error:
        heading.append(printable(timeline.error.removeprefix(f"{timeline.path}: ")), "red")
        return styled(console, heading)
    heading.append(duration(timeline.duration), "dim")
    if not timeline.stretches:
        return styled(console, heading.append("  no speech", "yellow"))

    fills = _FILLS[console.encoding.startswith("utf")]
    marks = {
        language: Text(fills[index % len(fills)], colour)
        for index, (language, colour) in enumerate(timeline.colours.items())
    }
    for language, share in timeline.shares.items():
        name = printable(name_of(language))
        heading += Text.assemble("  ", marks[language], f" {name} {100 * share:.0f} %")
    lines = [heading, _bar(timeline, marks, max(10, min(console.width, 100)))]
    for one in timeline.stretches:
        times = f"{_clock(one.start):>9} {_clock(one.end):>9}  "
        chance = ">99" if one.probability >= 0.995 else f"{100 * one.probability:.0f}"
        name = printable(describe(one.language))
        lines.append(Text.assemble(times, marks[one.language], f" {name:<24}{chance:>4} %"))
    return styled(console, Text("\n").join([*lines, Text()]))


def _bar(timeline: Timeline, marks: dict[str, Text], width: int) -> Text:
    cells: list[str | None] = [None] * width
    for one in timeline.stretches:
        first, last = (round(time / timeline.duration * width) for time in (one.start, one.end))
        cells[first:last] = [one.language] * (min(last, width) - first)
    bar = Text()
    for language, run in groupby(cells):
        mark = Text(".", "dim") if language is None else marks[language]
        bar.append(mark.plain * len(list(run)), mark.style)
    return bar


def _clock(time: float) -> str:
    minutes, tenths = divmod(round(time * 10), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{start}:{tenths / 10:04.1f}"
