"""Rhythm and melody as marks on a lattice's tokens, which n-grams of phones alone do not see."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ulimi.frontends.base import FrontEnd
from ulimi.lattice.graph import NULL, Lattice
from ulimi.lattice.tokens import is_filler
from ulimi.units import SAMPLE_RATE, Arrays, Floats, Ints

if TYPE_CHECKING:
    from ulimi.frontends.recording import Recording

_FRAME_RATE = 100
_RATE = 4000  # Hz: enough for the first few harmonics, which is where the pitch is
_WINDOW = np.hanning(160)
_LAGS = np.arange(36, 260)  # periods at the full sample rate, from 444 Hz down to 62 Hz

_LONG = 0.075  # seconds
_PITCH_STEP = 0.7  # semitones
_LOUDNESS_STEP = 3.0  # dB

_MANNERS = {
    phone: manner
    for manner, phones in {
        "vowel": "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW",
        "nasal": "M N NG",
        "glide": "L R W Y",
        "stop": "B D G K P T",
        "fricative": "CH DH F HH JH S SH TH V Z ZH",
    }.items()
    for phone in phones.split()
}


@dataclass(frozen=True)
class Contours(FrontEnd):
    """`pitch` in semitones and `loudness` in dB, every 10 ms, each about its own median."""

    def hear(self, recording: "Recording") -> list[Arrays]:
        return [contours(window) for window in recording.windows]


def contours(samples: Floats) -> Arrays:
    """Pitch by normalised autocorrelation, drawn straight across unvoiced frames."""
    from scipy import ndimage, signal

    band = signal.butter(4, [60, 1000], "band", fs=SAMPLE_RATE, output="sos")
    low = signal.sosfilt(band, samples)[:: SAMPLE_RATE // _RATE]
    frames = sliding_window_view(np.pad(low, (30, 200)), len(_WINDOW))[:: _RATE // _FRAME_RATE]
    correlation, taper = _autocorrelation(frames * _WINDOW), _autocorrelation(_WINDOW)
    energy = correlation[:, 0] + 1e-12
    # Every multiple of a period is a period too, so longer ones pay a little.
    strength = correlation[:, _LAGS] / energy[:, None] / (taper[_LAGS] / taper[0])
    strength -= 0.03 * np.log2(_LAGS / _LAGS[0])
    pitch = -12 * np.log2(_LAGS[strength.argmax(axis=1)])

    voiced = np.flatnonzero(
        (strength.max(axis=1) > 0.6) & (energy > np.quantile(energy, 0.9) / 100)
    )
    if len(voiced):
        # What lies most of an octave from the speaker's usual pitch is a halving or a doubling.
        voiced = voiced[abs(pitch[voiced] - np.quantile(pitch[voiced], 0.5, method="lower")) < 9]
        pitch = np.interp(np.arange(len(pitch)), voiced, ndimage.median_filter(pitch[voiced], 5))
    else:
        pitch = np.zeros(len(pitch))
    found = {"pitch": pitch, "loudness": 10 * np.log10(energy)}
    return {name: (line - np.median(line)).astype(np.float32) for name, line in found.items()}


def _autocorrelation(frames: Floats) -> Floats:
    """Interpolated to lags at the full sample rate."""
    return np.fft.irfft(abs(np.fft.rfft(frames, 512)) ** 2, 512 * SAMPLE_RATE // _RATE)


def _marked(lattice: Lattice, kinds: Ints, signs: str) -> Lattice:
    """Each arc's word followed by the sign of its kind."""
    words = tuple(w if is_filler(w) else w + sign for w in lattice.words for sign in signs)
    label = np.where(lattice.label == NULL, NULL, lattice.label * len(signs) + kinds)
    return replace(lattice, label=label.astype(np.int32), words=words)


def _manner(lattice: Lattice, _: Arrays) -> Lattice:
    return replace(lattice, words=tuple(_MANNERS.get(word, word) for word in lattice.words))


def _length(lattice: Lattice, _: Arrays) -> Lattice:
    seconds = lattice.times[lattice.target] - lattice.times[lattice.source]
    return _marked(lattice, (seconds > _LONG).astype(int), ".:")


def _movement(name: str, step: float, signs: str) -> Callable[[Lattice, Arrays], Lattice]:
    def mark(lattice: Lattice, contours: Arrays) -> Lattice:
        line = contours[name]
        at_node = line[np.rint(lattice.times * _FRAME_RATE).astype(int).clip(0, len(line) - 1)]
        change = at_node[lattice.target] - at_node[lattice.source]
        return _marked(lattice, np.searchsorted([-step, step], change), signs)

    return mark


MARKS = {
    "manner": _manner,
    "length": _length,
    "pitch": _movement("pitch", _PITCH_STEP, "\\-/"),
    "loudness": _movement("loudness", _LOUDNESS_STEP, ">=<"),
}
"""Each takes a lattice with times, and its window's contours. They are applied in this order."""
