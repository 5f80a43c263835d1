"""A linear back end on Whisper's pooled states."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ulimi.audio.augment import STEPS
from ulimi.errors import UsageError
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.whisper.frontend import WhisperFrontEnd, choose_encoder
from ulimi.languages import code_of
from ulimi.systems.base import System
from ulimi.systems.discriminant import Discriminant, Metric, Statistics, accumulate
from ulimi.systems.options import apply_options
from ulimi.systems.world import BUILT_IN, World, read_world
from ulimi.units import Arrays, Floats, Seconds

SHRINKAGE = 1.0
_FULL_WEIGHT: Seconds = 3.5  # a shorter clip's embedding is noisier, and weighs less
_RIVAL_WEIGHT = 0.6
_SAME_LANGUAGE = 0.6  # the cosine above which a language of the world is one of the model's own


def embed(clips: Sequence[Clip], frontend: WhisperFrontEnd) -> Floats:
    """[clips, 5 · width]: the middle and top encoder layers' means, and three decoder states.

    The middle layer adds most within a corpus, and the decoder's upper states carry over best to
    other accents and channels. Other layers, deviations and feed-forward units add nothing.
    """
    rows = []
    for clip in clips:
        means, decoder = (clip.evidence[frontend][name] for name in ("means", "decoder"))
        upper = decoder[:: -max(1, len(decoder) // 6)][:3]
        rows.append(np.concatenate([means[len(means) // 2 - 1], means[-1], *upper]))
    return np.array(rows, np.float32)


def statistics_of(clips: Sequence[Clip], frontend: WhisperFrontEnd) -> Statistics:
    weights = np.minimum([clip.seconds / _FULL_WEIGHT for clip in clips], 1)
    return accumulate(embed(clips, frontend), [clip.language for clip in clips], weights)


@dataclass(frozen=True)
class Settings:
    """An empty `world` is the encoder's own, if it has one."""

    encoder: str = "base"
    world: str = ""
    shrinkage: float = SHRINKAGE
    variants: str = "short,crop+telephone"

    def __post_init__(self) -> None:
        if wrong := {step for copy in self.copies for step in copy.split("+")} - set(STEPS):
            raise UsageError(f"no augmentation {wrong.pop()!r}: choose from {', '.join(STEPS)}")
        if not 0.001 <= self.shrinkage <= 1000:
            raise UsageError(f"shrinkage must be from 0.001 to 1000, not {self.shrinkage:g}")

    @property
    def copies(self) -> tuple[str, ...]:
        names = self.variants.lower().replace(" ", "").split(",")
        return tuple(name for name in names if name not in ("", "none"))


@dataclass(frozen=True, eq=False)
class EmbeddingSystem(System):
    """`own` tells the languages apart. `among` places them, then their rivals, in the world.

    The world lends its covariance to a small corpus, and its other languages show what
    `unknown` sounds like. It is needed only for fitting.
    """

    name: ClassVar[str] = "embedding"

    frontend: WhisperFrontEnd
    world: World | None = None
    shrinkage: float = SHRINKAGE
    variants: tuple[str, ...] = Settings().copies
    languages: tuple[str, ...] = ()
    own: Discriminant | None = None
    among: Discriminant | None = None

    @classmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        settings = apply_options(cls.name, {"default": Settings()}, options)
        frontend = choose_encoder(settings.encoder)
        world = settings.world or (frontend.encoder if frontend.has_built_in else "none")
        folder = BUILT_IN / world if world == frontend.encoder else Path(world)
        known_world = None if world == "none" else read_world(folder)
        return cls(frontend, known_world, settings.shrinkage, settings.copies)

    @property
    def frontends(self) -> tuple[FrontEnd, ...]:
        return (self.frontend,)

    @property
    def certain(self) -> float:
        return 0.75 if self.among else super().certain

    def fit(self, clips: Sequence[Clip]) -> Self:
        found = statistics_of(clips, self.frontend)
        if self.world is None:
            variance = found.covariance.diagonal()
            scale = np.sqrt(variance + 0.01 * variance.mean() + 1e-9)
            metric, among = Metric(found.covariance, scale, self.shrinkage), None
        else:
            if self.world.means.shape[1] != found.means.shape[1]:
                raise UsageError("embedding.world was fitted with another encoder")
            originals = sum(clip.variant is None for clip in clips)
            metric = self.world.metric(found.covariance, originals, self.shrinkage)
            means = np.concatenate([found.means, _rivals(self.world, found, metric)])
            among = metric.discriminant(means, self.world.centre)
        own = metric.discriminant(found.means, found.means.mean(axis=0))
        return replace(self, languages=found.languages, own=own, among=among)

    def score(self, clips: Sequence[Clip]) -> Floats:
        assert self.own, "the system is not fitted"
        return self.own.score(embed(clips, self.frontend))

    def familiarity(self, clips: Sequence[Clip], scores: Floats) -> Floats:
        """The best language's score, less part of the best rival's."""
        if self.among is None:
            return super().familiarity(clips, scores)
        placed = self.among.score(embed(clips, self.frontend))
        own, rivals = np.split(placed, [len(self.languages)], axis=1)
        return np.asarray(own.max(axis=1) - _RIVAL_WEIGHT * rivals.max(axis=1, initial=0))

    def save(self) -> tuple[dict[str, Any], Arrays]:
        arrays: Arrays = {}
        for name, part in (("own", self.own), ("among", self.among)):
            if part:
                arrays |= {f"{name}.centre": part.centre, f"{name}.directions": part.directions}
        return {"encoder": self.frontend.encoder, "languages": self.languages}, arrays

    @classmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        def part(name: str) -> Discriminant:
            return Discriminant(arrays[f"{name}.centre"], arrays[f"{name}.directions"])

        return cls(
            WhisperFrontEnd(str(settings["encoder"])),
            languages=tuple(settings["languages"]),
            own=part("own"),
            among=part("among") if "among.centre" in arrays else None,
        )


def _rivals(world: World, found: Statistics, metric: Metric) -> Floats:
    """The means of the world's languages that are not the corpus's own, by code or by sound."""
    theirs = metric.discriminant(world.means, world.centre)
    reach = theirs.score(found.means)
    offsets = found.means - world.centre
    cosines = reach / np.sqrt((metric.solve(offsets) * offsets).sum(axis=1, keepdims=True))
    codes = {code_of(label) for label in found.languages}
    others = np.array([language not in codes for language in world.languages])
    nearest = cosines == cosines.max(axis=1, keepdims=True)
    # A label that is no language's code may be a dialect or a nickname of its nearest language.
    unnamed = np.array([code_of(label) is None for label in found.languages])[:, None]
    same = (cosines > _SAME_LANGUAGE) | (nearest & unnamed)
    return np.asarray(world.means[others & ~same.any(axis=0)])
