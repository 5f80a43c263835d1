"""Linear discriminants with a shrunken, shared covariance.

For a language with mean μ, a centre c and a within-language covariance Σ, the score of x is

    (μ − c)ᵀ Σ⁻¹ (x − c) / sqrt((μ − c)ᵀ Σ⁻¹ (μ − c)):

how far x lies towards the language, in standard deviations. It is better calibrated than the
Gaussian likelihood of plain LDA, which trusts the length of a mean estimated from few clips.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ulimi.errors import ModelError
from ulimi.units import Floats

_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Statistics:
    """`means` is [languages, width], and `covariance` [width, width] is within languages."""

    languages: tuple[str, ...]
    means: Floats
    covariance: Floats


def accumulate(vectors: Floats, labels: Sequence[str], weights: Floats) -> Statistics:
    languages, index = np.unique(labels, return_inverse=True)
    means = np.stack(
        [np.average(vectors[index == i], 0, weights[index == i]) for i in range(len(languages))]
    ).astype(np.float32)
    roots = np.sqrt(weights / weights.sum()).astype(np.float32)[:, None]
    covariance = np.zeros((vectors.shape[1],) * 2, np.float32)
    for start in range(0, len(vectors), _BLOCK):
        rows = slice(start, start + _BLOCK)
        residuals = (vectors[rows] - means[index[rows]]) * roots[rows]
        covariance += residuals.T @ residuals
    return Statistics(tuple(languages.tolist()), means, covariance)


@dataclass(frozen=True, eq=False)
class Discriminant:
    """`directions` is [languages, width]."""

    centre: Floats
    directions: Floats

    def score(self, vectors: Floats) -> Floats:
        if vectors.shape[1:] != self.centre.shape:
            raise ModelError("the model was fitted on another encoder than the one that it names")
        # Not a matrix product: for one clip, BLAS's threads would only fight the encoder's.
        return np.asarray(np.einsum("nd,ld->nl", vectors - self.centre, self.directions), float)


class Metric:
    """A covariance, plus `shrinkage` times the square of `scale` on its diagonal."""

    def __init__(self, covariance: Floats, scale: Floats, shrinkage: float) -> None:
        from scipy.linalg import cho_factor

        self._scale = scale
        standardised = covariance / np.outer(scale, scale)
        standardised[np.diag_indices_from(standardised)] += shrinkage
        self._factor = cho_factor(standardised, overwrite_a=True, check_finite=False)

    def solve(self, vectors: Floats) -> Floats:
        """Σ⁻¹ v for each row v."""
        from scipy.linalg import cho_solve

        solved = cho_solve(self._factor, (vectors / self._scale).T, check_finite=False).T
        return np.asarray(solved / self._scale, np.float32)

    def discriminant(self, means: Floats, centre: Floats) -> Discriminant:
        solved = self.solve(means - centre)
        lengths = np.sqrt(np.maximum((solved * (means - centre)).sum(axis=1, keepdims=True), 1e-12))
        return Discriminant(centre, solved / lengths)
