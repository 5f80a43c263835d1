"""Altered copies of speech, from which a system learns what does not change the language."""

import io
import zlib
from collections.abc import Callable
from fractions import Fraction

import av
import numpy as np

from ulimi.audio.activity import normalise
from ulimi.audio.decode import join_frames, resample, to_frame
from ulimi.units import SAMPLE_RATE, Floats

Random = np.random.Generator


def augment(samples: Floats, variant: str) -> Floats:
    """Apply a variant's steps, joined by `+`. The same samples always give the same copy."""
    random = np.random.default_rng(zlib.crc32(samples.tobytes() + variant.encode()))
    for step in variant.split("+"):
        samples = STEPS[step](samples, random)
    return normalise(samples)


def _crop(shortest: float, longest: float) -> Callable[[Floats, Random], Floats]:
    def crop(samples: Floats, random: Random) -> Floats:
        length = min(len(samples), int(random.uniform(shortest, longest) * SAMPLE_RATE))
        start = random.integers(len(samples) - length + 1)
        return samples[start : start + length]

    return crop


def _speed(samples: Floats, random: Random) -> Floats:
    """Faster or slower, which also moves pitch and formants as another voice would."""
    rate = int(random.choice([13_600, 14_400, 17_600, 19_200]))
    return resample(samples[None], rate).ravel()


def _noise(samples: Floats, random: Random) -> Floats:
    """Noise between white and brown, 5 to 25 dB below the speech."""
    spectrum = np.fft.rfft(random.standard_normal(1 << len(samples).bit_length()))
    spectrum /= np.linspace(0.02, 1, len(spectrum)) ** random.uniform(0, 1)
    noise = np.fft.irfft(spectrum)[: len(samples)]
    return np.asarray(
        samples + noise * samples.std() / noise.std() / 10 ** random.uniform(0.25, 1.25)
    )


def _telephone(samples: Floats, random: Random) -> Floats:
    """8 kHz, through G.711 or a low-rate codec, with the line's 300 Hz cut-off half the time."""
    if random.random() < 0.5:
        size = 1 << len(samples).bit_length()
        gain = np.interp(
            np.fft.rfftfreq(size, 1 / SAMPLE_RATE), [150, 300, 3400, 3700], [0, 1, 1, 0]
        )
        samples = np.fft.irfft(np.fft.rfft(samples, size) * gain)[: len(samples)]
    codec, container = [("pcm_mulaw", "wav"), ("libmp3lame", "mp3")][random.integers(2)]
    return _transcode(samples, codec, container, 8000)


def _transcode(samples: Floats, codec: str, container: str, rate: int) -> Floats:
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono", bit_rate=16_000)
        assert isinstance(stream, av.AudioStream)
        frame = to_frame(samples.clip(-1, 1), SAMPLE_RATE)
        frame.pts, frame.time_base = 0, Fraction(1, SAMPLE_RATE)
        output.mux(stream.encode(frame) + stream.encode(None))
    file.seek(0)
    with av.open(file, "r", container) as coded:
        return join_frames(coded.decode(audio=0)).ravel()


STEPS: dict[str, Callable[[Floats, Random], Floats]] = {
    "short": _crop(0.7, 2.0),
    "crop": _crop(2.0, 4.0),
    "speed": _speed,
    "noise": _noise,
    "telephone": _telephone,
}
