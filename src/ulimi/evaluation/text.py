"""The results for a terminal."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ulimi.escaping import printable
from ulimi.evaluation.grids import Grid, details, overview, system_notes
from ulimi.evaluation.summary import summarise
from ulimi.evaluation.trials import Trials


def render(
    systems: Mapping[str, Trials], by: Sequence[str] = (), notes: Sequence[str] = ()
) -> RenderableType:
    """The details of each system, then the main figures and notes, which so stay on screen."""
    summaries = {name: summarise(trials, by) for name, trials in systems.items()}
    parts: list[RenderableType] = []
    for name, summary in summaries.items():
        suffix = f": {name}" if len(systems) > 1 else ""
        parts += [draw(grid, suffix) for grid in reversed(details(summary))]
    parts += map(draw, overview(systems, summaries))
    parts += [_plain(note, "yellow") for note in (*notes, *system_notes(summaries))]
    return Group(*parts)


def draw(grid: Grid, suffix: str = "") -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(grid.header):
        on_left = grid.ragged or index < grid.labels
        table.add_column(_plain(name), justify="left" if on_left else "right", overflow="fold")
    for row in grid.rows:
        table.add_row(*map(_plain, row))
    caption = [_plain(grid.caption, "dim")] if grid.caption else []
    return Group(_plain(grid.title + suffix, "bold"), table, *caption, Text())


def _plain(text: str, style: str = "") -> Text:
    """Text that neither Rich nor the terminal can take for a command."""
    return Text(printable(text), style)
