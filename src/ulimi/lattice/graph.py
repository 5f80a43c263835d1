"""A lattice as flat arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ulimi.errors import LatticeError
from ulimi.lattice.compiled import compiled
from ulimi.lattice.scales import Scales
from ulimi.lattice.tokens import is_filler, pack_words, unpack_words
from ulimi.units import Arrays, Bools, Floats, Ints, Seconds

NULL = -1
"""The label of an arc that carries no word."""

Blame = Callable[[int | None, str], LatticeError]
"""Makes the error for a fault in one arc, or in the whole graph, so a reader can name the line."""


def _blame_arc(arc: int | None, cause: str) -> LatticeError:
    return LatticeError(cause if arc is None else f"arc {arc}: {cause}")


@dataclass(frozen=True, eq=False)
class Lattice:
    """An acyclic graph of hypotheses, with one entry in each array for each arc.

    `label` indexes `words` or is `NULL`. `acoustic` and `language` are natural logs, unscaled,
    and `language` includes any pronunciation score. `times` is in seconds for each node, or is
    empty where they are not known.

    Every algorithm relies on the form that `connected` gives: arcs are sorted by target and run
    from a lower node to a higher, and each is on a path from node 0 to the last node.
    """

    source: Ints
    target: Ints
    label: Ints
    acoustic: Floats
    language: Floats
    words: tuple[str, ...]
    times: Floats

    @classmethod
    def chain(cls, tokens: Sequence[str]) -> Self:
        """The lattice whose one path is these tokens."""
        index: dict[str, int] = {}
        label = np.array([index.setdefault(t, len(index)) for t in tokens] or [NULL], np.int32)
        source, zeros = np.arange(len(label), dtype=np.int32), np.zeros(len(label))
        return cls(source, source + 1, label, zeros, zeros, tuple(index), np.empty(0))

    @property
    def arcs(self) -> int:
        return len(self.source)

    @property
    def nodes(self) -> int:
        return int(self.target[-1]) + 1

    @property
    def seconds(self) -> Seconds | None:
        return float(self.times[-1] - self.times[0]) if len(self.times) else None

    @property
    def spoken(self) -> Bools:
        """For each arc, whether it carries a word, and not a filler or nothing."""
        return np.array([*(not is_filler(word) for word in self.words), False])[self.label]

    def weights(self, scales: Scales) -> Floats:
        """Each arc's share of equation 6, divided by γ."""
        with np.errstate(over="ignore", invalid="ignore"):
            weights = (scales.alpha * self.acoustic + scales.beta * self.language) / scales.gamma
            if not np.isfinite(np.abs(weights).sum()):
                raise LatticeError("the scores overflow with this alpha, beta and gamma")
        return weights

    def take(self, arcs: Ints | Bools) -> Self:
        """These arcs alone, with their nodes numbered as they were."""
        return replace(
            self,
            source=self.source[arcs],
            target=self.target[arcs],
            label=self.label[arcs],
            acoustic=self.acoustic[arcs],
            language=self.language[arcs],
        )

    def with_arcs(
        self,
        source: Sequence[int] | Ints,
        target: Sequence[int] | Ints,
        label: int | Ints = NULL,
    ) -> Self:
        """With more arcs, which cost nothing. `connected` must follow."""
        zeros = np.zeros(len(source))
        return replace(
            self,
            source=np.append(self.source, source),
            target=np.append(self.target, target),
            label=np.append(self.label, np.full(len(source), label)),
            acoustic=np.append(self.acoustic, zeros),
            language=np.append(self.language, zeros),
        )

    def connected(self, start: int, end: int, blame: Blame = _blame_arc) -> Self:
        """The paths from `start` to `end`, in the form that the algorithms need.

        The arcs may come in any order and with any numbering of their nodes. Those that have
        probability 0 or lead nowhere are dropped.
        """
        scores = self.acoustic + self.language
        if not (scores < np.inf).all():
            raise blame(int(np.argmin(scores < np.inf)), "a score is NaN or infinite")
        source, target = self.source.astype(np.int32), self.target.astype(np.int32)
        size = max(start, end, source.max(initial=0), target.max(initial=0)) + 1
        by_source = group_by(source, size)
        order = _topological_order(target, *by_source)
        if len(order) < size:
            raise blame(_arc_on_a_cycle(source, target, order, size), "this arc closes a cycle")
        kept, alive = _on_a_path(target, scores > -np.inf, order, *by_source, start, end)
        if not len(kept):
            raise blame(None, "no path leads from the start to the end")
        nodes = order[alive[order]]
        number = np.empty(size, np.int32)
        number[nodes] = np.arange(len(nodes))
        arcs = kept[group_by(number[target[kept]], len(nodes))[0]]
        return replace(
            self,
            source=number[source[arcs]],
            target=number[target[arcs]],
            label=self.label[arcs].astype(np.int32),
            acoustic=self.acoustic[arcs],
            language=self.language[arcs],
            times=self.times[nodes] if len(self.times) else self.times,
        )

    def between(self, start: Seconds, end: Seconds) -> Self:
        """With no words but those whose middle lies in this span of time."""
        middle = (self.times[self.source] + self.times[self.target]) / 2
        inside = (start <= middle) & (middle < end)
        return replace(
            self,
            label=np.where(inside, self.label, np.int32(NULL)),
            times=np.clip(self.times, start, end),
        )

    def to_arrays(self) -> Arrays:
        return {
            "source": self.source,
            "target": self.target,
            "label": self.label,
            "acoustic": self.acoustic.astype(np.float32),
            "language": self.language.astype(np.float32),
            "words": pack_words(self.words),
            "times": self.times,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        # Copies, because Numba compiles everything again for arrays that are read-only.
        return cls(
            arrays["source"].copy(),
            arrays["target"].copy(),
            arrays["label"].copy(),
            arrays["acoustic"].astype(np.float64),
            arrays["language"].astype(np.float64),
            unpack_words(arrays["words"]),
            arrays["times"],
        )


@compiled
def group_by(node: Ints, size: int) -> tuple[Ints, Ints]:
    """A counting sort: the arcs of node n are `arcs[first[n] : first[n + 1]]`."""
    first = np.zeros(size + 2, np.int32)
    for arc in range(len(node)):
        first[node[arc] + 2] += 1
    for n in range(2, size + 2):
        first[n] += first[n - 1]
    arcs = np.empty(len(node), np.int32)
    for arc in range(len(node)):
        arcs[first[node[arc] + 1]] = arc
        first[node[arc] + 1] += 1
    return arcs, first[:-1]


@compiled
def _topological_order(target: Ints, leaving: Ints, first: Ints) -> Ints:
    """Kahn's algorithm. Nodes on a cycle, or after one, are left out."""
    size = len(first) - 1
    waiting = np.zeros(size, np.int32)
    for node in target:
        waiting[node] += 1
    order = np.empty(size, np.int32)
    placed = 0
    for node in range(size):
        if waiting[node] == 0:
            order[placed] = node
            placed += 1
    done = 0
    while done < placed:
        node = order[done]
        done += 1
        for position in range(first[node], first[node + 1]):
            after = target[leaving[position]]
            waiting[after] -= 1
            if waiting[after] == 0:
                order[placed] = after
                placed += 1
    return order[:placed]


@compiled
def _on_a_path(
    target: Ints, possible: Bools, order: Ints, leaving: Ints, first: Ints, start: int, end: int
) -> tuple[Ints, Bools]:
    """The arcs and the nodes that lie between `start` and `end`."""
    reached = np.zeros(len(order), np.bool_)
    reached[start] = True
    for node in order:
        if reached[node]:
            for position in range(first[node], first[node + 1]):
                reached[target[leaving[position]]] |= possible[leaving[position]]
    alive = np.zeros(len(order), np.bool_)
    alive[end] = True
    kept = np.zeros(len(target), np.bool_)
    for node in order[::-1]:
        if reached[node]:
            for position in range(first[node], first[node + 1]):
                arc = leaving[position]
                if possible[arc] and alive[target[arc]]:
                    alive[node] = kept[arc] = True
    return np.flatnonzero(kept), alive


def _arc_on_a_cycle(source: Ints, target: Ints, placed: Ints, size: int) -> int:
    """Each node that could not be placed has such a predecessor, so walking back must loop."""
    stuck = np.ones(size, np.bool_)
    stuck[placed] = False
    into = {int(target[arc]): int(arc) for arc in np.flatnonzero(stuck[source])}
    walk: dict[int, int] = {}
    node = next(iter(into))
    while node not in walk:
        walk[node] = into[node]
        node = int(source[into[node]])
    # Of the cycle's arcs, one that was added at the end of the file is the likeliest culprit.
    return max(list(walk.values())[list(walk).index(node) :])
