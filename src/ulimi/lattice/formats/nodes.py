"""What the formats that list their nodes have in common."""

from dataclasses import replace

import numpy as np

from ulimi.errors import LatticeError
from ulimi.lattice.formats.fields import Fields
from ulimi.lattice.formats.source import MAX_ARCS, TOO_MANY_ARCS
from ulimi.lattice.graph import Blame, Lattice
from ulimi.units import Ints


class NodeTable:
    """Turns a file's node numbers, which may have gaps, into positions in its list of nodes."""

    def __init__(self, defined: Fields) -> None:
        numbers = defined.integers()
        self._order = np.argsort(numbers, kind="stable")
        self._numbers = numbers[self._order]
        defined[self._order[1:]].require(np.diff(self._numbers) > 0, "node {} is defined twice")

    def positions(self, named: Fields) -> Ints:
        numbers, count = named.integers(), len(self._numbers)
        has_gaps = self._numbers[-1] >= count
        at = np.minimum(np.searchsorted(self._numbers, numbers) if has_gaps else numbers, count - 1)
        named.require(self._numbers[at] == numbers, "node {} is not defined")
        return self._order[at]


def blame_lines(arcs: Fields) -> Blame:
    """Errors that name the line of an arc, given one field from each arc's line."""
    if len(arcs) > MAX_ARCS:
        raise arcs.error(MAX_ARCS, TOO_MANY_ARCS)

    def blame(arc: int | None, cause: str) -> LatticeError:
        if arc is None or arc >= len(arcs):
            return arcs.source.error_at_end(cause)
        return arcs.error(arc, cause)

    return blame


def with_terminals(
    graph: Lattice, nodes: int, starts: Ints, ends: Ints, labels: tuple[int, int], blame: Blame
) -> Lattice:
    """Join a new first node to `starts` and `ends` to a new last one, by arcs with `labels`."""
    graph = graph.with_arcs(np.full(len(starts), nodes), starts, labels[0])
    graph = graph.with_arcs(ends, np.full(len(ends), nodes + 1), labels[1])
    if len(graph.times):
        edges = graph.times[starts].min(), graph.times[ends].max()
        graph = replace(graph, times=np.append(graph.times, edges))
    return graph.connected(nodes, nodes + 1, blame)
