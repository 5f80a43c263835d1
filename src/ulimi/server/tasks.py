"""What a worker process does with one upload."""

import gc
import io
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple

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


class Answer(NamedTuple):
    json: dict[str, Any]
    seconds: Seconds


def run(identifier: Identifier, task: Task | None) -> Answer | None:
    """No task only keeps the worker from leaving."""
    if task is None:
        return None
    answer = _answer(task, task.options.choose(identifier))
    # PyAV's resamplers hold their buffers in reference cycles, which would pile up for a while.
    gc.collect()
    _exempt_libraries()
    return answer


@cache
def _exempt_libraries() -> None:
    """Once, so that later collections look only at what later tasks made."""
    gc.freeze()


def _answer(task: Task, identifier: Identifier) -> Answer:
    # The name is only a label and a suffix. Whatever it says, a file object is decoded as audio.
    options, file = task.options, task.audio
    file.name = options.name or "upload"
    channel, track = options.channel, options.track
    excerpt = as_excerpt(file, track=track)
    if not (seconds := _packet_seconds(task)):
        with open_audio(excerpt) as audio:
            seconds = audio.duration
    if seconds > task.longest + _PADDING:
        limit = f"{task.longest / 60:g} minutes"
        raise Refusal(413, f"{file.name}: it is longer than the limit of {limit}")
    if not isinstance(options, SegmentOptions):
        return Answer(identifier.identify(file, channel=channel, track=track).to_json(), seconds)
    found = ulimi.segment(file, model=identifier, channel=channel, track=track).to_json()
    if options.waveform:
        with open_audio(excerpt) as audio:
            found["waveform"] = _peaks(audio)
    return Answer(found, seconds)


def _packet_seconds(task: Task) -> Seconds:
    """The length as far as the limit, without decoding and whatever the header claims.

    It is the packets' sum or the span of their timestamps, whichever is more, and 0 if they do
    not tell it. Opening such a file measures it or names its fault.
    """
    total, first, last = 0.0, math.inf, -math.inf
    suffix = PurePath(task.audio.name).suffix.lower()
    with suppress(av.FFmpegError, IndexError), open_container(task.audio, suffix) as container:
        for packet in container.demux(container.streams.audio[task.options.track]):
            tick = float(packet.time_base or 0)
            total += (packet.duration or 0) * tick
            if packet.pts is not None:
                first, last = min(first, packet.pts * tick), max(last, packet.pts * tick)
            if total > task.longest + _PADDING:
                break
        return total and max(total, last - first)
    return 0.0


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
