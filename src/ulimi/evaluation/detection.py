"""Language identification as detection: is this clip in language T?"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

from ulimi.units import Floats, Ints


def log_likelihood_ratios(scores: Floats) -> Floats:
    """LLR_T = ℓ_T − log(mean_{L≠T} exp ℓ_L), for scores of shape [clips, languages]."""
    rows, others = np.arange(len(scores)), scores.shape[1] - 1
    best = scores.argmax(axis=1)
    shifted = scores - scores[rows, best][:, None]
    likelihoods = np.exp(shifted)
    rest = likelihoods.sum(axis=1, keepdims=True) - likelihoods
    rest[rows, best] = 1.0
    ratios: Floats = shifted - np.log(rest / others)
    # Taking the best from the total would lose the others to rounding, so they are summed afresh.
    shifted[rows, best] = -np.inf
    second = shifted.max(axis=1)
    ratios[rows, best] = -second - np.log(np.exp(shifted - second[:, None]).sum(axis=1) / others)
    return ratios


def threshold_bins(target_scores: Floats, scores: Floats) -> tuple[Ints, int]:
    """How many distinct target scores each score reaches, and how many such bins there are.

    The best threshold for any cost lies at a target's score, so counting trials in these bins
    loses nothing, and millions of non-target trials need never be sorted.
    """
    thresholds = np.unique(target_scores)
    return np.searchsorted(thresholds, scores, side="right"), len(thresholds) + 1


@dataclass(frozen=True, eq=False)
class Roc:
    """The shares of the target and of the non-target trials in each of a run of rising bins."""

    targets: Floats
    non_targets: Floats

    @classmethod
    def from_counts(cls, targets: Floats, non_targets: Floats) -> "Roc":
        used = targets + non_targets > 0
        return cls(targets[used] / targets.sum(), non_targets[used] / non_targets.sum())

    def rates(self) -> tuple[Floats, Floats]:
        """Miss and false alarm rates, from accepting every bin to accepting none."""
        misses = np.concatenate([[0.0], np.cumsum(self.targets)])
        false_alarms = np.concatenate([np.cumsum(self.non_targets[::-1])[::-1], [0.0]])
        return misses, false_alarms

    def hull(self) -> "Roc":
        """The convex hull: bins are pooled until their share of targets only rises."""
        mass = self.targets + self.non_targets
        starts = isotonic_regression(self.targets / mass, weights=mass).blocks[:-1]
        return Roc(np.add.reduceat(self.targets, starts), np.add.reduceat(self.non_targets, starts))

    def eer(self) -> float:
        """The rate at which the convex hull has as many misses as false alarms."""
        misses, false_alarms = self.hull().rates()
        return float(np.interp(0.0, misses - false_alarms, misses))

    def min_cost(self, beta: float) -> float:
        """The least Pmiss + β·Pfa at any one threshold."""
        misses, false_alarms = self.rates()
        return float((misses + beta * false_alarms).min())

    def min_cllr(self) -> float:
        """Cllr after the best order-keeping map, which gives each bin of the hull its own odds."""
        hull = self.hull()
        mass = hull.targets + hull.non_targets
        nats = sum(xlogy(share, share / mass).sum() for share in (hull.targets, hull.non_targets))
        return abs(float(nats / (2 * np.log(2))))
