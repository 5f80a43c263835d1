"""Embedded Baum-Welch (the paper's equation 1): φ = argmax Π_u p_φ(X_u | W_u)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ulimi.errors import CorpusError
from ulimi.hmm.model import Hmms
from ulimi.hmm.shards import Item
from ulimi.hmm.trellis import Occupancy, sweep
from ulimi.parallel import ordered_map
from ulimi.units import Floats


@dataclass(eq=False)
class Expectations:
    """Each Gaussian's moments, how often each state followed itself, and the log likelihood."""

    moments: Floats
    stays: Floats
    score: float = 0.0
    unaligned: list[str] = field(default_factory=list)

    @classmethod
    def zeros(cls, hmms: Hmms) -> "Expectations":
        return cls(hmms.mixtures.zeros(), np.zeros(len(hmms.stays)))

    def add(self, hmms: Hmms, frames: Floats, found: Occupancy, weight: float = 1.0) -> None:
        chances = weight * found.chances
        hmms.mixtures.accumulate(self.moments, frames, found.times, found.states, chances)
        self.stays += weight * np.bincount(found.states, found.stays, len(self.stays))
        self.score += weight * found.score

    def merge(self, other: "Expectations") -> None:
        self.moments += other.moments
        self.stays += other.stays
        self.score += other.score
        self.unaligned += other.unaligned


def align(hmms: Hmms, items: Iterable[Item]) -> Iterator[tuple[Item, Floats, Occupancy | None]]:
    """Each item with its projected frames, and their occupancy if its transcript fits them."""
    for item in items:
        frames = hmms.projection(item.frames)
        yield item, frames, sweep(hmms.mixtures, hmms.bind(item.graph, item.triphones), frames)


def expect(hmms: Hmms, shards: Sequence[Iterable[Item]], jobs: int = 1) -> Expectations:
    total = Expectations.zeros(hmms)
    for part in ordered_map(partial(_expect, hmms), shards, jobs):
        total.merge(part)
    if not total.moments.any():
        raise CorpusError("no transcript could be aligned with its recording")
    return total


def _expect(hmms: Hmms, items: Iterable[Item]) -> Expectations:
    part = Expectations.zeros(hmms)
    for item, frames, found in align(hmms, items):
        if found:
            part.add(hmms, frames, found)
        else:
            part.unaligned.append(item.name)
    return part


def maximise(hmms: Hmms, found: Expectations, prior: float = 0.0) -> Hmms:
    """New mixtures and transitions. With no `prior` on variances, the likelihood cannot fall."""
    visits = hmms.mixtures.by_state(found.moments[:, 0])
    stays = np.where(visits > 1e-6, found.stays / np.maximum(visits, 1e-6), hmms.stays)
    mixtures = hmms.mixtures.reestimate(found.moments, prior)
    return replace(hmms, mixtures=mixtures, stays=stays.clip(0.05, 0.95))
