"""`pwrlm`: a word recognizer for each language, run apart (Niesler and Willett's figure 3).

    s_L = 1/T · max_W [log p(X | W, L) + scale · log P(W | L) − penalty · |W|]

The recognizers are trained as `hmm` trains them, so that their likelihoods can be compared. No
language is pruned for another's sake, which costs a whole search for each.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from ulimi.frontends.base import Clip
from ulimi.hmm.settings import PRESETS
from ulimi.parallel import in_threads
from ulimi.systems.hmm import HmmSystem
from ulimi.systems.options import apply_options
from ulimi.units import Floats

_PRESETS = {name: replace(p, tokens="words", order=2) for name, p in PRESETS.items()}


class Pwrlm(HmmSystem):
    name = "pwrlm"

    @classmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        return cls(apply_options(cls.name, _PRESETS, options))

    def score(self, clips: Sequence[Clip]) -> Floats:
        """Less the best language's. Frames too few for any word give every language the same."""
        decoders = [self.recognizer.decoder.among([n]) for n in range(len(self.languages))]

        def score(clip: Clip) -> Floats:
            frames = clip.evidence[self.frontend]["frames"]
            found = [decoder.decode(frames) for decoder in decoders]
            scores = np.array([one.score / len(frames) if one else np.nan for one in found])
            scores[np.isnan(scores)] = min(scores[~np.isnan(scores)], default=0.0)
            return np.asarray(scores - scores.max())

        return np.reshape(list(in_threads(score, clips, self.jobs)), (len(clips), len(decoders)))
