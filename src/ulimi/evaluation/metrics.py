"""Accuracy and NIST's costs.

With N candidates, of which the set S occurs in the test, and a threshold of log β on each LLR:

    C(β) = mean_{L∈S} [ Pmiss(L) + β/(N−1) · Σ_{T≠L} Pfa(T, L) ]

where Pfa(T, L) is the rate at which speech in L is accepted as T. When every candidate occurs this
is the cost of LRE 2017, Cprimary is (C(1) + C(9))/2, and C(1)/2 is the closed-set Cavg of LRE 2007.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ulimi.evaluation.calibration import calibration_error, reliability
from ulimi.evaluation.detection import Roc, log_likelihood_ratios, threshold_bins
from ulimi.evaluation.trials import Trials
from ulimi.units import Bools, Floats

OUT_OF_SET_PRIOR = 0.2
_BETAS = (1.0, 9.0)


@dataclass(frozen=True)
class Metrics:
    """Rates are fractions, and Cllr is in bits. A figure that has no clips behind it is None."""

    clips: int
    out_of_set_clips: int
    unanswered_clips: int
    accuracy: float | None = None
    decision_accuracy: float | None = None
    unknown_rate: float | None = None
    out_of_set_unknown_rate: float | None = None
    eer: float | None = None
    cavg: float | None = None
    min_cavg: float | None = None
    cavg_open: float | None = None
    cprimary: float | None = None
    min_cprimary: float | None = None
    cllr: float | None = None
    min_cllr: float | None = None
    ece: float | None = None


class Tally:
    """What each in-set clip adds to each figure, so that a bootstrap only has to reweigh them."""

    def __init__(self, trials: Trials) -> None:
        rows = trials.in_set
        ratios = log_likelihood_ratios(trials.scores[rows])
        self._truth = trials.truth[rows]
        self._right = trials.right[rows]
        is_target = np.arange(len(trials.languages)) == self._truth[:, None]
        targets, non_targets = ratios[is_target], ratios[~is_target].reshape(len(ratios), -1)
        self._misses = [targets < np.log(beta) for beta in _BETAS]
        self._false_alarms = [(non_targets >= np.log(beta)).mean(axis=1) for beta in _BETAS]
        nats = np.logaddexp(0, -targets) + np.logaddexp(0, non_targets).mean(axis=1)
        self._bits = nats / (2 * np.log(2))
        self._target_bins, self._bins = threshold_bins(targets, targets)
        bins, _ = threshold_bins(targets, non_targets)
        starts = np.arange(0, bins.size + 1, bins.shape[1])
        counts = sparse.csr_array(
            (np.ones(bins.size), bins.ravel(), starts), shape=(len(bins), self._bins)
        )
        counts.sum_duplicates()
        self._non_target_counts = counts.T

    @cached_property
    def once(self) -> Floats:
        """The weights that count each clip once."""
        return np.ones(len(self._truth))

    def balanced(self, weights: Floats) -> Floats:
        """The weights, scaled to sum to 1 and to give each language an equal share."""
        totals = np.bincount(self._truth, weights)
        shares: Floats = weights / np.maximum(totals, 1)[self._truth] / np.count_nonzero(totals)
        return shares

    def roc(self, weights: Floats) -> Roc:
        targets = np.bincount(self._target_bins, weights, minlength=self._bins)
        return Roc.from_counts(targets.astype(float), self._non_target_counts @ weights)

    def headline(self, weights: Floats) -> dict[str, float]:
        """The figures that get intervals, with each clip counted a whole number of times.

        Cllr = ½·[ mean log₂(1 + e^−LLR) over targets + mean log₂(1 + e^LLR) over non-targets ]
        """
        balanced = self.balanced(weights)
        costs = [
            float(balanced @ misses + beta * (balanced @ false_alarms))
            for beta, misses, false_alarms in zip(
                _BETAS, self._misses, self._false_alarms, strict=True
            )
        ]
        return {
            "accuracy": float(weights @ self._right / weights.sum()),
            "eer": self.roc(weights).eer(),
            "cavg": costs[0] / 2,
            "cprimary": sum(costs) / 2,
            "cllr": float(weights @ self._bits / weights.sum()),
        }

    def minima(self) -> dict[str, float]:
        """What the costs would be with the best threshold, the same one for every language."""
        roc = self.roc(self.balanced(self.once))
        costs = [roc.min_cost(beta) for beta in _BETAS]
        return {
            "min_cavg": costs[0] / 2,
            "min_cprimary": sum(costs) / 2,
            "min_cllr": self.roc(self.once).min_cllr(),
        }

    def open_set_cost(self, rejected: Bools, out_of_set_false_alarms: float) -> float:
        """Cavg = 0.5·Pmiss + (0.5 − Poos)·Pfa + Poos·Pfa(oos). A rejected clip accepts nothing."""
        balanced = self.balanced(self.once)
        return float(
            0.5 * (balanced @ (self._misses[0] | rejected))
            + (0.5 - OUT_OF_SET_PRIOR) * (balanced @ (self._false_alarms[0] * ~rejected))
            + OUT_OF_SET_PRIOR * out_of_set_false_alarms
        )


def measure(trials: Trials, tally: Tally | None = None) -> Metrics:
    """Every figure, without intervals. `tally` saves time for a caller that has the trials'."""
    inside, outside = trials.in_set, ~trials.in_set
    unknown = trials.has_status("unknown")
    figures: dict[str, float | None] = {}
    if trials.statuses is not None:
        figures["unknown_rate"] = _share(unknown[inside])
        figures["out_of_set_unknown_rate"] = _share(unknown[outside])
    if inside.any():
        tally = tally or Tally(trials)
        figures |= tally.headline(tally.once) | tally.minima()
        figures["decision_accuracy"] = _share((trials.right & ~unknown)[inside])
        figures["ece"] = calibration_error(reliability(trials))
        if outside.any():
            rejected = unknown | (trials.top < 0)
            accepted = (log_likelihood_ratios(trials.scores[outside]) >= 0) & ~rejected[
                outside, None
            ]
            figures["cavg_open"] = tally.open_set_cost(rejected[inside], float(accepted.mean()))
    return Metrics(len(trials), int(outside.sum()), int((trials.top < 0).sum()), **figures)


def _share(flags: Bools) -> float | None:
    return float(flags.mean()) if len(flags) else None
