"""`word-svm` and `phone-svm`, after Campbell, Richardson and Reynolds (2007).

The kernel is an inner product, so each language's support vectors collapse into one vector m:

    f(W) = Σ_j m_j · b_j(W) + d        (equation 12)

Parallel tokenizers lie side by side in b, which sums their kernels.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from ulimi.frontends.base import Clip
from ulimi.systems.phonotactic.base import NgramSystem, Terms
from ulimi.systems.phonotactic.inventory import Inventory
from ulimi.systems.phonotactic.kernel import FeatureMap
from ulimi.systems.phonotactic.settings import PHONE_STREAMS, SvmSettings
from ulimi.systems.phonotactic.solver import Rows, fit_svms
from ulimi.units import Arrays, Floats, Ints

_PAPER = SvmSettings(floor=0, power=1, normalise=False, balance=False, c=10)


class NgramSvm(NgramSystem[SvmSettings]):
    _maps: list[FeatureMap]
    _models: list[Floats]  # m for each tokenizer: [n-grams, languages]
    _d: Floats

    def _learn(self, clips: Sequence[Clip], classes: Ints) -> None:
        self._maps = [
            FeatureMap.fit(self.settings, [clip.evidence[counts] for clip in clips], counts.order)
            for counts in self.streams.values()
        ]
        starts = np.cumsum([0, *(len(features.inventory) for features in self._maps)])
        costs = _balanced(clips, classes) if self.settings.balance else np.ones(len(clips))
        weights, self._d = fit_svms(self._rows(clips, starts), classes, self.settings.c * costs)
        self._models = np.split(weights, starts[1:-1])

    def _features(self, clip: Clip) -> list[tuple[Ints, Floats]]:
        pairs = zip(self._maps, self.frontends, strict=True)
        return [features(clip.evidence[counts]) for features, counts in pairs]

    def _rows(self, clips: Sequence[Clip], starts: Ints) -> Rows:
        """Written straight into one array, which is the largest thing in training."""
        most = sum(len(clip.evidence[f]["values"]) for clip in clips for f in self.frontends)
        columns, values = np.empty(most, np.int32), np.empty(most, np.float32)
        first, end = [0], 0
        for clip in clips:
            for start, (at, found) in zip(starts, self._features(clip), strict=False):
                columns[end : end + len(at)], values[end : end + len(at)] = start + at, found
                end += len(at)
            first.append(end)
        return Rows(np.array(first), columns[:end], values[:end], int(starts[-1]))

    def _offsets(self) -> Floats:
        return self._d

    def _terms(self, clip: Clip) -> list[Terms]:
        streams = zip(self._maps, self._models, self._features(clip), strict=True)
        return [
            Terms(b.inventory.vocabulary, b.inventory.keys[at], values[:, None] * model[at])
            for b, model, (at, values) in streams
        ]

    def _typical_terms(self, language: str) -> list[Terms]:
        streams = zip(self._maps, self._models, strict=True)
        return [Terms(b.inventory.vocabulary, b.inventory.keys, model) for b, model in streams]

    def _parameters(self) -> list[Arrays]:
        streams = [
            features.inventory.to_arrays() | {"weighting": features.weighting, "model": model}
            for features, model in zip(self._maps, self._models, strict=True)
        ]
        streams[0]["offsets"] = self._d
        return streams

    def _restore(self, streams: list[Arrays]) -> None:
        self._maps = [
            FeatureMap(
                self.settings, Inventory.from_arrays(arrays, counts.order), arrays["weighting"]
            )
            for arrays, counts in zip(streams, self.streams.values(), strict=True)
        ]
        self._models, self._d = [arrays["model"] for arrays in streams], streams[0]["offsets"]


def _balanced(clips: Sequence[Clip], classes: Ints) -> Floats:
    """Each language weighs the same, and a speaker's weight grows as the root of their clips."""
    speakers = [(clip.utterance and clip.utterance.speaker) or n for n, clip in enumerate(clips)]
    counts = Counter(speakers)
    weights = np.array([counts[speaker] ** -0.5 for speaker in speakers])
    weights /= np.bincount(classes, weights)[classes]
    balanced: Floats = weights / weights.mean()
    return balanced


class WordSvm(NgramSvm):
    name = "word-svm"
    presets: ClassVar[Mapping[str, SvmSettings]] = {
        "default": SvmSettings("words,sounds", order=2, fold_case=True, min_clips=2, squash="log"),
        "paper": replace(_PAPER, tokenizers="words", order=2, fold_case=True, squash="log"),
    }


class PhoneSvm(NgramSvm):
    name = "phone-svm"
    presets: ClassVar[Mapping[str, SvmSettings]] = {
        "default": SvmSettings(PHONE_STREAMS, min_order=2, min_clips=2),
        "paper": replace(_PAPER, squash="sqrt"),
    }
