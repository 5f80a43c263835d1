"""Mel-frequency cepstral coefficients with their differentials (the paper's section 3)."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ulimi.units import SAMPLE_RATE, Floats

HOP = 160
"""Samples from one frame to the next: 10 ms."""

_WIDTH = 400
_FFT = 512
_FILTERS = 23
_CEPSTRA = 13
_EMPHASIS = 0.97


def mfcc(samples: Floats, highest: float = SAMPLE_RATE / 2) -> Floats:
    """[frames, 39]: cepstra less their mean, and their first and second differentials.

    Frame t is centred on the t-th 10 ms of the samples. The filters end at `highest` hertz.
    """
    from scipy.fft import dct

    count = -(-len(samples) // HOP)
    margin = (_WIDTH - HOP) // 2
    padded = np.pad(samples, (margin + 1, margin + count * HOP - len(samples)), "symmetric")
    emphasised = padded[1:] - _EMPHASIS * padded[:-1]
    frames = sliding_window_view(emphasised, _WIDTH)[::HOP] * np.hamming(_WIDTH)
    energies = np.abs(np.fft.rfft(frames, _FFT)) ** 2 @ _filters(highest)
    # A floor 80 dB below the peak keeps digital silence from dragging the mean down.
    floored = np.maximum(energies, 1e-8 * energies.max() + 1e-30)
    cepstra = dct(np.log(floored), norm="ortho")[:, :_CEPSTRA]
    cepstra -= cepstra.mean(axis=0)
    slopes = differentials(cepstra)
    return np.hstack([cepstra, slopes, differentials(slopes)], dtype=np.float32)


def differentials(frames: Floats) -> Floats:
    """d_t = Σ_k k · (c_{t+k} − c_{t−k}) / (2 Σ_k k²) for k = 1, 2, with the edges repeated."""
    padded = np.pad(frames, ((2, 2), (0, 0)), "edge")
    return np.asarray((padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10)


@cache
def _filters(highest: float) -> Floats:
    """[bins, filters] triangles, evenly spaced on the scale log(1 + hertz / 700)."""
    bins = np.log1p(np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE) / 700)
    low, high = np.log1p([20 / 700, highest / 700])
    centres, step = np.linspace(low, high, _FILTERS + 2, retstep=True)
    return np.asarray(np.maximum(0, 1 - np.abs(bins[:, None] - centres[1:-1]) / step))
