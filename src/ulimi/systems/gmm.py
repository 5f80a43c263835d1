"""`gmm`: a Gaussian mixture for each language, which takes frames one by one and needs no text.

    s_L = 1/T · Σ_t log Σ_k w_k · N(x_t; μ_Lk, σ²_k)

One mixture is trained on all the languages. Each language then moves its means as far as its own
speech supports (Reynolds, Quatieri and Dunn, 2000): μ_Lk = (θ(x) + r · μ_k) / (γ + r).
"""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from ulimi.errors import UsageError
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.frames import Cepstra, Frames, WhisperFrames
from ulimi.frontends.whisper.frontend import choose_encoder
from ulimi.hmm.gaussians import Mixtures, parts_of
from ulimi.hmm.projection import Projection, Spread
from ulimi.systems.base import System
from ulimi.systems.options import apply_options, as_options
from ulimi.units import SAMPLE_RATE, Arrays, Floats

_WIDTH = 40  # wider frames are projected
_FRAMES = 60_000  # the shared mixture is trained on about so many, drawn evenly
_LEAST_FRAMES = 100  # for each Gaussian
_ROUNDS = 3  # of re-estimation at each size


@dataclass(frozen=True)
class GmmSettings:
    """`relevance` is r: the frames that move a mean halfway."""

    features: Literal["mfcc", "whisper"] = "mfcc"
    rate: int = SAMPLE_RATE
    encoder: str = "base"
    gaussians: int = 256
    relevance: float = 16.0

    def __post_init__(self) -> None:
        if self.rate not in (8000, SAMPLE_RATE):
            raise UsageError(f"rate must be 8000 or {SAMPLE_RATE}, not {self.rate}")
        if not 1 <= self.gaussians <= 4096:
            raise UsageError(f"gaussians must be from 1 to 4096, not {self.gaussians}")
        if not 0 < self.relevance < math.inf:
            raise UsageError(f"relevance must be above 0, not {self.relevance}")

    def frontend(self) -> Frames:
        if self.features == "mfcc":
            return Cepstra(self.rate)
        return WhisperFrames(choose_encoder(self.encoder))


class GmmSystem(System):
    name = "gmm"

    _projection: Projection
    _shared: Mixtures
    _means: Floats  # [languages, Gaussians, width]

    def __init__(self, settings: GmmSettings) -> None:
        self.settings, self._frontend = settings, settings.frontend()

    @classmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        return cls(apply_options(cls.name, {"default": GmmSettings()}, options))

    @property
    def frontends(self) -> tuple[FrontEnd, ...]:
        return (self._frontend,)

    def fit(self, clips: Sequence[Clip]) -> Self:
        fitted = copy.copy(self)
        fitted.languages = tuple(sorted({clip.language for clip in clips}))
        spoken = [
            [clip.evidence[self._frontend]["frames"] for clip in clips if clip.language == language]
            for language in fitted.languages
        ]
        sample = [part for own in spoken for part in _thin(own, _FRAMES // len(spoken))]
        spread = Spread.of(sample)
        project = spread.principal(_WIDTH) if len(spread.mean) > _WIDTH else spread.standardising()
        shared = _grow(project(np.concatenate(sample)), self.settings.gaussians)
        means, relevance = [], self.settings.relevance
        for own in spoken:
            counts, sums, _ = parts_of(_moments(shared, map(project, own)))
            means.append((sums + relevance * shared.means) / (counts + relevance))
        fitted._projection, fitted._shared, fitted._means = project, shared, np.stack(means)
        return fitted

    def score(self, clips: Sequence[Clip]) -> Floats:
        """Less the shared mixture's score, which is the same for every language."""
        mixtures = [self._shared, *(replace(self._shared, means=means) for means in self._means)]
        scores = np.zeros((len(clips), len(mixtures)))
        for row, clip in zip(scores, clips, strict=True):
            frames = self._projection(clip.evidence[self._frontend]["frames"])
            row[:] = [mixture.log_likelihoods(frames).mean(dtype=float) for mixture in mixtures]
        return scores[:, 1:] - scores[:, :1]

    def save(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {
            "centre": self._projection.centre,
            "matrix": self._projection.matrix,
            "weights": self._shared.weights,
            "shared": self._shared.means,
            "variances": self._shared.variances,
            "means": self._means,
        }
        return {"options": as_options(self.settings), "languages": list(self.languages)}, arrays

    @classmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        system = cls.configure(settings["options"])
        system.languages, system._means = tuple(settings["languages"]), arrays["means"]
        system._projection = Projection(arrays["centre"], arrays["matrix"])
        parts = arrays["weights"], arrays["shared"], arrays["variances"]
        system._shared = Mixtures(np.array([0, len(parts[0])]), *parts)
        return system


def _thin(utterances: list[Floats], frames: int) -> list[Floats]:
    """About so many of the frames, evenly spread."""
    step = max(1, sum(map(len, utterances)) // frames)
    return [utterance[::step] for utterance in utterances]


def _grow(frames: Floats, most: int) -> Mixtures:
    """One Gaussian, split and re-estimated until there are `most` or too few frames for more."""
    mixture = Mixtures.flat(1, frames.shape[1])
    while True:
        for _ in range(_ROUNDS):
            moments = _moments(mixture, [frames])
            mixture = mixture.reestimate(moments, prior=1.0)
        larger = mixture.split(moments[:, 0], most, _LEAST_FRAMES)
        if len(larger.weights) <= 1.05 * len(mixture.weights):
            return mixture
        mixture = larger


def _moments(mixture: Mixtures, utterances: Iterable[Floats]) -> Floats:
    moments = mixture.zeros()
    for frames in utterances:
        times = np.arange(len(frames))
        mixture.accumulate(moments, frames, times, np.zeros_like(times), np.ones(len(times)))
    return moments
