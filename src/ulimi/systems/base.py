"""What every system can do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from ulimi.frontends.base import Clip, FrontEnd
from ulimi.units import Arrays, Floats


class System(ABC):
    """Scores clips for each of its languages. Scores need not be calibrated."""

    name: ClassVar[str]

    variants: tuple[str, ...] = ()
    """The augmented copies of each training utterance that `fit` should also be given."""

    languages: tuple[str, ...] = ()
    """The columns of `score`, sorted. Empty until the system is fitted."""

    @classmethod
    @abstractmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        """An unfitted system, from settings as a user types them. Raises `UsageError`."""

    @property
    @abstractmethod
    def frontends(self) -> tuple[FrontEnd, ...]:
        """The front ends whose evidence the clips must carry."""

    @abstractmethod
    def fit(self, clips: Sequence[Clip]) -> Self:
        """A new system with these settings, fitted to the languages of these clips."""

    @abstractmethod
    def score(self, clips: Sequence[Clip]) -> Floats:
        """[clips, languages], where higher is likelier."""

    @abstractmethod
    def save(self) -> tuple[dict[str, Any], Arrays]:
        """The fitted system, as what goes into JSON and what goes into safetensors."""

    @classmethod
    @abstractmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        """The inverse of `save`."""
