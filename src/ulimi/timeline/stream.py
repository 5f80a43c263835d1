"""Live audio: chunks of samples go in, and events come out."""

import os
from collections.abc import Iterable

import av
import numpy as np
from numpy.typing import ArrayLike

from ulimi.audio.activity import FRAME, find_speech, normalise
from ulimi.audio.decode import MAX_CHANNELS, RATES, to_frame
from ulimi.errors import AudioError, UsageError
from ulimi.identifier import Identifier
from ulimi.loading import load_model
from ulimi.timeline.follower import Event, Follower
from ulimi.units import SAMPLE_RATE, Floats

__all__ = ["Event", "Stream"]

_HOP = 8 * FRAME  # 0.256 s
_RECENT = 12 * _HOP  # what speech activity is judged on


class Stream:
    """Follows the language of live audio. However long it runs, it holds at most 13 s of it.

    Of several channels, the one that is speaking is heard until it stops.
    The events depend on the audio alone, and not on how it was cut into chunks. Use a stream
    from one thread at a time; several streams may share an Identifier.
    """

    def __init__(
        self,
        model: Identifier | str | os.PathLike[str] = "base",
        sample_rate: int = SAMPLE_RATE,
        languages: str | Iterable[str] | None = None,
        channels: int = 1,
    ) -> None:
        if sample_rate not in RATES:
            raise UsageError(f"the sample rate is a whole number from {RATES[0]} to {RATES[-1]}")
        if channels not in range(1, MAX_CHANNELS + 1):
            raise UsageError(f"a stream has from 1 to {MAX_CHANNELS} channels")
        identifier = model if isinstance(model, Identifier) else Identifier.of(load_model(model))
        identifier.model.prepare()
        self._follower = Follower(
            identifier if languages is None else identifier.choosing(languages)
        )
        self._rate = int(sample_rate)
        self._resamplers = [av.AudioResampler("flt", rate=SAMPLE_RATE) for _ in range(channels)]
        self._waiting: Floats = np.zeros((channels, 0), np.float32)
        self._recent: Floats = np.zeros((channels, 0), np.float32)
        self._channel = 0  # the last to speak
        self._heard = 0  # samples
        self._speaking = self._closed = False

    def feed(self, samples: ArrayLike) -> list[Event]:
        """Take any number of samples, floats or integers. Several channels are [time, channels]."""
        if self._closed:
            raise UsageError("the stream is closed")
        chunk, channels = np.asarray(samples), len(self._resamplers)
        fits = chunk.size in (0, *chunk.shape) if channels == 1 else chunk.shape[1:] == (channels,)
        if chunk.dtype.kind not in "iuf" or not fits:
            raise UsageError(f"this stream takes an array of numbers of shape [time, {channels}]")
        # Level and offset are normalised later, so integers need no scaling.
        chunk = chunk.reshape(-1, channels).astype(np.float32)
        if not np.isfinite(chunk).all():
            raise AudioError("the stream's samples are not all finite numbers")
        events = []
        for start in range(0, len(chunk), self._rate):
            events += self._take(chunk[start : start + self._rate].T)
        return events

    def close(self) -> list[Event]:
        """The last events. Speech that has had no decision gets the best guess."""
        if self._closed:
            return []
        self._closed = True
        events = self._take(None)
        if self._waiting.shape[1] >= FRAME:
            events += self._step(self._waiting)
        return events + self._follower.finish(self._heard / SAMPLE_RATE)

    def _take(self, block: Floats | None) -> list[Event]:
        rows = []
        for channel, resampler in enumerate(self._resamplers):
            frame = None if block is None else to_frame(block[channel], self._rate)
            parts = (part.to_ndarray()[0] for part in resampler.resample(frame) if part)
            rows.append(np.concatenate([self._waiting[channel], *parts]))
        self._waiting, events = np.stack(rows), []
        while self._waiting.shape[1] >= _HOP:
            hop, self._waiting = np.split(self._waiting, [_HOP], axis=1)
            events += self._step(hop)
        return events

    def _step(self, hop: Floats) -> list[Event]:
        self._heard += (length := hop.shape[1])
        self._recent = np.concatenate([self._recent, hop], axis=1)[:, -_RECENT:]
        now, was_speaking = self._heard / SAMPLE_RATE, self._speaking
        events: list[Event] = []
        self._speaking = self._speaks(self._channel)
        if was_speaking and not self._speaking:
            events, was_speaking = self._follower.pause(now), False
        if not self._speaking:
            others = (other for other in range(len(hop)) if other != self._channel)
            if (other := next(filter(self._speaks, others), None)) is None:
                return events + self._follower.wait(now)
            self._channel, self._speaking = other, True
        # Speech is noticed a little after it begins.
        speech = self._recent[self._channel, -length - _HOP * (not was_speaking) :].copy()
        return events + self._follower.hear((self._heard - len(speech)) / SAMPLE_RATE, speech, now)

    def _speaks(self, channel: int) -> bool:
        # The last frames alone, since those in the margin after speech are already a pause.
        return bool(find_speech(normalise(self._recent[channel]))[-2:].any())
