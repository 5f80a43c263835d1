"""HTK's label files and master label files (MLF), as chapter 6 of the HTK Book gives them.

[start [end]] phone [score] [word [score]]        with times in units of 100 ns
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ulimi.corpus.textfiles import blame, numbered_lines, read_text
from ulimi.errors import CorpusError
from ulimi.units import Seconds

_TICKS = 1e7
_FIELD = re.compile(r""""((?:\\.|[^"\\])+)"(?!\S)|(\S+)""")
_ESCAPE = re.compile(rb"\\([0-3][0-7][0-7]|.)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
_STATE = re.compile(r"(.+_)?s\d+")


class Label(NamedTuple):
    """A phone, the time of its middle where that is known, and any word that it begins."""

    phone: str
    middle: Seconds | None = None
    word: str | None = None


def read_labels(path: Path) -> list[Label]:
    """One recording's `.lab` file."""
    return _labels(path, numbered_lines(read_text(path)))


def read_mlf(path: Path) -> dict[str, list[Label]]:
    """The labels under each pattern, such as `*/a.lab`. As in HTK, the first of a name counts."""
    lines = ((number, line.strip()) for number, line in numbered_lines(read_text(path)))
    number, header = next(lines, (1, ""))
    if header.upper() != "#!MLF!#":
        raise CorpusError(f"{path}, line {number}: an MLF begins with #!MLF!#")
    entries: dict[str, list[Label]] = {}
    for number, line in lines:
        if line.upper() == "#!MLF!#":  # where two files were joined
            continue
        if not re.fullmatch(r'"[^"]+"', line):
            raise CorpusError(
                f"{path}, line {number}: expected only a file's name in double quotes. Entries "
                "that point to a folder with -> or => are not read: name that folder instead."
            )
        body = []
        while (entry := next(lines, None)) and entry[1] != ".":
            body.append(entry)
        if not entry or any(re.fullmatch(r'".+\.(lab|rec)"', text) for _, text in body):
            raise CorpusError(f"{path}, line {number}: no line with a full stop ends this entry")
        with blame(path, number):
            # A backslash in a name is a Windows path unless it begins an octal byte.
            name = _unescape(re.sub(r"\\+(?![23][0-7][0-7])", "/", line[1:-1]))
        entries.setdefault(name, _labels(path, body))
    return entries


def _labels(path: Path, lines: Iterable[tuple[int, str]]) -> list[Label]:
    labels: list[Label] = []
    for number, line in lines:
        if line.strip() == "///":  # other transcriptions of the same speech follow
            break
        with blame(path, number):
            fields = [quoted or bare for quoted, bare in _FIELD.findall(line)]
            before = [label.phone for label in labels[-2:] if label.phone != "sp"]
            labels.append(_label(fields, before[-1] if before else ""))
            if len(labels) == 2 and all(_STATE.fullmatch(label.phone) for label in labels):
                raise ValueError("these are states, not phones: align without HVite's -f")
    return labels


def _label(fields: list[str], before: str) -> Label:
    times: list[float] = []
    while len(times) < 2 and len(fields) > 1 and _NUMBER.fullmatch(fields[0]):
        if not re.fullmatch(r"\d{1,18}", time := fields.pop(0)):
            raise ValueError(f"a time is a whole number of 100 ns, not {time[:40]}")
        times.append(int(time) / _TICKS)
    phone, *rest = fields
    words = [field for field in rest if not _NUMBER.fullmatch(field)]
    if len(words) > bool(times) or re.search(r"\d[,;]\d|\[\d\]$", phone):
        raise ValueError("expected one phone a line, as '[start end] phone [score] [word]'")
    if times != sorted(times):
        raise ValueError("the end is before the start")
    middle = sum(times) / len(times) if times else None
    return Label(_centre(_unescape(phone), before), middle, _unescape(words[0]) if words else None)


def _centre(phone: str, before: str) -> str:
    """The b of a-b+c, b+c or a-b. A hyphen can also be part of a name, as in TIMIT's ax-h."""
    if triphone := re.fullmatch(r"(?:[^-+]+-)?([^-+]+)\+[^-+]+", phone):
        return triphone[1]
    left, _, centre = phone.partition("-")
    is_context = left in ("sil", "sp", before) and phone != "ax-h"
    return centre if left and centre and is_context else phone


def _unescape(field: str) -> str:
    """HTK writes each byte outside ASCII as a backslash and three octal digits."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1]

    try:
        return _ESCAPE.sub(byte, field.encode()).decode()
    except UnicodeError as error:
        raise ValueError(f"the escapes in {field[:40]!r} are not UTF-8") from error
