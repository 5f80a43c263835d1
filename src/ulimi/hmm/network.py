"""Decoupled loops of tokens, expanded into the states of cross-word triphones.

A token is a phone, a word, silence or noise. Between two tokens lies a junction for the last unit
of the one and the first unit of the other. Words share their beginnings in a tree, which carries
the best unigram of the words ahead so that the beam need not wait for a word's end. Each language
has its own nodes for silence, so a pause is no way into another language.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from ulimi.hmm.graph import JUNCTION, Graph, connect
from ulimi.hmm.tying import Tying
from ulimi.units import Ints

NO_LABEL = -1

_Arcs: TypeAlias = tuple[tuple[int, float, int], ...]
"""Where one may go on to: each arc's target, weight and label."""


class Entry(NamedTuple):
    """A token of one language's loop. `weight` is how likely it is whatever came before."""

    language: int
    units: tuple[int, ...]
    weight: float = 0.0


@dataclass(frozen=True, eq=False)
class Network:
    """Each node's language, and each arc's label: the number of an entry, or `NO_LABEL`.

    Between two junctions, a path has exactly one label, and the graph's weights sum to 0.
    """

    graph: Graph
    languages: Ints
    labels: Ints


@dataclass
class _Tree:
    """The labels whose last unit this is, and the units that may follow it in the others."""

    labels: list[int] = field(default_factory=list)
    children: defaultdict[int, "_Tree"] = field(default_factory=lambda: defaultdict(_Tree))
    ahead: float = -np.inf


def build_network(entries: Sequence[Entry], tying: Tying, switching: bool = False) -> Network:
    """Each language needs an entry for silence, unit 0. With `switching`, the loops are joined."""
    builder = _Builder(tying)
    loops = {
        language: builder.loop(
            language, {n: e for n, e in enumerate(entries) if e.language == language}
        )
        for language in sorted({entry.language for entry in entries})
    }
    for language, (_, ends, _) in loops.items():
        # The trees know no foreign neighbours, so a switch has silence's context on both sides.
        foreign = [spoken for other, (_, _, spoken) in loops.items() if other != language]
        for end in ends * switching:
            builder.arcs[end] += sum(foreign, ())
    arcs = np.array([arc for own in builder.arcs for arc in own]).T
    sources = np.repeat(np.arange(len(builder.arcs)), [len(own) for own in builder.arcs])
    starts = np.array([start for start, _, _ in loops.values()])
    finals = np.concatenate([ends for _, ends, _ in loops.values()])
    states = np.array(builder.states)
    graph, order = connect(states, sources, arcs[0].astype(int), arcs[1], starts, finals)
    return Network(graph, np.array(builder.languages, np.int32), arcs[2, order].astype(np.int32))


class _Builder:
    def __init__(self, tying: Tying) -> None:
        self.tying = tying
        self.states: list[int] = []
        self.languages: list[int] = []
        self.arcs: list[_Arcs] = []
        self._known: dict[tuple[int, _Arcs], int] = {}

    def loop(self, language: int, entries: Mapping[int, Entry]) -> tuple[int, list[int], _Arcs]:
        """A language's start, its ends, and the arcs into what may be said after silence."""
        root = _Tree()
        for label, entry in entries.items():
            tree = root
            for unit in entry.units:
                tree.ahead = max(tree.ahead, entry.weight)
                tree = tree.children[unit]
            tree.labels.append(label)
        lasts = sorted({entry.units[-1] for entry in entries.values()})
        firsts = sorted(root.children)
        units = sorted({unit for entry in entries.values() for unit in entry.units})
        junctions = {(a, b): self._add(JUNCTION, language, ()) for a in lasts for b in firsts}

        @cache
        def chains(unit: int) -> dict[int, dict[int, tuple[int, ...]]]:
            """A unit's tied states, by its left and then its right neighbour."""
            positions = range(self.tying.roots.shape[1])
            grid = np.meshgrid(units, [unit], units, positions, indexing="ij")
            table = self.tying.states(np.reshape(grid, (4, -1)).T).reshape(
                len(units), len(units), -1
            )
            rows = (dict(zip(units, map(tuple, row), strict=True)) for row in table.tolist())
            return dict(zip(units, rows, strict=True))

        @cache
        def ending(unit: int, row: tuple[tuple[int, ...], ...]) -> list[int]:
            exits = [((junctions[unit, right], 0.0, NO_LABEL),) for right in firsts]
            return self._merge(language, list(zip(row, exits, strict=True)))

        def enter(lefts: Sequence[int], unit: int, tree: _Tree, paid: float) -> list[_Arcs]:
            """For each left neighbour, the arcs into a unit. `paid` is the look-ahead so far."""
            onward = {u: enter([unit], u, t, tree.ahead)[0] for u, t in tree.children.items()}
            found = []
            for left in lefts:
                row = chains(unit)[left]
                nodes = self._merge(language, [(row[u], arcs) for u, arcs in onward.items()])
                arcs = [(node, tree.ahead - paid, NO_LABEL) for node in nodes]
                if tree.labels:
                    nodes = ending(unit, tuple(row[right] for right in firsts))
                    arcs += [(node, -paid, label) for label in tree.labels for node in nodes]
                found.append(tuple(arcs))
            return found

        for first in firsts:
            for last, arcs in zip(
                lasts, enter(lasts, first, root.children[first], 0.0), strict=True
            ):
                self.arcs[junctions[last, first]] = arcs
        spoken = sum((self.arcs[junctions[0, first]] for first in firsts[1:]), ())
        start = self._add(JUNCTION, language, self.arcs[junctions[0, 0]] + spoken)
        self.arcs[junctions[0, 0]] = ()  # one silence does not follow another
        return start, [junctions[last, 0] for last in lasts], spoken

    def _merge(self, language: int, chains: list[tuple[tuple[int, ...], _Arcs]]) -> list[int]:
        """The first nodes of chains of states, which share whatever they can at both ends."""
        groups = defaultdict(list)
        for chain, arcs in chains:
            groups[chain[0]].append((chain[1:], arcs))
        nodes = []
        for state, rests in groups.items():
            if rests[0][0]:
                arcs = tuple((node, 0.0, NO_LABEL) for node in self._merge(language, rests))
            else:
                arcs = tuple(arc for _, own in rests for arc in own)
            if (state, arcs) not in self._known:
                stay = (len(self.states), 0.0, NO_LABEL)
                self._known[state, arcs] = self._add(state, language, (stay, *arcs))
            nodes.append(self._known[state, arcs])
        return nodes

    def _add(self, state: int, language: int, arcs: _Arcs) -> int:
        self.states.append(state)
        self.languages.append(language)
        self.arcs.append(arcs)
        return len(self.states) - 1
