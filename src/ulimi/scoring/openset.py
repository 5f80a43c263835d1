"""Deciding that speech is in none of a model's languages.

Each system says how familiar a clip is, on a scale of its own. That is turned into the share of
held-out speech in the model's own languages, of the same duration, that was less familiar. So a
threshold of 0.04 turns away about 4 % of the model's own speech, whatever the systems.
"""

from dataclasses import dataclass, replace

import numpy as np

from ulimi.scoring.fusion import log_duration, span_of
from ulimi.units import Bools, Floats, Seconds

THRESHOLD = 0.035
_POINTS = 200
_TAIL = 2.0  # how fast the share falls, for each standard deviation below all held-out clips


@dataclass(frozen=True, eq=False)
class OpenSet:
    """The systems' familiarities are summed with `weights`.

    `trend` holds the intercept and slope, in log duration, of the sum's mean and spread. `levels`
    are standardised sums in rising order, and `shares` the share below each.
    """

    weights: Floats
    trend: Floats
    levels: Floats
    shares: Floats
    span: tuple[Seconds, Seconds]
    threshold: float

    def share_of(self, familiarity: Floats, seconds: Floats) -> float:
        """The share below one recording, from its [systems, windows] familiarities."""
        levels = self.standardise(self.weights @ familiarity, seconds)
        return self.share_below(float(np.average(levels, weights=seconds)))

    def standardise(self, familiarity: Floats, seconds: Floats) -> Floats:
        duration = log_duration(seconds, self.span)
        mean, log_spread = self.trend @ np.stack([np.ones_like(duration), duration])
        return np.asarray((familiarity - mean) / np.exp(log_spread))

    def share_below(self, level: float) -> float:
        if level < self.levels[0]:
            return float(self.shares[0] * np.exp(_TAIL * (level - self.levels[0])))
        return float(np.interp(level, self.levels, self.shares))


def fit_open_set(
    familiarity: Floats, weights: Floats, seconds: Floats, whole: Bools, certain: float
) -> OpenSet:
    """Fit to held-out [systems, clips]. `whole` clips set the shares; crops help with the trend.

    The default threshold never turns away a typical clip whose familiarity is above `certain`.
    Without that, a corpus of few voices would look so uniform that every new voice was unknown.
    """
    familiarity = weights @ familiarity
    span = span_of(seconds)
    design = np.stack([np.ones(len(seconds)), log_duration(seconds, span)], axis=1)
    ridge = np.linalg.inv(design.T @ design + np.diag([0.0, 1.0])) @ design.T
    mean = ridge @ familiarity
    deviation = np.abs(familiarity - design @ mean)
    typical = max(float(deviation.mean()), 1e-9)
    spread = np.array([np.log(1.25 * typical), ridge[1] @ deviation / typical])

    fitted = OpenSet(weights, np.stack([mean, spread]), np.zeros(1), np.zeros(1), span, THRESHOLD)
    levels = np.sort(fitted.standardise(familiarity[whole], seconds[whole]))
    # The low end decides, so it keeps the most points.
    ranks = np.unique(np.rint(np.geomspace(1, len(levels), _POINTS)).astype(int))
    fitted = replace(fitted, levels=levels[ranks - 1], shares=ranks / (len(levels) + 1))
    bound = fitted.standardise(np.array([certain]), np.median(seconds[whole], keepdims=True))
    return replace(fitted, threshold=min(THRESHOLD, fitted.share_below(bound[0])))
