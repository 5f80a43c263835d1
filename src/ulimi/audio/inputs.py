"""What callers may pass as audio, turned into sources."""

import io
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulimi.audio.excerpt import Excerpt, Waveform
from ulimi.audio.files import AUDIO_SUFFIXES, walk
from ulimi.errors import UsageError

AudioInput: TypeAlias = str | os.PathLike[str] | BinaryIO | bytes | NDArray[Any]


def as_excerpt(audio: AudioInput, sample_rate: int | None = None, track: int = 0) -> Excerpt:
    given = audio if isinstance(audio, str) else None
    return Excerpt(_as_source(audio, sample_rate), track=track, given=given)


def _as_source(audio: AudioInput, sample_rate: int | None) -> Path | BinaryIO | Waveform:
    if isinstance(audio, str | os.PathLike):
        return Path(audio)
    if isinstance(audio, bytes):
        return io.BytesIO(audio)
    if isinstance(audio, io.TextIOBase):
        raise UsageError("open the file in binary mode, with 'rb'")
    if not isinstance(audio, np.ndarray) and hasattr(audio, "read"):
        return audio
    samples = np.asarray(audio)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise UsageError("audio is a path, a binary file, or an array of numbers with 1 or 2 axes")
    if sample_rate is None:
        raise UsageError("an array of samples needs its sample_rate")
    # Level and offset are normalised later, so integers need no scaling.
    samples = np.atleast_2d(samples).astype(np.float32, copy=False)
    # Libraries disagree on which axis is time: it is the longer one.
    return Waveform(samples.T if len(samples) > samples.shape[1] > 0 else samples, int(sample_rate))


def expand_folders(
    inputs: Iterable[AudioInput], suffixes: Collection[str] = AUDIO_SUFFIXES
) -> Iterator[AudioInput]:
    """The inputs, with each folder replaced by the recordings in it, unless it has none."""
    for audio in inputs:
        if isinstance(audio, str | os.PathLike) and os.path.isdir(audio):  # noqa: PTH112
            found = walk(Path(audio), suffixes)
            yield next(found, Path(audio))
            yield from found
        else:
            yield audio
