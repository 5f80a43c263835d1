"""Speech activity, from Silero's voice activity model (silero-vad 6.3, MIT licence)."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ulimi.runtime import start_session
from ulimi.units import Bools, Floats

FRAME = 512
"""Samples in one frame of activity: 32 ms."""

_CONTEXT = 64  # the model also sees this much of the frame before
_LEVEL = 0.1
_SILENT = 1e-7
_ACTIVE = 0.4
_MARGIN = 6  # frames kept on each side of speech, which also bridges short pauses


def normalise(samples: Floats) -> Floats:
    """The samples at a standard level, set by their loud frames, so that gain does not matter."""
    samples = samples - samples.mean()
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    levels = np.sort(np.sqrt(np.square(frames).mean(axis=1)))
    # A high quantile ignores clicks; the peak takes over when nearly everything is silence.
    level = max(levels[int(0.95 * (len(levels) - 1))], levels[-1] / 8, _SILENT)
    return np.asarray(samples * (_LEVEL / level), np.float32)


def find_speech(samples: Floats) -> Bools:
    """For each frame of a few seconds of normalised samples, whether it is in or near speech."""
    if not samples.any():
        return np.zeros(-(-len(samples) // FRAME), bool)
    chances = _chances(samples)
    active = chances > _ACTIVE
    if not _is_speech(samples, chances):
        return np.zeros_like(active)
    return np.convolve(active, np.ones(2 * _MARGIN + 1))[_MARGIN:-_MARGIN] > 0


def _is_speech(samples: Floats, chances: Floats) -> bool:
    """Tell speech from music that the model half takes for it.

    Speech, even in noise, holds the model near certainty for a syllable or more. Music only
    flickers, and seldom in the same way once it is shifted by half a frame and made quieter.
    """
    peak = _peak(chances)
    if not 0.75 < peak < 0.99:
        return peak >= 0.99
    again = _chances(0.4 * np.roll(samples, -FRAME // 2))
    both = (chances + again) / 2
    active = both > 0.5
    lasting = active.sum() >= max(30, len(active) / 5)
    return _peak(both) >= (0.85 if lasting else 0.93)


def _peak(chances: Floats) -> float:
    """The highest mean over 160 ms."""
    return float(np.convolve(chances, np.full(5, 0.2)).max())


def _chances(samples: Floats) -> Floats:
    padded = np.pad(samples.clip(-1, 1), (_CONTEXT, -len(samples) % FRAME))
    frames = np.ascontiguousarray(sliding_window_view(padded, _CONTEXT + FRAME)[::FRAME], "f4")
    state = np.zeros((1, 1, 128), np.float32)
    (chances,) = _model().run(["speech_probs"], {"input": frames, "h": state, "c": state})
    return np.ravel(chances)


@cache
def _model() -> Any:
    return start_session(Path(__file__).with_name("silero_vad.onnx"))
