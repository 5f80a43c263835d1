"""Decision trees that say which triphone states share a mixture, and how they are grown.

After Young, Odell and Woodland, "Tree-based state tying for high accuracy acoustic modelling"
(1994). Where no phonetic questions are given, they come from clustering the units' frames.
"""

import heapq
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from ulimi.hmm.gaussians import FLOOR, parts_of
from ulimi.hmm.units import SHARED, Inventory
from ulimi.units import Bools, Floats, Ints

LEFT, UNIT, RIGHT, POSITION = range(4)
"""The columns of a table of triphone states."""


@dataclass(frozen=True, eq=False)
class Tying:
    """A tree for each state of each unit: `roots` is [units, states a unit].

    A link n ≥ 0 is tied state n, and ~n is row n of `forks`: a side (`LEFT` or `RIGHT`), a row of
    `questions` [questions, units], and the links for a neighbour outside and inside that set.
    """

    roots: Ints
    forks: Ints
    questions: Bools

    @classmethod
    def monophones(cls, models: Ints, positions: int) -> "Tying":
        """No context. Units with the same number in `models` share their states."""
        roots = models[:, None] * positions + np.arange(positions)
        return cls(roots, np.zeros((0, 4), int), np.zeros((0, len(models)), bool))

    def __len__(self) -> int:
        return int(max(self.roots.max(), self.forks[:, 2:].max(initial=0))) + 1

    def states(self, triphones: Ints) -> Ints:
        """The tied state of each row of a table of triphone states."""
        links = self.roots[triphones[:, UNIT], triphones[:, POSITION]]
        while len(rows := np.flatnonzero(links < 0)):
            side, question, outside, inside = self.forks[~links[rows]].T
            links[rows] = np.where(self.questions[question, triphones[rows, side]], inside, outside)
        return np.asarray(links)


def grow(
    inventory: Inventory,
    triphones: Ints,
    moments: Floats,
    questions: Bools,
    positions: int,
    least_frames: float,
    least_gain: float,
    most: float = np.inf,
) -> Tying:
    """Make the best split that leaves both halves `least_frames`, until there are `most` states.

    Row i of `moments` belongs to triphone state i. A split must raise the log likelihood by
    `least_gain`.
    """
    roots = np.arange(len(inventory) * positions).reshape(-1, positions)
    forks = np.zeros((len(triphones), 4), int)
    waiting: list[tuple[float, int, int, int, Ints, Bools, Ints, tuple[Ints, int]]] = []

    def consider(rows: Ints, asked: Ints, link: tuple[Ints, int]) -> None:
        """Queue the best split of a leaf. `link` is the array and index that point to it."""
        whole = moments[rows].sum(axis=0)
        if len(asked) and whole[0] >= 2 * least_frames:
            answers = np.vstack([questions[asked][:, triphones[rows, s]] for s in (LEFT, RIGHT)])
            inside = answers @ moments[rows]
            gains = _fit(inside) + _fit(whole - inside) - _fit(whole)
            gains[np.minimum(inside[:, 0], whole[0] - inside[:, 0]) < least_frames] = -np.inf
            if gains[best := int(gains.argmax())] > least_gain:
                side, question = (LEFT, RIGHT)[best // len(asked)], asked[best % len(asked)]
                state = link[0][link[1]]
                entry = (-gains[best], state, side, question, rows, answers[best], asked, link)
                heapq.heappush(waiting, entry)

    for unit, language in enumerate(inventory.languages):
        if language != SHARED:  # silence and noise are contexts, but have none
            asked: Ints = np.flatnonzero(questions[:, inventory.usable_in(language)].any(axis=1))
            own = np.flatnonzero(triphones[:, UNIT] == unit)
            for position in range(positions):
                consider(own[triphones[own, POSITION] == position], asked, (roots[unit], position))
    count = 0
    while waiting and roots.size + count < most:
        _, state, side, question, rows, inside, asked, (links, index) = heapq.heappop(waiting)
        forks[count], links[index] = (side, question, state, roots.size + count), ~count
        consider(rows[~inside], asked, (forks[count], 2))
        consider(rows[inside], asked, (forks[count], 3))
        count += 1
    return Tying(roots, forks[:count].copy(), questions)


def given_questions(inventory: Inventory, sets: Iterable[Collection[str]]) -> Bools:
    """[questions, units]: each unit alone, and each of these sets of symbols."""
    rows = [[symbol in symbols for symbol in inventory.symbols] for symbols in sets]
    return np.vstack([np.eye(len(inventory), dtype=bool), *rows])


def derive_questions(inventory: Inventory, triphones: Ints, moments: Floats) -> Bools:
    """[questions, units]: every cluster met as a language's units are merged, likest first.

    They are clustered by how they begin, and again by how they end: that is what neighbours hear.
    """
    totals = np.zeros((triphones[:, POSITION].max() + 1, len(inventory), moments.shape[1]))
    np.add.at(totals, (triphones[:, POSITION], triphones[:, UNIT]), moments)
    questions = list(np.eye(len(inventory), dtype=bool))
    for language, edge in product(sorted(set(inventory.languages) - {SHARED}), (0, -1)):
        clusters = [questions[unit] for unit in inventory.usable_in(language)]
        while len(clusters) > 2:
            pooled = np.array(clusters) @ totals[edge]
            a, b = np.triu_indices(len(clusters), 1)
            alone = _fit(pooled)
            best = np.argmin(alone[a] + alone[b] - _fit(pooled[a] + pooled[b]))
            questions.append(clusters.pop(b[best]) | clusters.pop(a[best]))
            clusters.append(questions[-1])
    return np.unique(questions, axis=0)


def _fit(moments: Floats) -> Floats:
    """−γ/2 · Σ log σ²: the log likelihood under one Gaussian, less what no split changes."""
    counts = np.maximum(moments[..., :1], 1e-9)
    _, means, squares = parts_of(moments / counts)
    return np.asarray(-(counts * np.log(np.maximum(squares - means**2, FLOOR))).sum(axis=-1) / 2)
