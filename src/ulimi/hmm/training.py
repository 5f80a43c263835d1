"""From transcribed frames to tied triphones: flat start, trees, then larger and larger mixtures."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import TypeAlias

import numpy as np

from ulimi.hmm.baum_welch import expect, maximise
from ulimi.hmm.model import Hmms
from ulimi.hmm.projection import Spread
from ulimi.hmm.retying import count_contexts, sum_classes
from ulimi.hmm.settings import Acoustics
from ulimi.hmm.shards import Item
from ulimi.hmm.tying import Tying, derive_questions, given_questions, grow
from ulimi.hmm.units import Inventory
from ulimi.parallel import ordered_map

Step: TypeAlias = Callable[[Hmms], Hmms]

PRIOR = 30.0
"""Each variance is drawn towards the mean of all, as if by so many frames."""

_FLAT_ROUNDS = 10
_ROUNDS = 3
_FLAT_SHARDS = 6  # a few dozen states need no more, so the flat start takes a sample
_PROJECTIONS = 3
_GAIN = 0.8  # of the Bayesian information criterion's price for one more mean and variance


class Schedule:
    """Maximum-likelihood training, as steps that each take one or two passes over the shards."""

    def __init__(
        self,
        shards: Sequence[Iterable[Item]],
        inventory: Inventory,
        sizes: Acoustics,
        questions: Sequence[Collection[str]] = (),
        jobs: int = 1,
    ) -> None:
        self.shards, self.inventory, self.sizes, self.jobs = shards, inventory, sizes, jobs
        self.questions = questions
        self.unaligned: list[str] = []  # in the latest round
        self.sample = shards[:: -(-len(shards) // _FLAT_SHARDS)]
        self.spread = reduce(add, ordered_map(_spread, shards, jobs))
        self.wide = len(self.spread.mean) > sizes.width
        # Minutes of one language are too few to find its units from a flat start, so languages
        # share the states of a symbol until the alignments are good.
        symbols = np.unique(inventory.symbols, return_inverse=True)[1]
        self.pooled = Tying.monophones(symbols, sizes.unit_states)
        self.apart = Tying.monophones(np.arange(len(inventory)), sizes.unit_states)

    def flat_start(self) -> Hmms:
        spread = self.spread
        projection = spread.principal(self.sizes.width) if self.wide else spread.standardising()
        return Hmms.flat(projection, self.pooled)

    def steps(self) -> list[Step]:
        early = partial(self.reestimate, shards=self.sample)
        steps: list[Step] = [early] * _FLAT_ROUNDS
        if self.wide:
            steps += [partial(self._project, self.pooled), early] * _PROJECTIONS
            steps += [partial(self._project, self.apart)]
        else:
            for most in (2, 4):
                steps += [partial(early, most=most), early, early]
        # The second trees are grown on the alignments of the first.
        steps += [self._tie, self.reestimate, self.reestimate, self._tie]
        for doubling in range((self.sizes.gaussians - 1).bit_length()):
            most = min(2 << doubling, self.sizes.gaussians)
            steps += [partial(self.reestimate, most=most), *[self.reestimate] * _ROUNDS]
        return steps if self.sizes.gaussians > 1 else [*steps, self.reestimate]

    def reestimate(
        self, hmms: Hmms, shards: Sequence[Iterable[Item]] | None = None, most: int = 0
    ) -> Hmms:
        """A round of Baum-Welch, after which states grow towards `most` Gaussians."""
        found = expect(hmms, shards or self.shards, self.jobs)
        hmms, self.unaligned = maximise(hmms, found, PRIOR), found.unaligned
        if not most:
            return hmms
        larger = hmms.mixtures.split(found.moments[:, 0], most, self.sizes.least_frames)
        return replace(hmms, mixtures=larger)

    def _project(self, tying: Tying, hmms: Hmms) -> Hmms:
        """Project onto the directions that best tell these states apart."""
        classes = sum_classes(hmms, tying, self.shards, self.jobs)
        projection = self.spread.discriminant(*classes, self.sizes.width)
        contexts = count_contexts(hmms, projection, self.shards, self.jobs)
        return contexts.tied(projection, self.pooled, PRIOR)

    def _tie(self, hmms: Hmms) -> Hmms:
        contexts = count_contexts(hmms, hmms.projection, self.shards, self.jobs)
        seen, sizes = (self.inventory, contexts.triphones, contexts.moments), self.sizes
        if self.questions:
            questions = given_questions(self.inventory, self.questions)
        else:
            questions = derive_questions(*seen)
        gain = _GAIN * hmms.projection.matrix.shape[1] * np.log(self.spread.count)
        tying = grow(*seen, questions, sizes.unit_states, sizes.least_frames, gain, sizes.states)
        return contexts.tied(hmms.projection, tying, PRIOR)


def _spread(items: Iterable[Item]) -> Spread:
    return Spread.of(item.frames for item in items)
