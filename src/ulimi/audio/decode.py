"""Decoding any recording to 16 kHz samples, a span at a time."""

import math
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import av
import numpy as np

from ulimi.audio.container import inspect, is_one_ogg_stream, open_container
from ulimi.audio.excerpt import Excerpt, Waveform
from ulimi.errors import AudioError
from ulimi.units import SAMPLE_RATE, Floats, Seconds
from ulimi.watchdog import watched

MAX_CHANNELS = 32
MAX_HOURS = 100
RATES = range(2_000, 768_001)

_SHORT: Seconds = 130.0  # up to here, decoding everything is simpler and no slower than seeking
_BATCH = 1 << 20  # samples of all channels that are held at their own rate
_PREROLL: Seconds = 0.2  # lossy decoders need a few frames to settle after a seek
_GAP: Seconds = 0.1  # a longer jump in the timestamps is silence that was not recorded
_AMR_PAUSE = 6  # bytes in a packet of comfort noise
# These state their exact length. Others give an estimate from the bit rate, or nothing.
_EXACT_LENGTH = {"flac", "mov", "wv", "ape"}
# These may be joined end to end, as radio streams are, and their clocks then start again.
_JOINABLE = {"ogg", "mpegts", "mpeg"}

_Packets = Iterator["av.Packet[av.AudioStream]"]


class Audio(Protocol):
    """An open recording."""

    duration: Seconds
    channels: int

    def read(self, start: Seconds, end: Seconds) -> Floats:
        """[channels, samples] at 16 kHz; fewer samples where the recording ends early."""


@contextmanager
def open_audio(excerpt: Excerpt) -> Iterator[Audio]:
    """Open an excerpt's source. Whatever goes wrong with it raises a named `AudioError`."""
    with _blaming(excerpt), ExitStack() as stack:
        yield _open(excerpt, stack)


@contextmanager
def each_channel(excerpt: Excerpt) -> Iterator[list[Excerpt]]:
    """An excerpt for each channel. They share one open file, since a pipe can be read only once."""
    with ExitStack() as stack:
        if not isinstance(excerpt.source, Waveform):
            with _blaming(excerpt):
                file = _seekable(excerpt.source, stack)
            excerpt = replace(excerpt, source=file, given=excerpt.name)
        with open_audio(excerpt) as audio:
            count = audio.channels
        yield [replace(excerpt, channel=channel) for channel in range(count)]


@contextmanager
def _blaming(excerpt: Excerpt) -> Iterator[None]:
    try:
        yield
    except AudioError as error:
        raise AudioError(f"{excerpt.name}: {error}") from error
    except av.FFmpegError as error:
        cause = f"not audio, or damaged or truncated ({error.strerror})"
        raise AudioError(f"{excerpt.name}: {cause}") from error
    except OSError as error:
        raise AudioError(f"{excerpt.name}: {error.strerror or error}") from error


def resample(samples: Floats, rate: int, new_rate: int = SAMPLE_RATE) -> Floats:
    """[channels, time] at another rate."""
    samples = np.asarray(samples, np.float32)
    if rate == new_rate:
        return samples
    frames = (to_frame(channel, rate) for channel in samples)
    return np.concatenate([join_frames([frame], new_rate) for frame in frames])


def to_frame(samples: Floats, rate: int) -> av.AudioFrame:
    """One channel of samples as a frame for FFmpeg."""
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None], "f4"), "flt", "mono")
    frame.sample_rate = rate
    return frame


def join_frames(frames: Iterable[av.AudioFrame], rate: int = SAMPLE_RATE) -> Floats:
    """Decoded frames as one [channels, samples] array at `rate`."""
    parts = []
    # Files that were joined end to end can change their format on the way.
    for (_, channels, _), run in groupby(
        frames, lambda frame: (frame.format.name, frame.layout.nb_channels, frame.sample_rate)
    ):
        resampler = av.AudioResampler("flt", rate=rate)
        for batch in chain(_batches(run, _BATCH // channels), [None]):
            for block in resampler.resample(batch):
                parts.append(block.to_ndarray().reshape(-1, channels).T)
    if not parts:
        return np.zeros((1, 0), np.float32)
    width = max(map(len, parts))
    return np.concatenate([part[np.arange(width) % len(part)] for part in parts], axis=1)


def _silence(seconds: Seconds) -> av.AudioFrame:
    return to_frame(np.zeros(max(1, round(seconds * SAMPLE_RATE)), np.float32), SAMPLE_RATE)


def _batches(frames: Iterable[av.AudioFrame], size: int) -> Iterator[av.AudioFrame]:
    """Resampling a few large frames costs far less than resampling each 20 ms."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        if queue.samples >= size and (batch := queue.read()):
            yield batch
    if batch := queue.read():
        yield batch


@watched()
def _open(excerpt: Excerpt, stack: ExitStack) -> Audio:
    source = excerpt.source
    if isinstance(source, Waveform):
        _check_shape(len(source.samples), source.rate)
        return _InMemory(resample(source.samples, source.rate))
    file = _seekable(source, stack)
    stream = _Stream(inspect(file), Path(excerpt.name).suffix.lower(), excerpt.track)
    stack.callback(stream.close)
    if excerpt.end is None and 0 < stream.declared <= stream.short:
        samples = stream.read(0, 2 * stream.short)
        if samples.shape[1] < (2 * stream.short - 1) * SAMPLE_RATE:
            audio = _InMemory(samples)
            stream.check_length(audio.duration)
            return audio
    if stream.is_joined():
        return _Spooled(stream, stack.enter_context(tempfile.TemporaryFile()))
    stream.measure()
    return stream


@watched()
def _seekable(source: Path | BinaryIO, stack: ExitStack) -> BinaryIO:
    if isinstance(source, Path) and source.is_dir():
        raise AudioError("this folder holds no recordings")
    file = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
    if file.seekable():
        return file
    spool = stack.enter_context(tempfile.SpooledTemporaryFile(1 << 25))  # noqa: SIM115
    shutil.copyfileobj(file, spool)
    return cast(BinaryIO, spool)


def _check_shape(channels: int, rate: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"it has {channels} channels, and the limit is {MAX_CHANNELS}")
    if rate not in RATES:
        raise AudioError(f"its rate of {rate} Hz is not between {RATES[0]} and {RATES[-1]}")


def _check_duration(duration: Seconds) -> None:
    if not duration > 0:
        raise AudioError("it holds no audio samples")
    if duration > MAX_HOURS * 3600:
        raise AudioError(f"it is longer than the limit of {MAX_HOURS} hours")


class _InMemory:
    def __init__(self, samples: Floats) -> None:
        self._samples = samples
        self.channels = len(samples)
        self.duration = samples.shape[1] / SAMPLE_RATE
        _check_duration(self.duration)

    def read(self, start: Seconds, end: Seconds) -> Floats:
        return self._samples[:, round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]


class _Spooled:
    """A track whose timestamps cannot be sought by, decoded once into a temporary file."""

    def __init__(self, stream: "_Stream", file: BinaryIO) -> None:
        self._file, self.channels = file, stream.channels
        for block in stream.blocks():
            file.write(block.T.tobytes())
        self.duration = file.tell() / (4 * self.channels * SAMPLE_RATE)
        _check_duration(self.duration)

    def read(self, start: Seconds, end: Seconds) -> Floats:
        begin, finish = (round(time * SAMPLE_RATE) * 4 * self.channels for time in (start, end))
        self._file.seek(begin)
        return np.frombuffer(self._file.read(finish - begin), "f4").reshape(-1, self.channels).T


class _Stream:
    """One audio track of a file, decoded only where it is read."""

    def __init__(self, file: BinaryIO, suffix: str, track: int) -> None:
        self._file, self._suffix, self._track = file, suffix, track
        one_ogg_stream = is_one_ogg_stream(file)
        self._open()
        stream, container = self._stream, self._container
        self.channels = stream.codec_context.layout.nb_channels
        if not self.channels:
            raise AudioError("not audio, or damaged or truncated (its format cannot be read)")
        _check_shape(self.channels, stream.codec_context.sample_rate)
        self.short = _SHORT / max(1, self.channels / 2)  # the seconds to hold in memory
        self._tick = float(stream.time_base or 1 / stream.codec_context.sample_rate)
        self._origin = stream.start_time or 0
        self.declared = (stream.duration or 0) * self._tick
        kind = container.format.name.partition(",")[0]
        # An MP3 file states its length in the header that also states its start time.
        self._exact = kind in _EXACT_LENGTH or (kind == "mp3" and self._origin > 0)
        self._joinable = kind in _JOINABLE and not one_ogg_stream
        # Times count from the first picture, as a player's do.
        pictures = [
            v.start_time * (v.time_base or 0)
            for v in container.streams.video
            if v.start_time is not None
        ]
        delay = self._origin * self._tick - float(min(pictures, default=math.inf))
        self._delay = delay if delay > _GAP else 0.0
        self._origin -= round(self._delay / self._tick)
        self.declared += self._delay * bool(self.declared)
        if not self.declared:
            self.declared = (container.duration or 0) / av.time_base
            self._exact &= len(container.streams) == 1  # or it may be a video's length
        self.duration = self.declared

    def _open(self) -> None:
        self._container = open_container(self._file, self._suffix)
        tracks = self._container.streams.audio
        if not 0 <= self._track < len(tracks) or tracks[self._track].codec_context is None:
            self.close()
            if not tracks:
                raise AudioError("it has no audio track")
            if 0 <= self._track < len(tracks):
                raise AudioError("its audio is in a codec that FFmpeg cannot decode")
            raise AudioError(f"no audio track {self._track}: it has {len(tracks)}, counted from 0")
        self._stream = tracks[self._track]
        self._untouched = True

    def close(self) -> None:
        self._container.close()

    def is_joined(self) -> bool:
        """Whether its packets add up to another length than their timestamps span."""
        if not self._joinable:
            return False
        total = sum(packet.duration or 0 for packet in self._packets(0)) * self._tick
        _check_duration(total or self.declared)
        return abs(self._delay + total - self.declared) > 1

    def measure(self) -> None:
        """Find the true duration from the last packets, without decoding."""
        self.duration = 0.0
        for start in (self.declared - 5, 0.0):
            for packet in self._packets(start):
                if packet.pts is not None:
                    end = (packet.pts + (packet.duration or 0) - self._origin) * self._tick
                    self.duration = max(self.duration, end)
            if self.duration:
                break
        self.check_length(self.duration)
        _check_duration(self.duration)

    def check_length(self, found: Seconds) -> None:
        if self._exact and found < 0.99 * self.declared - 0.25:
            raise AudioError(f"the file is truncated: {found:.1f} of {self.declared:.1f} seconds")

    @watched()
    def read(self, start: Seconds, end: Seconds) -> Floats:
        packets = self._packets(start - _PREROLL)
        first = 0.0
        if start > 0:
            for packet in packets:
                first = max(0.0, ((packet.pts or 0) - self._origin) * self._tick)
                if packet.pts is None or first + (packet.duration or 0) * self._tick >= start - 1:
                    packets = chain([packet], packets)
                    break
            first = min(first, start)
        begin, finish = (max(0, round((time - first) * SAMPLE_RATE)) for time in (start, end))
        return self._decode(packets, end - first, first)[:, begin:finish]

    def blocks(self) -> Iterator[Floats]:
        """All of the track in order, whatever its timestamps say."""
        packets = self._packets(0)
        while (block := self._decode(packets, self.short)).size:
            yield block

    def _decode(self, packets: _Packets, wanted: Seconds, first: Seconds = math.inf) -> Floats:
        """Given the time of the `first` sample, gaps in the timestamps are filled."""
        samples = join_frames(self._frames(packets, wanted, first))
        return samples[np.arange(self.channels) % len(samples)]

    def _frames(
        self, packets: _Packets, wanted: Seconds, first: Seconds
    ) -> Iterator[av.AudioFrame]:
        seconds, count, damaged = 0.0, 0, 0
        for packet in packets:
            if packet.pts is not None:
                gap = (packet.pts - self._origin) * self._tick - first - seconds
                if gap > _GAP:
                    yield _silence(min(gap, wanted - seconds))
                    if (seconds := seconds + gap) >= wanted:
                        break
            try:
                decoded = packet.decode()
            except av.FFmpegError:
                # Players go past a bad packet too, such as a tag in mid-file. AMR sends a pause
                # as packets of a few bytes, which FFmpeg does not decode.
                pause = "amr" in self._stream.codec_context.name and packet.size <= _AMR_PAUSE
                decoded = [_silence((packet.duration or 0) * self._tick)] if pause else []
                damaged += not pause
            count += len(decoded)
            seconds += sum(frame.samples / frame.sample_rate for frame in decoded)
            yield from decoded
            if seconds >= wanted:
                break
        if damaged > max(2, count // 4):
            raise AudioError(f"the audio is damaged: {damaged} packets cannot be decoded")

    def _packets(self, start: Seconds) -> _Packets:
        """The packets from some point at or before `start`."""
        sought = False
        if start > 0:
            self._untouched = False
            with suppress(av.FFmpegError):
                self._container.seek(self._origin + int(start / self._tick), stream=self._stream)
                sought = True
        if not sought and not self._untouched:
            self.close()
            self._open()
        self._untouched = False
        return self._container.demux(self._stream)
