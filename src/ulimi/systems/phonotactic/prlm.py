"""`prlm` and `pprlm`: phone recognition followed by an n-gram model for each language.

    s_L = Σ p(ŵ, w | W) · log p(w | ŵ, L)        (equation 3, and equation 4 for a lattice)

The sum is over the longest n-gram at each token. On the best path it equals equation 1. Parallel
tokenizers' scores are added. The models are interpolated Witten-Bell:

    p(w | ŵ) = (c(ŵ w) + T(ŵ) · p(w | ŵ less its first word)) / (c(ŵ) + T(ŵ))

T(ŵ) is the number of different words seen after ŵ. Counts from lattices are fractions, so a word
seen less than once adds only that fraction to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ulimi.frontends.base import Clip
from ulimi.lattice.counts import Counts
from ulimi.lattice.tokens import BEGIN
from ulimi.systems.phonotactic.base import NgramSystem, Terms
from ulimi.systems.phonotactic.inventory import Inventory, find
from ulimi.systems.phonotactic.settings import PHONE_STREAMS, LanguageModelSettings
from ulimi.units import Arrays, Floats, Ints


@dataclass(frozen=True, eq=False)
class LanguageModels:
    """One tokenizer's models. `seen` and `reserved` are c(ŵ) and T(ŵ): [histories, languages]."""

    inventory: Inventory
    counts: Floats
    histories: Ints
    seen: Floats
    reserved: Floats

    @classmethod
    def from_counts(cls, inventory: Inventory, counts: Floats, smoothing: float) -> Self:
        histories, first = np.unique(inventory.keys // inventory.vocabulary.base, return_index=True)
        seen = np.add.reduceat(counts, first, dtype=np.float64)
        reserved = smoothing * np.add.reduceat(np.minimum(counts, 1), first, dtype=np.float64)
        # After a history that a language never had, its lower order has all the weight.
        return cls(inventory, counts, histories, seen, np.where(seen > 0, reserved, 1))

    def log_probabilities(self, keys: Ints) -> Floats:
        """log p(w | ŵ, L) as [n-grams, languages]."""
        vocabulary = self.inventory.vocabulary
        # Any word can come next but <s>, and so can one that is unknown.
        chances = np.full((len(keys), self.counts.shape[1]), 1 / (vocabulary.base - 2))
        lengths = vocabulary.lengths(keys)
        for length in range(1, vocabulary.order + 1):
            grams = keys % vocabulary.powers[length]
            history, usable = find(self.histories, grams // vocabulary.base)
            usable &= lengths >= length
            history, (at, known) = history[usable], find(self.inventory.keys, grams[usable])
            reserved = self.reserved[history]
            kept = self.counts[at] * known[:, None] + reserved * chances[usable]
            chances[usable] = kept / (self.seen[history] + reserved)
        return np.asarray(np.log(chances))

    def terms(self, keys: Ints, counts: Floats) -> Terms:
        vocabulary = self.inventory.vocabulary
        lengths = vocabulary.lengths(keys)
        opens = keys // vocabulary.powers[lengths - 1] == vocabulary.digits[BEGIN]
        longest = ((lengths == vocabulary.order) | opens) & (counts > 0)
        keys, joint = keys[longest], counts[longest] / counts[longest].sum()
        return Terms(vocabulary, keys, joint[:, None] * self.log_probabilities(keys))


class Prlm(NgramSystem[LanguageModelSettings]):
    name = "prlm"
    presets: ClassVar[Mapping[str, LanguageModelSettings]] = {"default": LanguageModelSettings()}

    _models: list[LanguageModels]

    def _learn(self, clips: Sequence[Clip], classes: Ints) -> None:
        settings, self._models = self.settings, []
        for frontend in self.streams.values():
            evidence = [clip.evidence[frontend] for clip in clips]
            limits = settings.min_clips, settings.max_ngrams
            inventory = Inventory.collect(evidence, frontend.order, *limits)
            counts = np.zeros((len(inventory), len(self.languages)), np.float32)
            for arrays, language in zip(evidence, classes, strict=True):
                keys, values = inventory.vocabulary.encode(Counts.from_arrays(arrays))
                at, known = find(inventory.keys, keys)
                counts[at[known], language] += values[known]
            self._models.append(LanguageModels.from_counts(inventory, counts, settings.smoothing))

    def _terms(self, clip: Clip) -> list[Terms]:
        return [
            models.terms(*models.inventory.vocabulary.encode(Counts.from_arrays(clip.evidence[f])))
            for models, f in zip(self._models, self.frontends, strict=True)
        ]

    def _typical_terms(self, language: str) -> list[Terms]:
        """The terms for all of the language's own training speech."""
        column = self.languages.index(language)
        return [m.terms(m.inventory.keys, m.counts[:, column]) for m in self._models]

    def _parameters(self) -> list[Arrays]:
        return [m.inventory.to_arrays() | {"counts": m.counts} for m in self._models]

    def _restore(self, streams: list[Arrays]) -> None:
        self._models = [
            LanguageModels.from_counts(
                Inventory.from_arrays(arrays, frontend.order),
                arrays["counts"],
                self.settings.smoothing,
            )
            for arrays, frontend in zip(streams, self.streams.values(), strict=True)
        ]


class Pprlm(Prlm):
    name = "pprlm"
    presets: ClassVar[Mapping[str, LanguageModelSettings]] = {
        "default": LanguageModelSettings(PHONE_STREAMS)
    }
