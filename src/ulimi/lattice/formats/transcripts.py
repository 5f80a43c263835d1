"""What a recognizer writes when it writes no lattice: NIST's CTM, and plain strings of tokens."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from ulimi.lattice.formats.entry import Entry
from ulimi.lattice.formats.source import MAX_ARCS, TOO_MANY_ARCS, Source
from ulimi.lattice.graph import NULL, Lattice
from ulimi.units import NO_TIME, Seconds

KeyPlace = Literal["first", "last", "none"]

_TRN = re.compile(r"(.*)\(([^()]+)\)")


class _Word(NamedTuple):
    start: Seconds
    end: Seconds
    text: str


_Slot = list[list[_Word]]
"""The alternatives at one place in a transcript. Most places have one, of one word."""


def token_entries(source: Source, keys: KeyPlace) -> Iterator[Entry]:
    """An entry for each line. Its key is first (Kaldi), last in brackets (NIST), or absent."""
    for number, line in source.lines():
        key, tokens = str(number), line.split(maxsplit=MAX_ARCS)
        if len(tokens) > MAX_ARCS:
            raise source.error(number, TOO_MANY_ARCS)
        if keys == "first":
            key = tokens.pop(0)
        elif keys == "last":
            parts = _TRN.fullmatch(line)
            if parts is None:
                raise source.error(number, "a line of a .trn file ends with its key in brackets")
            key, tokens = parts[2], parts[1].split()
        yield Entry(key, f"line {number}", partial(Lattice.chain, tokens))


def ctm_entries(source: Source) -> Iterator[Entry]:
    """An entry for each recording, or for each `recording-channel` where it has several."""
    sides: dict[tuple[str, str], list[tuple[int, list[str]]]] = {}
    for number, line in source.lines():
        if not line.startswith((";;", "#")):
            fields = line.split()
            if len(fields) < 5:
                raise source.error(number, "a CTM line is: recording channel start duration word")
            sides.setdefault((fields[0], fields[1]), []).append((number, fields))
    channels = Counter(recording for recording, _ in sides)
    for (recording, channel), lines in sides.items():
        key = recording if channels[recording] == 1 else f"{recording}-{channel}"
        yield Entry(key, f"line {lines[0][0]}", partial(_read_side, source, lines))


def _slots(source: Source, lines: list[tuple[int, list[str]]]) -> Iterator[_Slot]:
    block: _Slot | None = None
    for number, (_, _, start, duration, text, *_) in lines:
        mark = text.upper()
        if mark not in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            words = [] if text == "@" else [_word(source, number, start, duration, text)]
            if block is None:
                yield [words]
            else:
                block[-1] += words
        elif block is None and mark == "<ALT_BEGIN>":
            block = [[]]
        elif block is None or mark == "<ALT_BEGIN>":
            raise source.error(number, f"{text} is out of place")
        elif mark == "<ALT>":
            block.append([])
        else:
            yield block
            block = None
    if block is not None:
        raise source.error(lines[-1][0], "<ALT_END> is missing: is the file cut off?")


def _word(source: Source, line: int, start: str, duration: str, text: str) -> _Word:
    try:
        word = _Word(float(start), float(start) + float(duration), text)
    except ValueError:
        word = _Word(math.nan, math.nan, text)
    if not -NO_TIME < word.start <= word.end < NO_TIME:
        raise source.error(line, f"'{start} {duration}' is not a start and a duration in seconds")
    return word


def _read_side(source: Source, lines: list[tuple[int, list[str]]]) -> Lattice:
    """Alternatives are equally likely. Confidences are not used: tools scale them differently."""
    slots = sorted(
        filter(any, _slots(source, lines)), key=lambda slot: min(filter(None, slot))[0].start
    )
    if not slots:
        return Lattice.chain([])
    index: dict[str, int] = {}
    arcs, times = [], [min(filter(None, slots[0]))[0].start]
    join = 0
    for slot in slots:
        fork, join = join, len(times)
        times.append(max(word.end for words in slot for word in words))
        for words in slot:
            node = fork
            for word in words:
                label = index.setdefault(word.text, len(index))
                arcs += [(node, len(times), NULL), (len(times), len(times) + 1, label)]
                node = len(times) + 1
                times += [word.start, word.end]
            arcs.append((node, join, NULL))
    origin, target, labels = np.array(arcs).T
    zeros = np.zeros(len(arcs))
    graph = Lattice(origin, target, labels, zeros, zeros, tuple(index), np.array(times))
    return graph.connected(0, join)
