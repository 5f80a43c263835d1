"""The SVM's feature space: equations 9 to 11 of Campbell, Richardson and Reynolds (2007).

    b_j(W) = D_j · p(j | W)        D_j = min(C, g(1 / p(j | all)))        K(W, V) = b(W) · b(V)

Each order of n-gram has its own probabilities (equation 2), so K is a sum of kernels over orders.
Two settings go beyond the paper: a `power` on p(j | W), and `normalise`, which gives each order's
vector unit length. With a power of ½ and no squashing, that is the Bhattacharyya kernel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ulimi.lattice.counts import Counts
from ulimi.systems.phonotactic.inventory import Inventory, find
from ulimi.systems.phonotactic.settings import SvmSettings
from ulimi.units import Arrays, Floats, Ints

_SQUASHES: dict[str, Callable[[Floats], Floats]] = {"sqrt": np.sqrt, "log": lambda x: np.log(x) + 1}


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """b(·) for one tokenizer. `weighting` is D_j for each n-gram of the inventory."""

    settings: SvmSettings
    inventory: Inventory
    weighting: Floats

    @classmethod
    def fit(cls, settings: SvmSettings, evidence: Sequence[Arrays], order: int) -> Self:
        inventory = Inventory.collect(evidence, order, settings.min_clips, settings.max_ngrams)
        vocabulary = inventory.vocabulary
        lengths = vocabulary.lengths(inventory.keys)
        kept = lengths >= min(settings.min_order, order)
        inventory = Inventory(vocabulary, inventory.keys[kept])
        if settings.squash == "none":
            return cls(settings, inventory, np.ones(len(inventory), np.float32))
        counts, totals = np.zeros(len(inventory)), np.zeros(order + 1)
        for arrays in evidence:
            keys, values = vocabulary.encode(Counts.from_arrays(arrays))
            at, known = find(inventory.keys, keys)
            counts[at[known]] += values[known]
            totals += np.bincount(vocabulary.lengths(keys), values, order + 1)
        rarity = totals[lengths[kept]] / np.maximum(counts, 1e-30)
        weighting = np.minimum(settings.cap, _SQUASHES[settings.squash](rarity))
        return cls(settings, inventory, weighting.astype(np.float32))

    def __call__(self, evidence: Arrays) -> tuple[Ints, Floats]:
        """A clip's features that are not zero: their places in the inventory, and their values."""
        vocabulary = self.inventory.vocabulary
        keys, counts = vocabulary.encode(Counts.from_arrays(evidence))
        lengths = vocabulary.lengths(keys)
        totals = np.bincount(lengths, counts)
        at, known = find(self.inventory.keys, keys)
        known &= counts > 0
        at, lengths = at[known], lengths[known]
        values = self.weighting[at] * (counts[known] / totals[lengths]) ** self.settings.power
        if self.settings.normalise:
            values /= np.sqrt(np.bincount(lengths, values**2))[lengths]
        return at, values
