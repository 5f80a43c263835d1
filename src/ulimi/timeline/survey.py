"""A cheap first look at audio: where there is speech, and where a turn may end.

Everything here has one value for each frame of 32 ms.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ulimi.audio.activity import FRAME, find_speech, normalise
from ulimi.frontends.whisper.spectrum import mel_filters
from ulimi.units import Bools, Floats, Ints

CONTEXT = 48
"""The frames on each side that a break depends on: 1.5 s."""

_DEPTH = 30.0  # decibels below the speech on both sides that count as silence
_PAUSE = np.hanning(13)[1:-1] / np.hanning(13).sum()
_SHARPNESS = 4  # a stop consonant fills part of that window with silence, and a pause all of it
_PAUSE_WEIGHT, _VOICE_WEIGHT = 0.6, 10.0  # a pause then adds about as much as a new voice does
_BANDS = 40
_TAPER = np.hanning(400)


def runs(mask: Bools) -> Ints:
    """[runs, 2]: where each run of true values starts and ends."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def speech_in(samples: Floats) -> Bools:
    """Whether each frame is in or near speech.

    `find_speech` sets its level, and tells speech from music, once for all that it is given. So
    each part is looked at again alone: a gap may hide a far quieter voice, and a run may be music.
    """

    def alone(start: int, end: int) -> Bools:
        return find_speech(normalise(samples[start * FRAME : end * FRAME]))

    speech = find_speech(normalise(samples))
    if speech.any():
        for start, end in runs(~speech):
            if end - start >= CONTEXT:
                speech[start:end] = alone(start, end)
        for start, end in runs(speech):
            if end - start < len(speech):
                speech[start:end] = alone(start, end).any()
    return speech


def breaks(samples: Floats, speech: Bools) -> Floats:
    """How much each frame sounds like the end of a turn: about 0.7 within one, 1.4 between two."""
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    bands = np.abs(np.fft.rfft(frames[:, : len(_TAPER)] * _TAPER)) ** 2 @ mel_filters(_BANDS)
    bands += 1e-9 * bands.max() + 1e-30
    silence = np.maximum(_quiet(10 * np.log10(bands[:, 1:].sum(axis=1))), ~speech) ** 2
    pause = np.convolve(np.pad(silence, len(_PAUSE) // 2, "edge"), _PAUSE, "valid")
    change = _change(np.log(bands), 1 - silence)
    return np.asarray(_PAUSE_WEIGHT * pause**_SHARPNESS + _VOICE_WEIGHT * change)


def _quiet(level: Floats) -> Floats:
    """From 0 to 1: how far each frame lies below the speech on its quieter side."""
    peaks = sliding_window_view(np.pad(level, CONTEXT, "edge"), CONTEXT + 1).max(axis=1)
    return np.asarray((np.minimum(peaks[:-CONTEXT], peaks[CONTEXT:]) - level) / _DEPTH).clip(0, 1)


def _change(bands: Floats, weights: Floats) -> Floats:
    """The log likelihood ratio of a Gaussian for each side's cepstra over one for both.

        n·log|Σ| − n₁·log|Σ₁| − n₂·log|Σ₂|

    This is the usual test for a change of speaker, here with diagonal covariances, and divided
    by the number of values.
    """
    order = np.arange(_BANDS)
    cepstra = bands @ np.cos(np.pi * np.outer(order + 0.5, order) / _BANDS) / _BANDS
    moments = np.stack([np.ones_like(cepstra), cepstra, cepstra**2], axis=1)
    moments *= weights[:, None, None]
    totals = np.pad(moments, ((CONTEXT + 1, CONTEXT), (0, 0), (0, 0))).cumsum(axis=0)
    sums = totals[CONTEXT:-1] - totals[: -CONTEXT - 1]
    before, after = sums[:-CONTEXT], sums[CONTEXT:]

    def cost(side: Floats) -> Floats:
        count, first, second = side.transpose(1, 0, 2)
        count = count + 1e-3
        variance = np.maximum(second / count - (first / count) ** 2, 0) + 1e-3
        return np.asarray((count * np.log(variance)).sum(axis=1))

    return np.asarray(cost(before + after) - cost(before) - cost(after)) / (2 * CONTEXT * _BANDS)
