"""The formats of `ulimi identify`. Each writes a result as soon as it has it."""

import csv
import json
import sys

from ulimi.escaping import escape_cell, printable
from ulimi.languages import name_of
from ulimi.result import Result

_BAR = 10
_WORTH_SHOWING = 0.05


class JsonLines:
    def __call__(self, result: Result) -> None:
        print(json.dumps(result.to_json()), flush=True)


class TabSeparated:
    _COLUMNS = (
        "path",
        "status",
        "language",
        "probability",
        "speech_seconds",
        "channel",
        "key",
        "error",
    )

    def __init__(self) -> None:
        self._started = False

    def __call__(self, result: Result) -> None:
        writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
        if not self._started:
            writer.writerow(self._COLUMNS)
            self._started = True
        cells = map(result.to_json().get, self._COLUMNS)
        writer.writerow(escape_cell(cell) if isinstance(cell, str) else cell for cell in cells)
        sys.stdout.flush()


class Table:
    """The file comes last, so that the columns line up without knowing the longest name."""

    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(soft_wrap=True, highlight=False)
        self._started = False

    def __call__(self, result: Result) -> None:
        from rich.text import Text

        if not self._started:
            header = f"{'Language':<26}{'Probability':<17}{'Speech':>8}  Recording"
            self._console.print(header, style="bold")
            self._started = True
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
            full, empty = "━─" if self._console.encoding.startswith("utf") else "=-"
            line.append(f"{_percent(chance):>5} ")
            line.append(full * filled, "green" if chance >= 0.8 else "yellow")
            line.append(empty * (_BAR - filled) + " ", "dim")
        else:
            line.append(" " * 17)
        line.append(f"{duration(result.speech_seconds) if result.ranking else '':>8}  ")
        line.append(printable(_source(result)), "cyan")
        if remark := _remark(result):
            line.append(f"  {printable(remark)}", "red" if result.error else "dim")
        self._console.print(line)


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
