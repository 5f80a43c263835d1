"""The formats of `ulimi identify`."""

import csv
import io
import json
from collections.abc import Iterable
from functools import partial

from rich.console import Console
from rich.text import Text

from ulimi.cli.batches import Layout
from ulimi.escaping import escape_cell, printable
from ulimi.languages import name_of
from ulimi.result import Result

_BAR = 10
_WORTH_SHOWING = 0.05
_COLUMNS = (
    *("path", "status", "language", "probability"),
    *("speech_seconds", "channel", "key", "error"),
)


def json_lines() -> Layout[Result]:
    return Layout(lambda result: json.dumps(result.to_json()) + "\n")


def tab_separated() -> Layout[Result]:
    return Layout(lambda result: _row(map(result.to_json().get, _COLUMNS)), _row(_COLUMNS))


def _row(cells: Iterable[object]) -> str:
    # With both line ends as its own, the writer quotes a cell that holds either.
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\r\n")
    writer.writerow(escape_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().removesuffix("\r\n") + "\n"


def table(to_file: bool) -> Layout[Result]:
    """The file comes last, so that the columns line up without knowing the longest name."""
    console = styling(to_file)
    header = f"{'Language':<26}{'Probability':<17}{'Speech':>8}  Recording"
    lines = partial(_table_line, console)
    return Layout(lines, styled(console, Text(header, "bold")), shows_errors=True)


def styling(to_file: bool) -> Console:
    """A console that knows what the output can show."""
    if to_file:
        return Console(file=io.StringIO(), force_terminal=False, soft_wrap=True, highlight=False)
    return Console(soft_wrap=True, highlight=False)


def styled(console: Console, line: Text) -> str:
    """As text to print. A console that wrote for itself would write across the progress bar."""
    with console.capture() as captured:
        console.print(line)
    return captured.get()


def _table_line(console: Console, result: Result) -> str:
    line = Text()
    if result.language is None:
        line.append(result.status.replace("_", " "), "red" if result.error else "yellow")
    else:
        name = name_of(result.language)
        line.append(printable(name), "bold")
        line.append(f" {result.language} " if name != result.language else " ", "dim")
    line.pad_right(max(0, 26 - line.cell_len))
    if (chance := result.probability) is not None:
        filled = round(chance * _BAR)
        full, empty = "━─" if console.encoding.startswith("utf") else "=-"
        line.append(f"{_percent(chance):>5} ")
        line.append(full * filled, "green" if chance >= 0.8 else "yellow")
        line.append(empty * (_BAR - filled) + " ", "dim")
    else:
        line.append(" " * 17)
    line.append(f"{duration(result.speech_seconds) if result.ranking else '':>8}  ")
    line.append(printable(_source(result)), "cyan")
    if remark := _remark(result):
        line.append(f"  {printable(remark)}", "red" if result.error else "dim")
    return styled(console, line)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _percent(chance: float) -> str:
    """Never 100 %, which no model can know."""
    return ">99 %" if chance >= 0.995 else f"{100 * chance:.0f} %"


def _source(result: Result) -> str:
    channel = "" if result.channel is None else f" (channel {result.channel})"
    return result.path + channel + ("" if result.key is None else f" ({result.key})")


def _remark(result: Result) -> str:
    if result.error:
        return result.error.removeprefix(f"{result.path}: ")
    if result.status == "unknown":
        return f"nearest: {name_of(result.ranking[0].language)}"
    if minor := [(label, s) for label, s in result.shares.items() if label != result.language]:
        return "also " + ", ".join(
            f"{name_of(a)} ({_percent(s)} of the speech)" for a, s in minor[:3]
        )
    rivals = [rival for rival in result.ranking[1:3] if rival.probability >= _WORTH_SHOWING]
    return ", ".join(f"or {name_of(label)} {_percent(chance)}" for label, chance in rivals)
