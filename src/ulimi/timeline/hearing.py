"""Scoring a window of speech that was cut elsewhere, with any model."""

from typing import NamedTuple

import numpy as np

from ulimi.audio.activity import normalise
from ulimi.audio.excerpt import Excerpt, Waveform
from ulimi.audio.speech import Speech
from ulimi.frontends.recording import Listening, Recording
from ulimi.identifier import Identifier
from ulimi.scoring.fusion import log_softmax
from ulimi.units import SAMPLE_RATE, Floats

_SHORTEST = SAMPLE_RATE * 2 // 5  # no front end meets less than this when it identifies
_HANDICAP = 2.2


class Scores(NamedTuple):
    """The candidates' log likelihoods, whose exponentials sum to 1.

    `lead` is how far the best of all the model's languages is ahead of the others' mean.
    """

    candidates: Floats
    lead: float


class _Window(Recording):
    """A recording that is one window of speech, as it stands."""

    def __init__(self, samples: Floats, listening: Listening) -> None:
        super().__init__(Excerpt(Waveform(samples[None], SAMPLE_RATE)), listening)
        self._samples = np.pad(normalise(samples), (0, max(0, _SHORTEST - len(samples))))

    def _listen(self) -> Speech:
        return Speech([self._samples], len(self._samples) / SAMPLE_RATE)


def score(identifier: Identifier, samples: Floats, threads: int = 1) -> Scores:
    model = identifier.model
    clips = _Window(samples, Listening(threads=threads, device=identifier.device)).clips(
        model.frontends
    )
    (scores,) = model.log_likelihoods(clips)
    lead = float((scores.max() - scores).sum()) / (len(scores) - 1)
    return Scores(log_softmax(scores[identifier.choice.columns]).astype(np.float32), lead)


def handicap(lead: float) -> float:
    """The log likelihood that a new language gives up on each window, to show a clear lead.

    A weak model's leads are never large, so it is asked for less.
    """
    return min(_HANDICAP, lead / 2.7)
