"""One set of HMMs for all the languages."""

from dataclasses import dataclass

import numpy as np

from ulimi.hmm.gaussians import Mixtures
from ulimi.hmm.graph import JUNCTION, Graph
from ulimi.hmm.projection import Projection
from ulimi.hmm.tying import Tying
from ulimi.units import Arrays, Floats, Ints


@dataclass(frozen=True, eq=False)
class Hmms:
    """Left-to-right models of projected frames.

    `stays` is each tied state's chance of taking another frame.
    """

    projection: Projection
    tying: Tying
    mixtures: Mixtures
    stays: Floats

    @classmethod
    def flat(cls, projection: Projection, tying: Tying) -> "Hmms":
        """Every state has the mean and variance of all the frames, which are 0 and 1."""
        mixtures = Mixtures.flat(len(tying), projection.matrix.shape[1])
        return cls(projection, tying, mixtures, np.full(len(tying), 0.6))

    def timed(self, graph: Graph) -> Graph:
        """The graph with the transition probabilities in its weights."""
        sources = graph.sources
        states = graph.states[sources]
        chances = np.where(sources == graph.targets, self.stays[states], 1 - self.stays[states])
        weights = graph.weights + np.log(np.where(states == JUNCTION, 1, chances))
        return graph._replace(weights=weights.astype(np.float32))

    def bind(self, graph: Graph, triphones: Ints) -> Graph:
        """A transcript's graph with these models' tied states and transitions."""
        states = np.append(self.tying.states(triphones), JUNCTION)[graph.states]
        return self.timed(graph._replace(states=states.astype(np.int32)))

    def to_arrays(self) -> Arrays:
        arrays = {"stays": self.stays}
        for part, (_, names) in _PARTS.items():
            arrays |= {f"{part}.{name}": getattr(getattr(self, part), name) for name in names}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Hmms":
        parts = {
            part: kind(*(arrays[f"{part}.{name}"] for name in names))
            for part, (kind, names) in _PARTS.items()
        }
        hmms = cls(**parts, stays=arrays["stays"])
        if not hmms._is_sound():
            raise ValueError("its HMMs do not fit together")
        return hmms

    def _is_sound(self) -> bool:
        """The compiled loops trust their indices, and a model may come from anywhere."""
        mixtures, tying, shape = self.mixtures, self.tying, self.mixtures.means.shape
        links = tying.forks[:, 2:]
        return bool(
            shape
            == mixtures.variances.shape
            == (mixtures.first[-1], self.projection.matrix.shape[1])
            and mixtures.weights.shape == shape[:1]
            and mixtures.first[0] == 0 < np.diff(mixtures.first).min()
            and len(tying) == len(mixtures) == len(self.stays)
            and np.isfinite(mixtures.packed.terms).all()
            and 0 < self.stays.min() <= self.stays.max() < 1
            and -len(links) <= min(tying.roots.min(), links.min(initial=0))
            # A fork leads only to later ones, so every walk down a tree ends.
            and ((links >= 0) | (~links > np.arange(len(links))[:, None])).all()
        )


_PARTS = {
    "projection": (Projection, ("centre", "matrix")),
    "tying": (Tying, ("roots", "forks", "questions")),
    "mixtures": (Mixtures, ("first", "weights", "means", "variances")),
}
