"""`stt-likelihood`: a recognizer fits its own language better than others.

This is the baseline of the paper's Table 3. It detects that one language, and cannot tell the
others apart.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ulimi.corpus.utterance import Utterance
from ulimi.errors import LatticeError, UsageError
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.tokenizer import Tokenizer
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import best_path
from ulimi.systems.base import System
from ulimi.systems.options import apply_options, as_options
from ulimi.systems.phonotactic.recognizers import Shelf
from ulimi.units import Arrays, Floats

if TYPE_CHECKING:
    from ulimi.frontends.recording import Recording

_FRAMES_PER_SECOND = 100


@dataclass(frozen=True)
class FrameLikelihood(FrontEnd):
    """The best path's log likelihood for each 10 ms, or NaN if nothing was decoded."""

    tokenizer: Tokenizer

    holds_gil: ClassVar[bool] = True

    @property
    def key(self) -> str:
        return f"{super().key}/{self.tokenizer.key}"

    def prepare(self) -> None:
        self.tokenizer.prepare()

    def hear(self, recording: "Recording") -> list[Arrays]:
        lattices = self.tokenizer.lattices(recording)
        if recording.is_lattice and not all(x.seconds and x.acoustic.any() for x in lattices):
            raise LatticeError(
                f"{recording.excerpt.name}: stt-likelihood needs acoustic scores and times"
            )
        return [{"per_frame": np.array([self._per_frame(lattice)])} for lattice in lattices]

    def _per_frame(self, lattice: Lattice) -> float:
        if not lattice.seconds:
            return np.nan
        scales = self.tokenizer.decoding
        total = best_path(lattice, scales).weights(scales).sum() / scales.alpha
        return float(total) / (lattice.seconds * _FRAMES_PER_SECOND)


@dataclass(frozen=True)
class LikelihoodSettings:
    """`language` is the corpus's label for the language that the tokenizer was trained on."""

    tokenizer: str = "words"
    language: str = "en"


_PRESETS = {"default": LikelihoodSettings()}


class SttLikelihood(System):
    name = "stt-likelihood"

    def __init__(self, settings: LikelihoodSettings, shelf: Shelf | None = None) -> None:
        self.settings, self._shelf = settings, shelf or Shelf()
        self._frontend = FrameLikelihood(self._shelf.tokenizer(settings.tokenizer))
        self._centre = 0.0

    @classmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        return cls(apply_options(cls.name, _PRESETS, options))

    @property
    def frontends(self) -> tuple[FrontEnd, ...]:
        return (self._frontend,)

    def check(self, utterances: Sequence[Utterance]) -> None:
        self._shelf.check(utterances)

    def fit(self, clips: Sequence[Clip]) -> Self:
        """All there is to learn is the point halfway between its own language and the rest."""
        fitted, own = copy.copy(self), self.settings.language
        fitted.languages = tuple(sorted({clip.language for clip in clips}))
        if own not in fitted.languages:
            raise UsageError(
                f"{self.name} detects the recognizer's own language, and the corpus has no "
                f"{own!r}: give its label with the option {self.name}.language"
            )
        values = self._values(clips)
        is_own = np.array([clip.language == own for clip in clips])
        sides = [values[side & ~np.isnan(values)] for side in (is_own, ~is_own)]
        fitted._centre = sum(float(side.mean()) for side in sides if len(side)) / 2
        return fitted

    def score(self, clips: Sequence[Clip]) -> Floats:
        is_own = np.array(self.languages) == self.settings.language
        return np.outer(np.nan_to_num(self._values(clips) - self._centre), is_own)

    def _values(self, clips: Sequence[Clip]) -> Floats:
        return np.array([clip.evidence[self._frontend]["per_frame"][0] for clip in clips])

    def save(self) -> tuple[dict[str, Any], Arrays]:
        name, recognizers, theirs = self._shelf.save(self.settings.tokenizer)
        settings = {
            "options": as_options(self.settings) | {"tokenizer": name},
            "recognizers": recognizers,
            "languages": list(self.languages),
        }
        return settings, theirs | {"centre": np.array([self._centre])}

    @classmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        shelf = Shelf.load(settings["recognizers"], arrays)
        system = cls(apply_options(cls.name, _PRESETS, settings["options"]), shelf)
        system.languages, system._centre = tuple(settings["languages"]), float(arrays["centre"][0])
        return system
