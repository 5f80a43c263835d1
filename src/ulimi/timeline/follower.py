"""Deciding on a language, and on each switch, from speech that arrives a little at a time."""

from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ulimi.identifier import Identifier
from ulimi.parallel import count_cores
from ulimi.scoring.fusion import log_softmax
from ulimi.timeline.hearing import handicap, score
from ulimi.units import SAMPLE_RATE, Floats, Seconds

_MOST_THREADS = 2  # a window is small, and a machine may follow many streams

# The first decision.
_EARLIEST: Seconds = 1.2
_RETRY: Seconds = 0.25
# The probability that is asked for falls as the wait grows.
_WAITS, _SURE = (2.0, 7.9, 8.0), (0.95, 0.5, 0.0)
_ANSWER: Seconds = 1.0  # after so much silence, whoever spoke is waiting for an answer
_HURRY = 3  # and each second of it counts as so many

# Switches.
_WINDOW: Seconds = 3.1
_STRIDE: Seconds = 1.5
_SHORTEST: Seconds = 0.7
_TRUSTED: Seconds = 2.5
_FLOOR = 1e-4
_MEMORY = 0.9  # of the running mean of leads
_THRESHOLD = 3.0
_AGAIN = np.log(0.3)  # the least prior of a language that has been spoken before
_SUREST = 0.999


@dataclass(frozen=True)
class Event:
    """At `time` it became clear that `language` has been spoken since about `start`.

    Both are seconds of audio since the stream began.
    """

    event: Literal["decision", "switch"]
    time: float
    start: float
    language: str
    probability: float

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"time": round(self.time, 3), "start": round(self.start, 3)}


class Follower:
    """Until the first decision it scores all the speech so far, and then the latest window.

    A switch is found by Page's cumulative sum. For each rival of the current language,

        S ← max(0, S + (new seconds / 2.5) · (ℓ(rival) − ℓ(current) − handicap)),

    and the rival takes over when S and its log prior pass a threshold. The handicap keeps a
    neighbouring language from adding up small gains for ever.
    """

    def __init__(self, identifier: Identifier) -> None:
        self._identifier = identifier
        self._threads = min(count_cores(identifier.jobs), _MOST_THREADS)
        self._log_prior = log_softmax(identifier.choice.log_prior)
        self._speech: deque[tuple[Seconds, Floats]] = deque()
        self._unscored: Seconds = 0.0
        self._current: int | None = None
        self._lead: float | None = None
        self._chances: Floats = np.zeros(0)
        self._sums, self._starts = np.zeros((2, len(self._log_prior)))

    def hear(self, start: Seconds, samples: Floats, now: Seconds) -> list[Event]:
        self._speech.append((start, samples))
        self._unscored += len(samples) / SAMPLE_RATE
        if self._current is None:
            # Each try hears it all again, so tries grow rarer.
            due = self._held >= _EARLIEST and self._unscored >= max(_RETRY, self._held / 6)
            return self._decide(now, self._held) if due else []
        while self._held > _WINDOW:
            self._speech.popleft()
        return self._watch(now) if self._unscored >= _STRIDE else []

    def pause(self, now: Seconds) -> list[Event]:
        """A turn may end here, so the next window does not reach back across it."""
        if self._current is None:
            return self._decide(now, self._held) if self._held >= _EARLIEST else []
        if self._held < _SHORTEST:
            return []
        events = self._watch(now) if self._unscored else []
        self._speech.clear()
        return events

    def wait(self, now: Seconds) -> list[Event]:
        """Silence after undecided speech counts as waiting, though it never forces a guess."""
        if self._current is not None or not self._speech:
            return []
        start, samples = self._speech[-1]
        if (silence := now - start - len(samples) / SAMPLE_RATE) < _ANSWER:
            return []
        return self._decide(now, min(self._held + _HURRY * silence, _WAITS[1]))

    def finish(self, now: Seconds) -> list[Event]:
        """If there was speech and no decision, the best guess is made now."""
        if self._current is None and self._speech:
            return self._decide(now, np.inf)
        return self.pause(now)

    @property
    def _held(self) -> Seconds:
        return sum(len(samples) for _, samples in self._speech) / SAMPLE_RATE

    def _score(self) -> Floats:
        self._unscored = 0.0
        window = np.concatenate([samples for _, samples in self._speech])
        scores, lead = score(self._identifier, window, self._threads)
        self._lead = lead if self._lead is None else lead + _MEMORY * (self._lead - lead)
        return scores

    def _decide(self, now: Seconds, waited: Seconds) -> list[Event]:
        if self._unscored:
            self._chances = np.exp(log_softmax(self._score() + self._log_prior))
        best = int(self._chances.argmax())
        if self._chances[best] < np.interp(waited, _WAITS, _SURE):
            return []
        start = self._speech[0][0]
        self._speech.clear()
        return [self._announce(best, now, start, self._chances[best])]

    def _watch(self, now: Seconds) -> list[Event]:
        assert self._current is not None
        weight = self._unscored / _TRUSTED
        scores = np.log(np.exp(self._score()) + _FLOOR)
        self._starts[self._sums == 0] = self._speech[0][0]
        gains = scores - scores[self._current] - handicap(self._lead or 0.0) / 2
        self._sums = np.maximum(0, self._sums + weight * gains)
        odds = self._sums + self._log_prior
        odds[self._current] = 0
        best = int(odds.argmax())
        if odds[best] < _THRESHOLD:
            return []
        return [self._announce(best, now, self._starts[best], np.exp(log_softmax(odds)[best]))]

    def _announce(self, index: int, now: Seconds, start: Seconds, chance: float) -> Event:
        first, self._current = self._current is None, index
        self._sums[:] = 0
        self._log_prior[index] = max(self._log_prior[index], _AGAIN)
        language, chance = self._identifier.languages[index], min(_SUREST, float(chance))
        return Event("decision" if first else "switch", now, float(start), language, chance)
