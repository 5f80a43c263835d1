"""Praat's TextGrids, in the long or the short text form, as UTF-8 or UTF-16.

Praat reads both forms alike: as a run of numbers, quoted strings and <flags>, with everything else
a comment. So does this. praatio was not used because it drops minus signs, refuses times such as
5e-05, and reads a short form that was cut off as if it were whole.
"""

import math
import re
from pathlib import Path

from ulimi.corpus.textfiles import read_text
from ulimi.errors import CorpusError

_ITEM = re.compile(r'"(?:[^"]++|"")*+"?|![^\n]*+|[^\s"=]++')
_VALUE_STARTS = frozenset('"<+-.0123456789')


class _Values:
    """A file's values in order, with errors that name the line of the last one."""

    def __init__(self, path: Path) -> None:
        self._path, self._text, self._position = path, read_text(path), 0
        self._found = (m for m in _ITEM.finditer(self._text) if m[0][0] in _VALUE_STARTS)

    def fault(self, cause: str) -> CorpusError:
        line = self._text.count("\n", 0, self._position) + 1
        return CorpusError(f"{self._path}, line {line}: {cause}")

    def open(self) -> None:
        if not re.search(r'"ooTextFile[^"]*"[^"]*"TextGrid"', self._text[:200]):
            raise self.fault("not a TextGrid in text form. In Praat, use 'Save as text file'.")
        self.take("the file type")
        self.take("the object class")
        self.span()

    def take(self, what: str) -> str:
        if not (match := next(self._found, None)):
            raise self.fault(f"the file ends where {what} should follow")
        self._position = match.start()
        return match[0]

    def string(self, what: str) -> str:
        value = self.take(what)
        if value[0] != '"' or value.count('"') % 2:
            raise self.fault(f"expected {what} in double quotes, not {value[:40]!r}")
        return value[1:-1].replace('""', '"').strip()

    def number(self, what: str) -> float:
        value = self.take(what)
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.fault(f"expected {what}, not {value[:40]!r}")
        return number

    def span(self) -> tuple[float, float]:
        start, end = self.number("a start time"), self.number("an end time")
        if end < start:
            raise self.fault(f"the end, {end:g} s, is before the start, {start:g} s")
        return start, end

    def count(self, what: str) -> range:
        number = self.number(f"the number of {what}")
        if number < 0 or not number.is_integer():
            raise self.fault(f"expected the number of {what}, not {number:g}")
        return range(int(number))

    def finish(self) -> None:
        if match := next(self._found, None):
            self._position = match.start()
            raise self.fault("there are more tiers or intervals than the sizes above announce")


def read_tiers(path: Path) -> dict[str, list[tuple[float, float, str]]]:
    """The start, end and label of each interval that has a label, by the name of its tier.

    Point tiers are left out. Interval tiers that share a name are merged, in order of time.
    """
    values = _Values(path)
    values.open()
    tiers: dict[str, list[tuple[float, float, str]]] = {}
    for _ in values.count("tiers") if values.take("<exists>") != "<absent>" else ():
        kind = values.string("a tier's class")
        if kind not in ("IntervalTier", "TextTier"):
            raise values.fault(f"expected IntervalTier or TextTier, not {kind[:40]!r}")
        name = values.string("a tier's name")
        values.span()
        if kind == "TextTier":
            for _ in values.count("points"):
                values.number("a time")
                values.string("a mark")
        else:
            intervals = [
                (*values.span(), values.string("a label")) for _ in values.count("intervals")
            ]
            tiers.setdefault(name, []).extend(interval for interval in intervals if interval[2])
    values.finish()
    return {name: sorted(intervals) for name, intervals in tiers.items()}
