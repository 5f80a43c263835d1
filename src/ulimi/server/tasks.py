"""What a worker process does with one upload."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import av
import numpy as np

import ulimi
from ulimi.audio.container import open_container
from ulimi.audio.decode import Audio, open_audio
from ulimi.audio.inputs import as_excerpt
from ulimi.identifier import Identifier
from ulimi.server.refusal import Refusal
from ulimi.server.schemas import Options, SegmentOptions
from ulimi.units import Seconds

_PEAKS_A_SECOND = 100
_MOST_PEAKS = 30_000
_BLOCK: Seconds = 15.0
_PADDING: Seconds = 0.5  # packets hold a little more than the audio


@dataclass(frozen=True)
class Task:
    """The class of the options says whether to identify or to segment."""

    audio: io.BytesIO
    options: Options
    longest: Seconds


def run(identifier: Identifier, task: Task | None) -> dict[str, Any]:
    """The JSON answer to a task. None only keeps the worker from leaving."""
    return {} if task is None else _answer(task, task.options.choose(identifier))


def _answer(task: Task, identifier: Identifier) -> dict[str, Any]:
    # The name is only a label and a suffix. Whatever it says, a file object is decoded as audio.
    options, file = task.options, task.audio
    file.name = options.name or "upload"
    _check_length(task, _packet_seconds(task))
    with open_audio(as_excerpt(file, track=options.track)) as audio:
        _check_length(task, audio.duration)
        extra: dict[str, Any] = {"duration": round(audio.duration, 3)}
        if isinstance(options, SegmentOptions) and options.waveform:
            extra["waveform"] = _peaks(audio)
    channel, track = options.channel, options.track
    if isinstance(options, SegmentOptions):
        return ulimi.segment(file, model=identifier, channel=channel, track=track).to_json() | extra
    return identifier.identify(file, channel=channel, track=track).to_json() | extra


def _check_length(task: Task, seconds: Seconds) -> None:
    if seconds > task.longest:
        limit = f"{task.longest / 60:g} minutes"
        raise Refusal(413, f"{task.audio.name}: it is longer than the limit of {limit}")


def _packet_seconds(task: Task) -> Seconds:
    """The length as far as the limit, without decoding and whatever the header claims.

    A file that cannot be read counts as far as it goes, since opening it will name the cause.
    """
    seconds = 0.0
    suffix = PurePath(task.audio.name).suffix.lower()
    with suppress(av.FFmpegError, IndexError), open_container(task.audio, suffix) as container:
        for packet in container.demux(container.streams.audio[task.options.track]):
            seconds += (packet.duration or 0) * float(packet.time_base or 0)
            if seconds - _PADDING > task.longest:
                break
    return seconds - _PADDING


def _peaks(audio: Audio) -> list[int]:
    """The highest level in each of many equal slices, as a percentage of the highest of all."""
    blocks = math.ceil(audio.duration / _BLOCK)
    each = max(1, int(min(_MOST_PEAKS, _PEAKS_A_SECOND * audio.duration)) // blocks)
    edges = np.linspace(0, audio.duration, blocks + 1)
    peaks = np.zeros((blocks, each))
    for block in range(blocks):
        levels = np.abs(audio.read(edges[block], edges[block + 1])).max(axis=0)
        if len(levels):
            starts = np.arange(each) * len(levels) // each
            peaks[block] = np.maximum.reduceat(np.nan_to_num(levels), starts)
    return [round(peak) for peak in 100 * peaks.ravel() / max(peaks.max(), 1e-6)]
