"""95 % bootstrap intervals, for one system and for the difference between two."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ulimi.errors import UsageError
from ulimi.evaluation.metrics import Tally
from ulimi.evaluation.trials import Trials
from ulimi.units import Floats, Ints

MIN_SPEAKERS = 5
"""Drawing from fewer speakers than this gives too few different samples to make an interval."""


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


def bootstrap(trials: Trials, seed: int = 0, tally: Tally | None = None) -> dict[str, Interval]:
    """Intervals for accuracy, EER, Cavg, Cprimary and Cllr; none without in-set clips."""
    if not trials.in_set.any():
        return {}
    tally = tally or Tally(trials)
    found = _intervals([tally.headline(weights) for weights in _weights(trials, seed)])
    if (accuracy := found["accuracy"].value) in (0, 1):
        # Every resample is then the same, so take Clopper and Pearson's bound.
        groups = speaker_groups(trials)
        bound = 0.025 ** (1 / int(trials.in_set.sum() if groups is None else groups.max() + 1))
        found["accuracy"] = Interval(accuracy, *((bound, 1.0) if accuracy else (0.0, 1 - bound)))
    return found


def compare(system: Trials, baseline: Trials, seed: int = 0) -> dict[str, Interval]:
    """Each of the system's figures less the baseline's, with both on the same resampled clips.

    Clips are paired by id, and count if they are in set for both.
    """
    if list(system.ids) != list(baseline.ids):
        row_of = {name: row for row, name in enumerate(baseline.ids)}
        if len(row_of) < len(baseline) or sorted(system.ids) != sorted(row_of):
            raise UsageError("two systems can only be compared on the same clips")
        baseline = baseline.take([row_of[name] for name in system.ids])
    shared = np.flatnonzero(system.in_set & baseline.in_set)
    if not len(shared):
        return {}
    system = system.take(shared)
    ours, theirs = Tally(system), Tally(baseline.take(shared))
    differences = []
    for weights in _weights(system, seed):
        before = theirs.headline(weights)
        differences.append({k: v - before[k] for k, v in ours.headline(weights).items()})
    return _intervals(differences)


def speaker_groups(trials: Trials) -> Ints | None:
    """A number for each in-set clip's speaker, or None if clips are to be drawn one by one."""
    if trials.speakers is None:
        return None
    # A clip whose speaker is not known is a group of its own.
    names = [trials.speakers[row] or row for row in np.flatnonzero(trials.in_set).tolist()]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    if len(numbers) < MIN_SPEAKERS or not any(trials.speakers):
        return None
    return np.array([numbers[name] for name in names])


def _weights(trials: Trials, seed: int) -> Iterator[Floats]:
    """How often each in-set clip is counted: once to begin with, then in each resample."""
    groups = speaker_groups(trials)
    if groups is None:
        groups = np.arange(trials.in_set.sum())
    size = int(groups.max()) + 1
    generator = np.random.default_rng(seed)
    yield np.ones(len(groups))
    # A large test's intervals are narrow, and need fewer samples to be placed well enough.
    for _ in range(int(np.clip(10_000_000 // len(groups), 200, 1000))):
        drawn = np.bincount(generator.integers(size, size=size), minlength=size)
        yield drawn[groups].astype(float)


def _intervals(figures: list[dict[str, float]]) -> dict[str, Interval]:
    whole, *samples = figures
    return {
        name: Interval(value, *np.quantile([s[name] for s in samples], [0.025, 0.975]).tolist())
        for name, value in whole.items()
    }
