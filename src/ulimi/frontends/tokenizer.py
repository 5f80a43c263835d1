"""Front ends that turn speech into a lattice of tokens."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from ulimi.frontends.base import FrontEnd
from ulimi.lattice.graph import Lattice
from ulimi.lattice.scales import Scales
from ulimi.units import Arrays, Floats

if TYPE_CHECKING:
    from ulimi.frontends.recording import Recording


@dataclass(frozen=True)
class Tokenizer(FrontEnd):
    """A recognizer. Its lattices are cached, so each window of speech is decoded once."""

    decoding: ClassVar[Scales] = Scales()
    """The weights under which the best path is the recognizer's own answer."""

    counting: ClassVar[Scales] = Scales()
    """The weights under which its expected counts tell languages apart best."""

    @abstractmethod
    def decode(self, samples: Floats) -> Lattice:
        """The lattice of one window of speech, with times. It may hold no words."""

    def hear(self, recording: "Recording") -> list[Arrays]:
        return [self.decode(window).to_arrays() for window in recording.windows]

    def lattices(self, recording: "Recording") -> list[Lattice]:
        """A lattice for each window, or those of the file that stands in for the audio."""
        if recording.is_lattice:
            return recording.lattices
        return [Lattice.from_arrays(arrays) for arrays in recording.evidence(self)]
