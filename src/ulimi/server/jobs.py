"""What a worker process does with one upload."""

import io
import math
import signal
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

_identifier: Identifier | None = None


class NoModel(Exception):
    """This worker is new, and needs the model sent along with the job."""


@dataclass(frozen=True)
class Job:
    """The class of the options says whether to identify or to segment."""

    audio: io.BytesIO
    options: Options
    longest: Seconds


def run(job: Job, identifier: Identifier | None = None) -> dict[str, Any]:
    """The JSON answer to a job."""
    global _identifier
    if identifier:
        _identifier = identifier
        # Ctrl-C reaches the workers too, but they should finish what the server has accepted.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    with job.audio:
        if _identifier is None:
            raise NoModel
        return _answer(job, job.options.choose(_identifier))


def _answer(job: Job, identifier: Identifier) -> dict[str, Any]:
    # The name is only a label and a suffix. Whatever it says, a file object is decoded as audio.
    options, file = job.options, job.audio
    file.name = options.name or "upload"
    _check_length(job, _packet_seconds(job))
    with open_audio(as_excerpt(file, track=options.track)) as audio:
        _check_length(job, audio.duration)
        extra: dict[str, Any] = {"duration": round(audio.duration, 3)}
        if isinstance(options, SegmentOptions) and options.waveform:
            extra["waveform"] = _peaks(audio)
    channel, track = options.channel, options.track
    if isinstance(options, SegmentOptions):
        return ulimi.segment(file, model=identifier, channel=channel, track=track).to_json() | extra
    return identifier.identify(file, channel=channel, track=track).to_json() | extra


def _check_length(job: Job, seconds: Seconds) -> None:
    if seconds > job.longest:
        limit = f"{job.longest / 60:g} minutes"
        raise Refusal(413, f"{job.audio.name}: it is longer than the limit of {limit}")


def _packet_seconds(job: Job) -> Seconds:
    """The length as far as the limit, without decoding and whatever the header claims.

    A file that cannot be read counts as far as it goes, since opening it will name the cause.
    """
    seconds = 0.0
    suffix = PurePath(job.audio.name).suffix.lower()
    with suppress(av.FFmpegError, IndexError), open_container(job.audio, suffix) as container:
        for packet in container.demux(container.streams.audio[job.options.track]):
            seconds += (packet.duration or 0) * float(packet.time_base or 0)
            if seconds - _PADDING > job.longest:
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
