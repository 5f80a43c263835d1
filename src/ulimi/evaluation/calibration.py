"""Whether the best language is right as often as its probability says."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ulimi.evaluation.trials import Trials

BINS = 10


@dataclass(frozen=True)
class ReliabilityBin:
    clips: int
    probability: float
    accuracy: float


def reliability(trials: Trials) -> list[ReliabilityBin]:
    """The answered in-set clips, by rising probability, in ten bins of equal size."""
    rows = trials.in_set & (trials.top >= 0)
    if not rows.any():
        return []
    probabilities = softmax(trials.scores[rows], axis=1).max(axis=1)
    # Equal probabilities share their accuracy, or the order of the clips would change the bins.
    _, tie, sizes = np.unique(probabilities, return_inverse=True, return_counts=True)
    accuracies = (np.bincount(tie, trials.right[rows]) / sizes)[tie]
    return [
        ReliabilityBin(len(part), float(probabilities[part].mean()), float(accuracies[part].mean()))
        for part in np.array_split(np.argsort(probabilities), BINS)
        if len(part)
    ]


def calibration_error(bins: list[ReliabilityBin]) -> float | None:
    """ECE = Σ_b (n_b / n)·|accuracy_b − probability_b|"""
    clips = sum(b.clips for b in bins)
    return sum(b.clips * abs(b.accuracy - b.probability) for b in bins) / clips if bins else None
