"""What every system can do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ulimi.corpus.utterance import Utterance
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.units import Arrays, Floats


class System(ABC):
    """Scores clips for each of its languages. Scores need not be calibrated."""

    name: ClassVar[str]

    variants: tuple[str, ...] = ()
    """The augmented copies of each training utterance that `fit` should also be given."""

    languages: tuple[str, ...] = ()
    """The columns of `score`, sorted. Empty until the system is fitted."""

    enough_held_out: ClassVar[float] = float("inf")
    """Cross-validation stops once it has scored so many clips of each language."""

    @property
    def pretrained(self) -> tuple[str, ...]:
        """The languages for which it also draws on Whisper's own language token."""
        return ()

    @property
    def certain(self) -> float:
        """The familiarity above which speech is in one of the languages, whatever the corpus."""
        return float("inf")

    @classmethod
    @abstractmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        """An unfitted system, from settings as a user types them. Raises `UsageError`."""

    @property
    @abstractmethod
    def frontends(self) -> tuple[FrontEnd, ...]:
        """The front ends whose evidence the clips must carry."""

    def with_jobs(self, jobs: int) -> Self:
        """The same system, free to use so many cores in `fit` and `score`."""
        return self

    def check(self, utterances: Sequence[Utterance]) -> None:  # noqa: B027
        """Refuse a corpus that `fit` could not use, before the long work of hearing it."""

    @abstractmethod
    def fit(self, clips: Sequence[Clip]) -> Self:
        """A new system with these settings, fitted to the languages of these clips."""

    @abstractmethod
    def score(self, clips: Sequence[Clip]) -> Floats:
        """[clips, languages], where higher is likelier."""

    def familiarity(self, clips: Sequence[Clip], scores: Floats) -> Floats:
        """[clips], given their scores. Higher is likelier to be in one of the languages at all."""
        return np.asarray(scores.max(axis=1) - scores.mean(axis=1))

    @abstractmethod
    def save(self) -> tuple[dict[str, Any], Arrays]:
        """The fitted system, as what goes into JSON and what goes into safetensors."""

    @classmethod
    @abstractmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        """The inverse of `save`."""
