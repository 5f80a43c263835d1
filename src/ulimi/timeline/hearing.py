"""Scoring windows that were cut elsewhere, with any model."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ulimi.audio.activity import normalise
from ulimi.audio.excerpt import Excerpt, Waveform
from ulimi.audio.speech import Speech
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.recording import Listening, Recording
from ulimi.identifier import Identifier
from ulimi.parallel import ordered_map
from ulimi.scoring.fusion import log_softmax
from ulimi.units import SAMPLE_RATE, Floats


class _Window(Recording):
    """A recording that is one window of speech, as it stands."""

    def __init__(self, samples: Floats, listening: Listening) -> None:
        super().__init__(Excerpt(Waveform(samples[None], SAMPLE_RATE)), listening)
        self._samples = samples

    def _listen(self) -> Speech:
        return Speech([normalise(self._samples)], len(self._samples) / SAMPLE_RATE)


def score(identifier: Identifier, windows: Sequence[Floats], cores: int = 1) -> Floats:
    """[windows, candidates]: log likelihoods, whose exponentials sum to 1 in each window."""
    model = identifier.model
    work = partial(_hear, frontends=model.frontends, device=identifier.device)
    processes = any(frontend.holds_gil for frontend in model.frontends)
    clips = list(ordered_map(work, windows, cores, processes))
    return log_softmax(np.asarray(model.log_likelihoods(clips)[:, identifier.choice.columns]))


def _hear(samples: Floats, frontends: Sequence[FrontEnd], device: str) -> Clip:
    (clip,) = _Window(samples, Listening(device=device)).clips(frontends)
    return clip
