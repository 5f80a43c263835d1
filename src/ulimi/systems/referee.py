"""A very small network that turns one language's cues into its score."""

from dataclasses import dataclass

from ulimi.units import Floats, Ints


@dataclass(frozen=True, eq=False)
class Referee:
    """Cues x of a language of kind k score x·linear_k + softsign(x·hidden + bias_k)·output.

    Every language goes through the same weights, so one that is added later needs none of its
    own. Only operators are used, so the recipe trains this very code on PyTorch's tensors.
    """

    linear: Floats
    hidden: Floats
    bias: Floats
    output: Floats

    def __call__(self, cues: Floats, kinds: Ints) -> Floats:
        """[clips, languages] from [clips, languages, cues]."""
        inner = cues @ self.hidden + self.bias[kinds]
        scores: Floats = (cues * self.linear[kinds]).sum(-1) + (
            inner / (1 + abs(inner))
        ) @ self.output
        return scores
