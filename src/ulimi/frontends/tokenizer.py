"""Front ends that turn speech into a lattice of tokens."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ulimi.frontends.base import FrontEnd
from ulimi.lattice.graph import NULL, Lattice
from ulimi.lattice.scales import Scales
from ulimi.units import Arrays, Floats

if TYPE_CHECKING:
    from ulimi.frontends.recording import Recording


@dataclass(frozen=True)
class Tokenizer(FrontEnd):
    """A recognizer. Its lattices are cached, so each window of speech is decoded once."""

    counting: ClassVar[Scales] = Scales()
    """The weights under which its expected counts tell languages apart best."""

    @property
    def decoding(self) -> Scales:
        """The weights under which the best path is the recognizer's own answer."""
        return Scales()

    def spelling(self, word: str) -> tuple[str, ...]:
        """A word's phones in the recognizer's dictionary, or none."""
        return ()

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


def sounds(lattice: Lattice, spelling: Callable[[str], tuple[str, ...]]) -> Lattice:
    """A word lattice with each word replaced by its phones, and without times.

    Foreign speech comes out as different words that sound alike, and this lets them
    share their n-grams.
    """
    spellings = [*map(spelling, lattice.words), ()]  # the last is for NULL
    phones = {phone: n for n, phone in enumerate(sorted(set().union(*spellings)))}
    # The arcs that leave a node with one word share one chain of its phones.
    pairs = lattice.source.astype(np.int64) * len(spellings) + lattice.label % len(spellings)
    pairs, chain_of_arc = np.unique(pairs, return_inverse=True)
    chains, chain_ends, nodes = [], [], lattice.nodes
    for node, word in zip(*np.divmod(pairs, len(spellings)), strict=True):
        for phone in spellings[word]:
            chains.append((node, nodes, phones[phone]))
            node, nodes = nodes, nodes + 1
        chain_ends.append(node)
    graph = replace(
        lattice,
        source=np.array(chain_ends)[chain_of_arc],
        label=np.full(lattice.arcs, NULL),
        words=tuple(phones),
        times=np.empty(0),
    )
    return graph.with_arcs(*np.array(chains, int).reshape(-1, 3).T).connected(0, lattice.nodes - 1)
