"""Graphs of HMM states, and the one that a transcript allows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ulimi.units import Bools, Floats, Ints

JUNCTION = -1
"""The state of a node that takes no frame."""

_PAUSE = 0.2  # the chance of silence between two words
_EDGE = 0.8  # and at either end


class Graph(NamedTuple):
    """Node n has a tied state, and the arcs `first[n]` up to `first[n + 1]`.

    Those from `exits[n]` on lead to junctions, and no arc joins two junctions. `weights` are logs.
    Paths run from one of the junctions `starts` to one for which `ends` holds.
    """

    states: Ints
    first: Ints
    exits: Ints
    targets: Ints
    weights: Floats
    starts: Ints
    ends: Bools

    @property
    def sources(self) -> Ints:
        return np.repeat(np.arange(len(self.states)), np.diff(self.first))


def connect(
    states: Ints, sources: Ints, targets: Ints, weights: Floats, starts: Ints, ends: Ints
) -> tuple[Graph, Ints]:
    """The graph of these arcs, and the order that it puts them in."""
    keys = 2 * sources.astype(np.int64) + (states[targets] == JUNCTION)
    order = np.argsort(keys, kind="stable")
    edges = np.searchsorted(keys[order], np.arange(2 * len(states) + 1)).astype(np.int32)
    graph = Graph(
        states.astype(np.int32),
        edges[::2].copy(),
        edges[1::2].copy(),
        targets[order].astype(np.int32),
        weights[order].astype(np.float32),
        starts.astype(np.int32),
        np.bincount(ends, minlength=len(states)) > 0,
    )
    return graph, order


def transcript_graph(
    words: Sequence[Sequence[int]], positions: int, pauses: bool = True
) -> tuple[Graph, Ints]:
    """Cross-word triphones for words of units. With `pauses`, silence may be on each side of each.

    The graph's states are rows of the table of triphone states that comes with it, so it serves
    whatever the tying.
    """
    triphones: list[tuple[int, int, int]] = []
    links: list[tuple[int, int, float]] = []

    def add(triphone: tuple[int, int, int], after: Sequence[int], chance: float = 1.0) -> int:
        links.extend((source, len(triphones), chance) for source in after)
        triphones.append(triphone)
        return len(triphones) - 1

    # The triphones that end a word, by whether silence or the next word is their right context.
    before, to_pause, to_word = 0, [-1], [-1]
    for index, word in enumerate(words):
        pause = (_PAUSE if index else _EDGE) * pauses
        ways = [(before, to_word, 1 - pause)]
        if pauses:
            ways.append((0, [add((0, 0, 0), to_pause, pause)], 1.0))
        for unit, right in pairwise(word):
            ways = [(unit, [add((left, unit, right), after, p) for left, after, p in ways], 1.0)]
        before, following = word[-1], words[index + 1][0] if index + 1 < len(words) else 0
        to_word = to_pause = [add((left, before, following), after, p) for left, after, p in ways]
        if pauses and following:
            to_pause = [add((left, before, 0), after, p) for left, after, p in ways]
    last = [(source, 1 - _EDGE * pauses) for source in to_word]
    if pauses:
        last.append((add((0, 0, 0), to_pause, _EDGE), 1.0))
    links += [(source, len(triphones), chance) for source, chance in last]

    # Node 0 is the start, and triphone i has the nodes from 1 + i · positions.
    count = len(triphones) * positions
    table = np.c_[np.repeat(triphones, positions, axis=0), np.arange(count) % positions]
    nodes = np.arange(1, count + 1)
    inner = nodes[nodes % positions > 0]
    leaving, entering, chances = np.array(links).T
    graph, _ = connect(
        np.r_[JUNCTION, nodes - 1, JUNCTION],
        np.r_[nodes, inner, (leaving.astype(int) + 1) * positions],
        np.r_[nodes, inner + 1, entering.astype(int) * positions + 1],
        np.r_[np.zeros(count + len(inner)), np.log(chances)],
        np.array([0]),
        np.array([count + 1]),
    )
    return graph, table.astype(np.int32)
