"""Following the language of live audio."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

import av
import numpy as np
from numpy.typing import ArrayLike

from ulimi.audio.activity import FRAME, find_speech, normalise
from ulimi.audio.decode import RATES, to_frame
from ulimi.errors import AudioError, UsageError
from ulimi.identifier import Identifier
from ulimi.loading import load_model
from ulimi.scoring.switching import step
from ulimi.timeline.hearing import score
from ulimi.units import SAMPLE_RATE, Floats

_HOP = 48 * FRAME


@dataclass(frozen=True)
class Event:
    """At `time` it became sure that `language` has been spoken since `start`, both in seconds."""

    event: Literal["decision", "switch"]
    time: float
    start: float
    language: str
    probability: float

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Stream:
    """Feed it mono chunks of any length, and it answers with events. Its memory is bounded."""

    def __init__(
        self,
        model: Identifier | str | os.PathLike[str] = "base",
        sample_rate: int = SAMPLE_RATE,
        languages: str | Iterable[str] | None = None,
    ) -> None:
        if sample_rate not in RATES:
            raise UsageError(f"the sample rate is between {RATES[0]} and {RATES[-1]} Hz")
        identifier = model if isinstance(model, Identifier) else Identifier.of(load_model(model))
        self._identifier = identifier if languages is None else identifier.choosing(languages)
        self._rate = sample_rate
        self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE)
        self._waiting: Floats = np.zeros(0, np.float32)
        self._belief = self._prior = np.exp(self._identifier.choice.log_prior)
        self._time = 0.0
        self._language: int | None = None

    def feed(self, samples: ArrayLike) -> list[Event]:
        chunk = np.asarray(samples, np.float32)
        if not np.isfinite(chunk).all():
            raise AudioError("the stream's samples are not all finite numbers")
        frames = self._resampler.resample(to_frame(chunk, self._rate)) if len(chunk) else []
        self._waiting = np.concatenate([self._waiting, *(f.to_ndarray()[0] for f in frames)])
        events = []
        while len(self._waiting) >= _HOP:
            events += self._hear(self._waiting[:_HOP], 0.9)
            self._waiting = self._waiting[_HOP:]
        return events

    def close(self) -> list[Event]:
        rest, self._waiting = self._waiting, self._waiting[:0]
        return self._hear(rest, 0.9 if self._language is not None else 0) if len(rest) else []

    def _hear(self, samples: Floats, sure: float) -> list[Event]:
        start, self._time = self._time, self._time + len(samples) / SAMPLE_RATE
        if not find_speech(normalise(samples)).any():
            return []
        belief = step(self._belief, 0.02, self._prior) * np.exp(
            score(self._identifier, [samples])[0]
        )
        self._belief = belief / belief.sum()
        best = int(belief.argmax())
        if best == self._language or self._belief[best] < sure:
            return []
        first, self._language = self._language is None, best
        language, chance = self._identifier.languages[best], float(self._belief[best])
        return [Event("decision" if first else "switch", self._time, start, language, chance)]
