"""Kaldi's lattice archives as text, its word tables, and what its binary form shares with them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ulimi.lattice.formats.entry import Entry
from ulimi.lattice.formats.fields import Fields
from ulimi.lattice.formats.nodes import blame_lines
from ulimi.lattice.formats.source import Source
from ulimi.lattice.graph import NULL, Blame, Lattice
from ulimi.lattice.paths import longest
from ulimi.units import Floats, Ints

FINAL = -1
"""The target of a final weight, which is read as an arc to one end node."""

_FRAMES_PER_SECOND = 100
_KEY = re.compile(rb"\s*(\S+)[ \t\r]*(?:\n|\Z)")
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")


@dataclass(frozen=True, eq=False)
class KaldiArcs:
    """One lattice as Kaldi has it: negated logs, and the frames that each arc spans."""

    source: Ints
    target: Ints
    label: Ints
    graph_cost: Floats
    acoustic_cost: Floats
    frames: Ints

    def lattice(
        self, start: int, symbols: list[str], table: Mapping[str, str] | None, blame: Blame
    ) -> Lattice:
        """`label` indexes `symbols`, which are words or their numbers in `table`."""
        if not len(self.source):
            return Lattice.chain([])  # What Kaldi writes when decoding fails.
        if not (self.target == FINAL).any():
            raise blame(None, "the lattice has no final state: is the file cut off?")
        index = {"<eps>": NULL}
        numbers = []
        for number, symbol in enumerate(symbols):
            if symbol == "0":
                symbol = "<eps>"
            elif table is not None and symbol.isdigit():
                if symbol not in table:
                    arc = int(np.argmax(self.label == number))
                    raise blame(arc, f"word {symbol} is not in the word table")
                symbol = table[symbol]
            numbers.append(index.setdefault(symbol, len(index) - 1))
        label = np.array([*numbers, NULL], np.int32)[self.label]

        states = np.concatenate([self.source, self.target, [start]]) + 1  # FINAL becomes 0.
        if states.max() > len(states):
            states = np.unique(states, return_inverse=True)[1]
        source, target = states[:-1].reshape(2, -1)
        scores = -self.acoustic_cost, -self.graph_cost
        graph = Lattice(source, target, label, *scores, tuple(index)[1:], np.empty(0))
        lattice = graph.connected(int(states[-1]), 0, blame)
        if not self.frames.any():
            return lattice
        spans = replace(graph, label=self.frames).connected(int(states[-1]), 0).label
        frames, _ = longest(lattice.source, lattice.target, spans.astype(float), lattice.nodes)
        return replace(lattice, times=frames / _FRAMES_PER_SECOND)


def read_word_table(source: Source) -> dict[str, str]:
    """Kaldi's words.txt, as a word for each number."""
    table: dict[str, str] = {}
    for number, line in source.lines():
        fields = line.split()
        if len(fields) != 2 or not fields[1].isdigit():
            raise source.error(number, "a word table has a word and its number on each line")
        if table.setdefault(fields[1], fields[0]) != fields[0]:
            raise source.error(number, f"two words have the number {fields[1]}")
    return table


def text_entries(source: Source, table: Mapping[str, str] | None) -> Iterator[Entry]:
    """Each entry is a key on its own line, then arcs and final states up to a blank line."""
    data, at, line = source.data, 0, source.first_line
    length = len(data.rstrip())
    while at < length:
        key = _KEY.match(data, at)
        if key is None:
            at += len(data[at:]) - len(data[at:].lstrip())
            raise source.error_at(at, "a lattice must begin with its key, alone on a line")
        blank = _BLANK_LINE.search(data, key.end() - 1)
        end = blank.end() if blank else len(data)
        line += data.count(b"\n", at, key.end())
        read = partial(_read_entry, source, slice(key.end(), end), line, bool(blank), table)
        yield Entry(key[1].decode(errors="replace"), f"line {line - 1}", read)
        line += data.count(b"\n", key.end(), end)
        at = end


def _read_entry(
    file: Source, span: slice, line: int, closed: bool, table: Mapping[str, str] | None
) -> Lattice:
    """Lines are `state [weight]`, `from to word [weight]` or `from to input word [weight]`."""
    source = Source(file.name, file.data[span], line)
    fields, bounds = Fields.scan(source)
    first, widths = bounds[:-1], np.diff(bounds)
    heads, lasts = fields[first], fields[bounds[1:] - 1]
    blame = blame_lines(heads)
    heads.require(widths <= 5, "too many fields after {}")
    weighted = (widths == 2) | (widths == 5) | (widths == 4) & (lasts.count(",") > 0)
    is_arc, has_input = widths > 2, widths - weighted == 4

    graph, rest = lasts[weighted].partition(",")
    acoustic, alignment = rest.partition(",")
    costs, frames = np.zeros((2, len(first))), np.zeros(len(first), np.int32)
    costs[0, weighted], costs[1, weighted] = graph.numbers(), acoustic.numbers()
    frames[weighted] = alignment.count("_") + (alignment.ends > alignment.starts)
    frames[has_input] = fields[first[has_input] + 2].integers() > 0

    origin = heads.integers()
    target, label = np.full(len(first), FINAL), np.full(len(first), NULL)
    target[is_arc] = fields[first[is_arc] + 1].integers()
    label[is_arc], symbols = fields[(first + 2 + has_input)[is_arc]].distinct()
    if not closed and not (len(origin) and np.isin(target[is_arc], origin).all()):
        raise source.error_at_end("the file is cut off before the lattice's last state")
    arcs = KaldiArcs(origin, target, label, costs[0], costs[1], frames)
    return arcs.lattice(int(origin[:1].sum()), symbols.texts(), table, blame)
