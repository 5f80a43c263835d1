"""What the n-gram systems share: their options, their storage, and saying why."""

import copy
import logging
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from ulimi.corpus.utterance import Utterance
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.systems.base import System
from ulimi.systems.options import apply_options, as_options, naming
from ulimi.systems.phonotactic.inventory import Vocabulary
from ulimi.systems.phonotactic.recognizers import Shelf, under
from ulimi.systems.phonotactic.settings import Counting
from ulimi.units import Arrays, Floats, Ints

_log = logging.getLogger(__name__)

Settings = TypeVar("Settings", bound=Counting)


@dataclass(frozen=True)
class Reason:
    """An n-gram, and how far it moves a language's score above the mean of the others'."""

    tokenizer: str
    ngram: str
    weight: float


@dataclass(frozen=True, eq=False)
class Terms:
    """What some n-grams of one tokenizer add to each language's score: [n-grams, languages]."""

    vocabulary: Vocabulary
    keys: Ints
    scores: Floats


class NgramSystem(System, Generic[Settings]):
    """A score that is a sum over n-grams. Equation 12 and equation 4 both have that form."""

    presets: ClassVar[Mapping[str, Any]]
    """Settings by name. `default` is one of them."""

    def __init__(self, settings: Settings, shelf: Shelf | None = None) -> None:
        self.settings, self._shelf = settings, shelf or Shelf()
        with naming(self.name):
            self.streams = settings.frontends(self._shelf)
        self._origins: set[str] = set()

    @classmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        return cls(apply_options(cls.name, cls.presets, options))

    @property
    def frontends(self) -> tuple[FrontEnd, ...]:
        return tuple(self.streams.values())

    def check(self, utterances: Sequence[Utterance]) -> None:
        self._shelf.check(utterances)

    def fit(self, clips: Sequence[Clip]) -> Self:
        fitted = copy.copy(self)
        languages, classes = np.unique([clip.language for clip in clips], return_inverse=True)
        fitted.languages = tuple(languages.tolist())
        fitted._origins = self._origins_of(clips)
        fitted._learn(clips, classes)
        return fitted

    def score(self, clips: Sequence[Clip]) -> Floats:
        """Log likelihood ratios of each language to the mean of all (the paper's section 4.1)."""
        for origin in self._origins_of(clips) - self._origins:
            _warn_once(self.name, min(self._origins), origin)
        scores = np.zeros((len(clips), len(self.languages))) + self._offsets()
        for row, clip in zip(scores, clips, strict=True):
            row += sum(terms.scores.sum(axis=0) for terms in self._terms(clip))
        total = np.logaddexp.reduce(scores, axis=1, keepdims=True)
        ratios: Floats = scores - total + np.log(len(self.languages))
        return ratios

    def _origins_of(self, clips: Sequence[Clip]) -> set[str]:
        counts = self.frontends[0]
        return {"lattice files" if c.evidence[counts].get("from_file") else "audio" for c in clips}

    def typical_of(self, language: str, top: int) -> list[Reason]:
        """The n-grams that weigh most for a language."""
        return self._reasons([self._typical_terms(language)], language, top)

    def explain(self, clips: Sequence[Clip], language: str, top: int) -> list[Reason]:
        """The n-grams of these clips that did most for a language, as a mean over the clips."""
        return self._reasons([self._terms(clip) for clip in clips], language, top)

    def _reasons(self, clips: list[list[Terms]], language: str, top: int) -> list[Reason]:
        contrast = np.full(len(self.languages), -1 / max(1, len(self.languages) - 1))
        contrast[self.languages.index(language)] = 1
        reasons = []
        for name, *stream in zip(self.streams, *clips, strict=True):
            keys, at = np.unique(np.concatenate([t.keys for t in stream]), return_inverse=True)
            weights = np.bincount(at, np.concatenate([t.scores @ contrast for t in stream]))
            for best in np.argsort(-weights)[:top]:
                ngram = stream[0].vocabulary.name(int(keys[best]))
                reasons.append(Reason(name, ngram, float(weights[best]) / len(clips)))
        return sorted(reasons, key=lambda reason: -reason.weight)[:top]

    def save(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {
            f"{index}/{name}": array
            for index, stream in enumerate(self._parameters())
            for name, array in stream.items()
        }
        names, recognizers, theirs = self._shelf.save(self.settings.tokenizers)
        settings = {
            "options": as_options(self.settings) | {"tokenizers": names},
            "recognizers": recognizers,
            "languages": list(self.languages),
            "trained_on": sorted(self._origins),
        }
        return settings, arrays | theirs

    @classmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        shelf = Shelf.load(settings["recognizers"], arrays)
        system = cls(apply_options(cls.name, cls.presets, settings["options"]), shelf)
        system.languages, system._origins = (
            tuple(settings["languages"]),
            set(settings["trained_on"]),
        )
        system._restore([under(f"{index}/", arrays) for index in range(len(system.streams))])
        return system

    def _offsets(self) -> Floats:
        return np.zeros(len(self.languages))

    @abstractmethod
    def _learn(self, clips: Sequence[Clip], classes: Ints) -> None:
        """Fit in place. `classes` indexes `languages`."""

    @abstractmethod
    def _terms(self, clip: Clip) -> list[Terms]:
        """The terms of a clip's scores, for each tokenizer."""

    @abstractmethod
    def _typical_terms(self, language: str) -> list[Terms]:
        """Every known n-gram's weight in the scores, for each tokenizer."""

    @abstractmethod
    def _parameters(self) -> list[Arrays]:
        """What was learnt, for each tokenizer."""

    @abstractmethod
    def _restore(self, streams: list[Arrays]) -> None:
        """The inverse of `_parameters`."""


@cache
def _warn_once(system: str, trained_on: str, given: str) -> None:
    _log.warning(
        "%s was trained on %s and is given %s. Its answers hold only if the same recognizer made "
        "the tokens of both.",
        system,
        trained_on,
        given,
    )
