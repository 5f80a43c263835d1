"""Mixtures of diagonal Gaussians, one for each state, and their maximum-likelihood updates.

Statistics are *moments*: for each Gaussian, the sum of its frames' powers (1, x, x²), each weighed
by its occupancy. That is γ, θ(x) and θ(x²) side by side.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ulimi.hmm.emissions import Packed, accumulate, powers, score_all
from ulimi.units import Floats, Ints

FLOOR = 0.01
"""The least variance. Features are scaled to a variance near 1 before they are modelled."""

_SHIFT = 0.2  # how many standard deviations the halves of a split Gaussian move


def parts_of(moments: Floats) -> tuple[Floats, Floats, Floats]:
    """γ as a column, θ(x) and θ(x²)."""
    width = moments.shape[-1] // 2
    return moments[..., :1], moments[..., 1 : 1 + width], moments[..., 1 + width :]


@dataclass(frozen=True, eq=False)
class Mixtures:
    """State s has Gaussians `first[s]` up to `first[s + 1]`. `means` is [Gaussians, width]."""

    first: Ints
    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def flat(cls, states: int, width: int) -> "Mixtures":
        """A standard normal for every state."""
        shape = (states, width)
        return cls(np.arange(states + 1), np.ones(states), np.zeros(shape), np.ones(shape))

    def __len__(self) -> int:
        return len(self.first) - 1

    @cached_property
    def owners(self) -> Ints:
        """The state of each Gaussian."""
        return np.repeat(np.arange(len(self)), np.diff(self.first))

    @cached_property
    def packed(self) -> Packed:
        slopes = self.means / self.variances
        spread = (np.log(2 * np.pi * self.variances) + self.means * slopes).sum(axis=1)
        terms = np.c_[np.log(self.weights) - spread / 2, slopes, -0.5 / self.variances]
        return Packed.of(self.first, terms)

    def by_state(self, values: Floats) -> Floats:
        """The sum of a value over each state's Gaussians."""
        return np.add.reduceat(values, self.first[:-1])

    def log_likelihoods(self, frames: Floats) -> Floats:
        """[states, frames]."""
        return score_all(self.packed, powers(frames))[:, : len(frames)]

    def zeros(self) -> Floats:
        """The moments of no frames."""
        return np.zeros((len(self.means), 1 + 2 * self.means.shape[1]))

    def accumulate(
        self, moments: Floats, frames: Floats, times: Ints, states: Ints, weights: Floats
    ) -> None:
        """Add frame `times[i]` to state `states[i]`, with the weight `weights[i]`."""
        times, states = np.asarray(times, np.int32), np.asarray(states, np.int32)
        accumulate(self.packed, powers(frames), times, states, np.asarray(weights, float), moments)

    def reestimate(self, moments: Floats, prior: float = 0.0) -> "Mixtures":
        """w = γ / Σγ, μ = θ(x) / γ and σ² = θ(x²) / γ − μ². An unused Gaussian stays as it is.

        Each variance is drawn towards the mean of all, which counts as `prior` frames.
        """
        counts, sums, squares = parts_of(moments)
        used = counts > 1e-6
        means = np.where(used, sums / np.maximum(counts, 1e-6), self.means)
        scatter = squares - sums * means
        pooled = scatter.sum(axis=0) / counts.sum()
        variances = (scatter + prior * pooled) / np.maximum(counts + prior, 1e-6)
        variances = np.where(used, np.maximum(variances, FLOOR), self.variances)
        return replace(self, means=means, variances=variances).weighed(counts[:, 0])

    def weighed(self, shares: Floats) -> "Mixtures":
        """The same Gaussians, with weights in proportion to these."""
        shares = np.maximum(shares, 1e-8)
        return replace(self, weights=shares / self.by_state(shares)[self.owners])

    def split(self, counts: Floats, most: int, least_frames: float) -> "Mixtures":
        """Halve the heaviest Gaussians that can feed two, up to `most` Gaussians a state."""
        copies = np.ones(len(counts), int)
        for start, end in zip(self.first[:-1], self.first[1:], strict=True):
            heaviest = start + np.argsort(-counts[start:end])[: max(0, most - (end - start))]
            copies[heaviest[counts[heaviest] >= 2 * least_frames]] = 2
        source = np.repeat(np.arange(len(counts)), copies)
        signs = np.where(np.diff(source, prepend=-1), 1, -1) * (copies[source] - 1)
        means = self.means[source] + _SHIFT * signs[:, None] * np.sqrt(self.variances[source])
        first = np.searchsorted(source, self.first)
        return Mixtures(first, (self.weights / copies)[source], means, self.variances[source])
