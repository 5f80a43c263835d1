"""The built-in model's system: Whisper's language token fused with a linear back end.

How far each can be trusted depends on the language. So languages fall into kinds, by whether
Whisper has a token for them and by how much speech the back end has heard, and each kind weighs
the same few cues in its own way. `recipes/builtin.py` fits the weights.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ulimi.errors import UsageError
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.whisper.frontend import WhisperFrontEnd
from ulimi.systems.base import System
from ulimi.systems.discriminant import Discriminant
from ulimi.systems.embedding import SHRINKAGE, EmbeddingSystem, embed, statistics_of
from ulimi.systems.world import BUILT_IN, read_world
from ulimi.units import Arrays, Floats, Ints

KINDS = ("token, much speech", "token, little speech", "token only", "much speech", "little speech")
CUES = ("back end", "log Whisper", "Whisper", "constant", "best back end", "runners-up")
_MUCH = 20  # windows of speech
_NO_TOKEN = -1


@dataclass(frozen=True, eq=False)
class BuiltInSystem(System):
    """For each language: its Whisper token or -1, its `counts` of windows, and its mean.

    `weights` is [kinds, cues]. `accent` times Whisper's probability of English is added to
    English, because a back end that has heard few accents takes one for the speaker's first
    language, and Whisper does not.
    """

    name: ClassVar[str] = "built-in"

    frontend: WhisperFrontEnd
    tokens: Ints
    counts: Ints
    means: Floats
    back_end: Discriminant
    weights: Floats
    accent: float
    languages: tuple[str, ...] = ()
    variants: tuple[str, ...] = EmbeddingSystem.variants
    world: Path | None = None

    @classmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        raise UsageError("the built-in system is not trained anew: add to it with --extend")

    @property
    def frontends(self) -> tuple[FrontEnd, ...]:
        return (self.frontend,)

    @property
    def pretrained(self) -> tuple[str, ...]:
        return tuple(compress(self.languages, self.tokens != _NO_TOKEN))

    @property
    def kinds(self) -> Ints:
        """The index in `KINDS` of each language."""
        speech = np.digitize(-self.counts, [-_MUCH, -1], right=True)
        return np.asarray(speech + 3 * (self.tokens == _NO_TOKEN))

    def fit(self, clips: Sequence[Clip]) -> Self:
        """This system with these clips' languages added, or refined. The others do not change."""
        found = statistics_of(clips, self.frontend)
        heard = Counter(clip.language for clip in clips if clip.variant is None)
        languages = tuple(sorted({*self.languages, *found.languages}))
        old = [languages.index(language) for language in self.languages]
        new = [languages.index(language) for language in found.languages]

        def widen(values: Any, blank: int = 0) -> Any:
            wide = np.full((len(languages), *values.shape[1:]), blank, values.dtype)
            wide[old] = values
            return wide

        counts, means = widen(self.counts), widen(self.means)
        added = np.array([heard[language] for language in found.languages])
        counts[new] += added
        means[new] += (found.means - means[new]) * (added / counts[new])[:, None]

        world = read_world(self.world or BUILT_IN / self.frontend.encoder)
        metric = world.metric(found.covariance, heard.total(), SHRINKAGE)
        directions = widen(self.back_end.directions)
        directions[new] = metric.discriminant(means[new], self.back_end.centre).directions
        return replace(
            self,
            languages=languages,
            tokens=widen(self.tokens, _NO_TOKEN),
            counts=counts,
            means=means,
            back_end=Discriminant(self.back_end.centre, directions),
        )

    def cues(self, clips: Sequence[Clip]) -> Floats:
        """[clips, languages, cues].

        The last two are the same for every language. They let a language that the back end has
        not heard win when no language that it has heard stands out.
        """
        logits = np.array([clip.evidence[self.frontend]["logits"] for clip in clips], float)
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        known = self.tokens != _NO_TOKEN
        whisper = logits[:, self.tokens]
        back_end = self.back_end.score(embed(clips, self.frontend))
        ranked = -np.sort(-back_end[:, self.counts > 0], axis=1)
        best, runners_up = ranked[:, :1], ranked[:, 2:10].mean(axis=1, keepdims=True)
        cues = (back_end, whisper * known, np.exp(whisper) * known, 1.0, best, runners_up)
        return np.stack(np.broadcast_arrays(*cues), axis=2)

    def score(self, clips: Sequence[Clip]) -> Floats:
        return self.weigh(self.cues(clips))

    def weigh(self, cues: Floats) -> Floats:
        weights = self.weights[self.kinds]
        weights[self.languages.index("en"), CUES.index("Whisper")] += self.accent
        return np.asarray(np.einsum("nlc,lc->nl", cues, weights))

    def familiarity(self, clips: Sequence[Clip]) -> Floats:
        """How far the best language stands above the crowd behind its closest rivals."""
        ranked = -np.sort(-self.score(clips), axis=1)
        return np.asarray(ranked[:, 0] - ranked[:, 3:12].mean(axis=1))

    def save(self) -> tuple[dict[str, Any], Arrays]:
        settings = {
            "encoder": self.frontend.encoder,
            "languages": self.languages,
            "accent": self.accent,
        }
        return settings, {
            "tokens": self.tokens,
            "counts": self.counts,
            "means": self.means.astype(np.float16),
            "centre": self.back_end.centre,
            "directions": self.back_end.directions.astype(np.float16),
            "weights": self.weights,
        }

    @classmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        return cls(
            WhisperFrontEnd(settings["encoder"]),
            arrays["tokens"],
            arrays["counts"],
            arrays["means"].astype(np.float32),
            Discriminant(arrays["centre"], arrays["directions"].astype(np.float32)),
            arrays["weights"],
            float(settings["accent"]),
            tuple(settings["languages"]),
        )
