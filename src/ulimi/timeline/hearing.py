"""Scoring a window of speech that was cut elsewhere, with any model."""

import numpy as np

from ulimi.audio.activity import normalise
from ulimi.audio.excerpt import Excerpt, Waveform
from ulimi.audio.speech import Speech
from ulimi.frontends.recording import Listening, Recording
from ulimi.identifier import Identifier
from ulimi.scoring.fusion import log_softmax
from ulimi.units import SAMPLE_RATE, Floats

_SHORTEST = SAMPLE_RATE * 2 // 5  # no front end meets less than this when it identifies


class _Window(Recording):
    """A recording that is one window of speech, as it stands."""

    def __init__(self, samples: Floats, listening: Listening) -> None:
        super().__init__(Excerpt(Waveform(samples[None], SAMPLE_RATE)), listening)
        self._samples = np.pad(normalise(samples), (0, max(0, _SHORTEST - len(samples))))

    def _listen(self) -> Speech:
        return Speech([self._samples], len(self._samples) / SAMPLE_RATE)


def score(identifier: Identifier, samples: Floats) -> Floats:
    """The candidates' log likelihoods, whose exponentials sum to 1."""
    model = identifier.model
    clips = _Window(samples, Listening(device=identifier.device)).clips(model.frontends)
    return log_softmax(model.log_likelihoods(clips)[0, identifier.choice.columns])
