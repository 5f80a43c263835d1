"""The built-in model's system: Whisper's language token fused with a linear back end.

How far each can be trusted depends on the language. So languages fall into kinds, by whether
Whisper has a token for them and by how much speech the back end has heard, and a referee
weighs the same few cues differently for each kind. `recipes/builtin.py` fits it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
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
from ulimi.systems.referee import Referee
from ulimi.systems.world import BUILT_IN, read_world
from ulimi.units import Arrays, Floats, Ints

KINDS = ("token, much speech", "token, little speech", "token only", "much speech", "little speech")
CUES = (
    "Whisper's probability",
    "its logarithm",
    "the back end's score",
    "its gap to the best",
    "the score of the language's own mean",
    "how widely the language is spoken",
    "whether it is English",
    "the back end's best score",
    "its runners-up",
    "Whisper's best probability",
    "how widely Whisper's choice is spoken",
    "duration",
    "constant",
)
WHISPER, _ENGLISH = CUES.index("Whisper's probability"), CUES.index("whether it is English")
# A back end that has heard few accents takes one for the speaker's first language, and Whisper
# does not. So English gains this much of Whisper's probability for it.
_ACCENT = 4.0
# Whoever adds a language expects to meet it, so its score is lifted: by the first figure, or by as
# much as finds `_FOUND` of its clips. More than the second would take the other languages' clips.
_WANTED = (1.5, 3.0)
_FOUND = 0.8
_OWN_WORTH = 0.1  # added languages compete with old ones, so both need nearly the same covariance
_MUCH = 30  # windows of speech: more than a FLEURS language has, and fewer than a Common Voice one
_NO_TOKEN = -1


@dataclass(frozen=True, eq=False)
class BuiltInSystem(System):
    """For each language: its Whisper token or -1, its `counts` of windows, and its mean.

    `reach` says how widely a language is spoken, from 0 to 1. Its `lift` is added to its score.
    """

    name: ClassVar[str] = "built-in"

    frontend: WhisperFrontEnd
    tokens: Ints
    counts: Ints
    means: Floats
    back_end: Discriminant
    reach: Floats
    lift: Floats
    referee: Referee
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

        lift = widen(self.lift)
        lift[new] = _WANTED[0]

        world = read_world(self.world or BUILT_IN / self.frontend.encoder)
        metric = world.metric(found.covariance, _OWN_WORTH * heard.total(), SHRINKAGE)
        directions = widen(self.back_end.directions)
        directions[new] = metric.discriminant(means[new], self.back_end.centre).directions
        return replace(
            self,
            languages=languages,
            tokens=widen(self.tokens, _NO_TOKEN),
            reach=widen(self.reach),
            lift=lift,
            counts=counts,
            means=means,
            back_end=Discriminant(self.back_end.centre, directions),
        )

    def further_lift(self, scores: Floats, truth: Ints) -> Floats:
        """[languages]: what added languages still need, from their clips' held-out scores."""
        added = np.unique(truth)
        best_old = np.delete(scores, added, axis=1).max(axis=1, initial=scores.min())
        needed = np.zeros(len(self.languages))
        for index in added:
            needed[index] = np.quantile((best_old - scores[:, index])[truth == index], _FOUND)
        return needed.clip(0, _WANTED[1] - _WANTED[0])

    def cues(self, clips: Sequence[Clip]) -> Floats:
        """[clips, languages, cues], each of about unit size.

        Those that are the same for every language let one that the back end has not heard win
        when no language that it has heard stands out.
        """
        logits = np.array([clip.evidence[self.frontend]["logits"] for clip in clips], float)
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        known, heard = self.tokens != _NO_TOKEN, self.counts > 0
        whisper = np.exp(logits[:, self.tokens]) * known
        back_end = self.back_end.score(embed(clips, self.frontend)) / 4
        ranked = -np.sort(-back_end[:, heard], axis=1)
        cues = (
            whisper,
            logits[:, self.tokens] * known / 4,
            back_end,
            (back_end - ranked[:, :1]) * heard,
            np.einsum("ld,ld->l", self.back_end.directions, self.means - self.back_end.centre) / 8,
            self.reach,
            np.array(self.languages) == "en",
            ranked[:, :1],
            ranked[:, 2:10].mean(axis=1, keepdims=True),
            whisper.max(axis=1, keepdims=True),
            (whisper * self.reach).sum(axis=1, keepdims=True),
            np.log(np.clip([[clip.seconds] for clip in clips], 1, 10) / 4),
            1.0,
        )
        return np.stack(np.broadcast_arrays(*cues), axis=2).astype(np.float32)

    def score(self, clips: Sequence[Clip]) -> Floats:
        return self.weigh(self.cues(clips))

    def weigh(self, cues: Floats) -> Floats:
        accent = _ACCENT * cues[:, :, WHISPER] * cues[:, :, _ENGLISH]
        return np.asarray(self.referee(cues, self.kinds) + accent + self.lift)

    def familiarity(self, clips: Sequence[Clip], scores: Floats) -> Floats:
        """How far the best language stands above the crowd behind its closest rivals."""
        ranked = -np.sort(-scores, axis=1)
        return np.asarray(ranked[:, 0] - ranked[:, 3:12].mean(axis=1))

    def save(self) -> tuple[dict[str, Any], Arrays]:
        settings = {
            "encoder": self.frontend.encoder,
            "languages": self.languages,
        }
        return settings, {
            "tokens": self.tokens,
            "counts": self.counts,
            "means": self.means.astype(np.float16),
            "centre": self.back_end.centre,
            "directions": self.back_end.directions.astype(np.float16),
            "reach": self.reach,
            "lift": self.lift,
        } | {f"referee.{name}": values for name, values in vars(self.referee).items()}

    @classmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        return cls(
            WhisperFrontEnd(str(settings["encoder"])),
            arrays["tokens"],
            arrays["counts"],
            arrays["means"].astype(np.float32),
            Discriminant(arrays["centre"], arrays["directions"].astype(np.float32)),
            arrays["reach"],
            arrays["lift"],
            Referee(*(arrays[f"referee.{field.name}"] for field in fields(Referee))),
            tuple(settings["languages"]),
        )
