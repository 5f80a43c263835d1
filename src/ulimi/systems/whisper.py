"""Whisper's own language token as a system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ulimi.corpus.utterance import Utterance
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.whisper.encoder import token_languages
from ulimi.frontends.whisper.frontend import WhisperFrontEnd, choose_encoder
from ulimi.languages import resolve
from ulimi.systems.base import System
from ulimi.systems.options import apply_options
from ulimi.units import Arrays, Floats


@dataclass(frozen=True)
class Settings:
    encoder: str = "base"


@dataclass(frozen=True, eq=False)
class WhisperSystem(System):
    """`tokens` is the logit of each language. Fitting only picks them: nothing is learnt."""

    name: ClassVar[str] = "whisper"

    frontend: WhisperFrontEnd
    languages: tuple[str, ...] = ()
    tokens: tuple[int, ...] = ()

    @classmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        return cls(
            choose_encoder(apply_options(cls.name, {"default": Settings()}, options).encoder)
        )

    @property
    def frontends(self) -> tuple[FrontEnd, ...]:
        return (self.frontend,)

    @property
    def pretrained(self) -> tuple[str, ...]:
        return self.languages

    def among(self, languages: Sequence[str] | None = None) -> Self:
        """The system for these languages, or for all that Whisper has."""
        known = token_languages(self.frontend.encoder)
        labels = tuple(sorted(languages or known))
        tokens = tuple(known.index(resolve(label, known, "Whisper")) for label in labels)
        return replace(self, languages=labels, tokens=tokens)

    def check(self, utterances: Sequence[Utterance]) -> None:
        self.among(list({utterance.language for utterance in utterances}))

    def fit(self, clips: Sequence[Clip]) -> Self:
        return self.among(list({clip.language for clip in clips}))

    def score(self, clips: Sequence[Clip]) -> Floats:
        logits = np.array([clip.evidence[self.frontend]["logits"] for clip in clips], float)
        return logits[:, self.tokens]

    def save(self) -> tuple[dict[str, Any], Arrays]:
        settings = {"encoder": self.frontend.encoder, "languages": self.languages}
        return settings, {"tokens": np.array(self.tokens)}

    @classmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        frontend = WhisperFrontEnd(str(settings["encoder"]))
        return cls(frontend, tuple(settings["languages"]), tuple(arrays["tokens"].tolist()))
