"""Live audio: chunks of samples go in, and events come out."""

import os
from collections.abc import Iterable

import av
import numpy as np
from numpy.typing import ArrayLike

from ulimi.audio.activity import FRAME, find_speech, normalise
from ulimi.audio.decode import RATES, to_frame
from ulimi.errors import AudioError, UsageError
from ulimi.identifier import Identifier
from ulimi.loading import load_model
from ulimi.timeline.follower import Event, Follower
from ulimi.units import SAMPLE_RATE, Floats

__all__ = ["Event", "Stream"]

_HOP = 8 * FRAME  # 0.256 s
_RECENT = 12 * _HOP  # what speech activity is judged on


class Stream:
    """Follows the language of one channel. However long it runs, it holds at most 13 s of audio.

    The events depend on the audio alone, and not on how it was cut into chunks. Use a stream
    from one thread at a time; several streams may share an Identifier.
    """

    def __init__(
        self,
        model: Identifier | str | os.PathLike[str] = "base",
        sample_rate: int = SAMPLE_RATE,
        languages: str | Iterable[str] | None = None,
    ) -> None:
        if sample_rate not in RATES:
            raise UsageError(f"the sample rate is a whole number from {RATES[0]} to {RATES[-1]}")
        identifier = model if isinstance(model, Identifier) else Identifier.of(load_model(model))
        for frontend in identifier.model.frontends:
            frontend.prepare()
        self._follower = Follower(
            identifier if languages is None else identifier.choosing(languages)
        )
        self._rate = int(sample_rate)
        self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE)
        self._waiting: Floats = np.zeros(0, np.float32)
        self._recent: Floats = np.zeros(0, np.float32)
        self._heard = 0  # samples
        self._speaking = self._closed = False

    def feed(self, samples: ArrayLike) -> list[Event]:
        """Take any number of mono samples, as floats or as integers of any width."""
        if self._closed:
            raise UsageError("the stream is closed")
        chunk = np.asarray(samples)
        if chunk.dtype.kind not in "iuf" or chunk.size not in (0, *chunk.shape):
            raise UsageError("a stream takes an array of numbers with one channel")
        # Level and offset are normalised later, so integers need no scaling.
        chunk = chunk.ravel().astype(np.float32)
        if not np.isfinite(chunk).all():
            raise AudioError("the stream's samples are not all finite numbers")
        events = []
        for start in range(0, len(chunk), self._rate):
            events += self._take(to_frame(chunk[start : start + self._rate], self._rate))
        return events

    def close(self) -> list[Event]:
        """The last events. Speech that has had no decision gets the best guess."""
        if self._closed:
            return []
        self._closed = True
        events = self._take(None)
        if len(self._waiting) >= FRAME:
            events += self._step(self._waiting)
        return events + self._follower.finish(self._heard / SAMPLE_RATE)

    def _take(self, frame: av.AudioFrame | None) -> list[Event]:
        blocks = (block.to_ndarray()[0] for block in self._resampler.resample(frame) if block)
        self._waiting = np.concatenate([self._waiting, *blocks])
        events = []
        while len(self._waiting) >= _HOP:
            hop, self._waiting = self._waiting[:_HOP].copy(), self._waiting[_HOP:]
            events += self._step(hop)
        return events

    def _step(self, hop: Floats) -> list[Event]:
        self._heard += len(hop)
        self._recent = np.concatenate([self._recent, hop])[-_RECENT:]
        now, was_speaking = self._heard / SAMPLE_RATE, self._speaking
        # The last frames alone, since those in the margin after speech are already a pause.
        self._speaking = bool(find_speech(normalise(self._recent))[-2:].any())
        if not self._speaking:
            return self._follower.pause(now) if was_speaking else []
        # Speech is noticed a little after it begins.
        speech = hop if was_speaking else self._recent[-len(hop) - _HOP :].copy()
        return self._follower.hear((self._heard - len(speech)) / SAMPLE_RATE, speech, now)
