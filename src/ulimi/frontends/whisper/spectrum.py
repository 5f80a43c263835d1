"""Whisper's log-mel input."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ulimi.units import SAMPLE_RATE, Floats

FRAME = 320
"""Samples in one encoder frame: 20 ms, or two mel frames."""

POSITIONS = 1500
"""Encoder frames in the 30 s that Whisper was trained on."""

PEAK = 1.3
"""Every input is scaled so that its highest log10 mel energy is this, a usual level for speech.

Whisper floors its input at 8 below the peak, so a fixed peak also fixes what the padding is.
"""

_FFT = 400
_WINDOW = np.hanning(_FFT + 1)[:-1].astype(np.float32)


def power_spectrum(samples: Floats, frames: int) -> Floats:
    """[2 · frames, 201], for the samples followed by silence."""
    padded = np.pad(np.pad(samples, (0, frames * FRAME - len(samples))), _FFT // 2, "reflect")
    spectrum = np.fft.rfft(sliding_window_view(padded, _FFT)[: -1 : FRAME // 2] * _WINDOW)
    return np.asarray(spectrum.real**2 + spectrum.imag**2, np.float32)


@cache
def mel_filters(count: int) -> Floats:
    """[201, count] triangles of equal area on Slaney's scale: linear to 1 kHz, then logarithmic."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, count + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)
    triangles = [np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(count)]
    return np.asarray(np.transpose(triangles) * 2 / (edges[2:] - edges[:-2]), np.float32)
