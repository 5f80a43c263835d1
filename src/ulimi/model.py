"""A fitted model: its systems, their fusion, and what it was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ulimi.frontends.base import Clip, FrontEnd
from ulimi.provenance import Provenance
from ulimi.scoring.fusion import Fusion
from ulimi.scoring.openset import OpenSet
from ulimi.systems.base import System
from ulimi.units import Floats


@dataclass(frozen=True, eq=False)
class Model:
    """All the systems have the same languages. Without `open_set`, nothing is `unknown`."""

    systems: tuple[System, ...]
    fusion: Fusion
    open_set: OpenSet | None
    provenance: Provenance

    @property
    def languages(self) -> tuple[str, ...]:
        return self.systems[0].languages

    @property
    def frontends(self) -> tuple[FrontEnd, ...]:
        return frontends_of(self.systems)

    def prepare(self) -> None:
        """Fetch and build what the front ends need, before any audio waits for it."""
        for frontend in self.frontends:
            frontend.prepare()

    def log_likelihoods(self, clips: Sequence[Clip]) -> Floats:
        """[clips, languages], calibrated."""
        scores = np.stack([system.score(clips) for system in self.systems])
        return self.fusion.apply(scores, durations(clips))

    def judge(self, clips: Sequence[Clip]) -> tuple[Floats, float | None]:
        """The log likelihoods, and how familiar the clips are together, from 0 to 1."""
        scores, familiarity = score_all(self.systems, clips)
        seconds = durations(clips)
        share = self.open_set.share_of(familiarity, seconds) if self.open_set else None
        return self.fusion.apply(scores, seconds), share


def score_all(systems: Sequence[System], clips: Sequence[Clip]) -> tuple[Floats, Floats]:
    """Scores as [systems, clips, languages], and familiarities as [systems, clips]."""
    scores = np.stack([system.score(clips) for system in systems])
    pairs = zip(systems, scores, strict=True)
    return scores, np.stack([system.familiarity(clips, own) for system, own in pairs])


def frontends_of(systems: Sequence[System]) -> tuple[FrontEnd, ...]:
    return tuple(dict.fromkeys(frontend for system in systems for frontend in system.frontends))


def durations(clips: Sequence[Clip]) -> Floats:
    return np.array([clip.seconds for clip in clips])
