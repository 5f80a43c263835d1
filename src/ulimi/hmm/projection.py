"""Linear maps that bring frames to a few dimensions of unit variance."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ulimi.units import Floats

_SHRINKAGE = 0.05  # of the mean variance, added to each: few speakers show too few directions


@dataclass(frozen=True, eq=False)
class Projection:
    """y = (x − `centre`) · `matrix`."""

    centre: Floats
    matrix: Floats

    def __call__(self, frames: Floats) -> Floats:
        matrix, offset = self._single
        return np.asarray(frames.astype(np.float32) @ matrix - offset)

    @cached_property
    def _single(self) -> tuple[Floats, Floats]:
        return self.matrix.astype(np.float32), (self.centre @ self.matrix).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Spread:
    """The count and sum of frames, their products, and the products of their utterances' means."""

    count: int
    total: Floats
    products: Floats
    between: Floats

    @classmethod
    def of(cls, utterances: Iterable[Floats]) -> "Spread":
        parts = [np.asarray(frames, np.float32) for frames in utterances]
        counts = np.array([len(frames) for frames in parts])
        sums = np.array([frames.sum(axis=0, dtype=float) for frames in parts])
        joined = np.concatenate(parts, dtype=float)
        return cls(len(joined), sums.sum(axis=0), joined.T @ joined, sums.T / counts @ sums)

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(
            self.count + other.count,
            self.total + other.total,
            self.products + other.products,
            self.between + other.between,
        )

    @property
    def mean(self) -> Floats:
        return self.total / self.count

    @property
    def covariance(self) -> Floats:
        spread = self.products / self.count - np.outer(self.mean, self.mean)
        return np.asarray(spread + 1e-6 * np.eye(len(spread)))

    def standardising(self) -> Projection:
        return Projection(self.mean, np.diag(self.covariance.diagonal() ** -0.5))

    def principal(self, width: int) -> Projection:
        """The directions in which frames vary most within an utterance."""
        directions = np.linalg.eigh(self.products - self.between)[1][:, -width:]
        variances = np.einsum("ij,ij->j", directions, self.covariance @ directions)
        return Projection(self.mean, directions / np.sqrt(variances))

    def discriminant(self, counts: Floats, sums: Floats, width: int) -> Projection:
        """The v with the largest λ in B v = λ W v, given each class's count and sum of frames."""
        from scipy.linalg import eigh

        mean = sums.sum(axis=0) / counts.sum()
        offsets = sums / np.maximum(counts, 1e-6)[:, None] - mean
        # Scaled by all the frames, and not only the aligned ones, so that W stays positive.
        between = offsets.T * (counts / self.count) @ offsets
        within = self.covariance - between
        within += _SHRINKAGE * self.covariance.diagonal().mean() * np.eye(len(mean))
        last = len(mean) - 1
        return Projection(mean, eigh(between, within, subset_by_index=(last - width + 1, last))[1])
