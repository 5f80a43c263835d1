"""What a front end is, and what it hands to a system."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from ulimi.corpus.utterance import Utterance
from ulimi.units import Arrays, Seconds

if TYPE_CHECKING:
    from ulimi.frontends.recording import Recording


@dataclass(frozen=True)
class FrontEnd(ABC):
    """Settings that say how to turn speech into evidence.

    A front end is a small value that can be sent to another process. Anything heavy, such as a
    network or a decoder, is loaded on first use and kept for the process.
    """

    version: ClassVar[int] = 1
    """Raised whenever the same settings would give other evidence."""

    holds_gil: ClassVar[bool] = False
    """Whether parallel work needs processes, because threads would take turns."""

    bulky: ClassVar[bool] = False
    """Whether a training corpus's evidence stays in the cache, and is read when it is needed."""

    @property
    def key(self) -> str:
        """Everything that the evidence depends on, apart from the recording."""
        return f"{self!r}/{self.version}"

    @property
    def memory(self) -> int:
        """About how many bytes it takes in each process, once it is prepared."""
        return 100_000_000

    def prepare(self) -> None:  # noqa: B027
        """Fetch or build what `hear` needs, once, before parallel work begins."""

    @abstractmethod
    def hear(self, recording: "Recording") -> list[Arrays]:
        """The evidence for each window of the recording's speech."""


@dataclass(frozen=True, eq=False)
class Clip:
    """One window of speech as the front ends heard it. Systems fit and score these.

    `utterance` is the corpus row that it came from, if any, and `variant` names the
    augmentation that was applied to it, if any.
    """

    seconds: Seconds
    evidence: Mapping[FrontEnd, Arrays]
    utterance: Utterance | None = None
    variant: str | None = None

    @property
    def language(self) -> str:
        if self.utterance is None:
            raise ValueError("only a clip from a corpus has a language")
        return self.utterance.language
