"""Decoding a pipe as it fills, with no seeking and nothing kept."""

import logging
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import av
import numpy as np

from ulimi.audio.decode import MAX_CHANNELS, RATES
from ulimi.audio.signatures import has_header
from ulimi.errors import AudioError
from ulimi.units import SAMPLE_RATE, Floats

# Also MP3, AAC and MPEG-TS from their first frame, which raw samples seldom begin like.
_OTHER_HEADER = re.compile(
    rb"\xff[\xe2\xe3\xf1-\xf3\xf9-\xfb]|G@[\0\x11]|\0\0\x01\xba|caff|#!AMR|FLV\x01|0&\xb2u|RF64|riff"
)
_OPTIONS = {
    "protocol_whitelist": "none",  # so that a demuxer cannot open another file or a URL
    "probesize": "2048",  # by default FFmpeg would wait for 5 s of audio
    "analyzeduration": "100000",
    "max_probe_packets": "1",
}
_WAV_OPTIONS = {
    "ignore_length": "1",  # a header written to a pipe cannot know it
    "max_size": "4096",
}
_MOST_DAMAGED = 50
_LONGEST_HEADER = 1 << 16

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Raw:
    """Samples without a header. `encoding` is the name of FFmpeg's demuxer."""

    encoding: str = "s16le"
    rate: int = SAMPLE_RATE
    channels: int = 1


class _Pipe:
    """Gives whatever has arrived, where a buffered file would wait for all that was asked."""

    def __init__(self, file: Any) -> None:
        self._file, self.head = file, file.read(12)
        self.interrupted = False

    def read(self, size: int) -> bytes:
        data, self.head = self.head[:size], self.head[size:]
        try:
            return bytes(data or (b"" if self.interrupted else self._file.read1(size)))
        except KeyboardInterrupt:
            self.interrupted = True  # PyAV would swallow it, and go on reading
            return b""

    def skip_wav_header(self) -> Raw | None:
        """The layout of a 16-bit WAV stream. FFmpeg would first search 4 s of it for S/PDIF."""
        raw = None
        while self.head.startswith(b"RIFF") and len(self.head) < _LONGEST_HEADER:
            self.head += (opening := self._file.read(8))
            if opening.startswith(b"data") and raw:
                self.head = b""
                return raw
            size = int.from_bytes(opening[4:], "little")
            if len(opening) < 8 or opening.startswith(b"data") or size > _LONGEST_HEADER:
                break
            self.head += (body := self._file.read(size + size % 2))
            if opening.startswith(b"fmt ") and len(body) >= 16:
                codec, channels, rate, bits = struct.unpack_from("<HHI6xH", body)
                raw = Raw("s16le", rate, channels) if (codec, bits) == (1, 16) else None
        return None


def read_live(file: Any, raw: Raw | None = None, channel: int | None = None) -> Iterator[Floats]:
    """[time, channels] at 16 kHz, from a buffered binary file. A header overrules `raw`."""
    pipe = _Pipe(file)
    if not pipe.head:
        raise AudioError("the stream is empty")
    if has_header(pipe.head) or (raw is None and _OTHER_HEADER.match(pipe.head)):
        raw = pipe.skip_wav_header()
    elif raw is None:
        _log.info("The stream has no header, so it is read as 16-bit mono at 16 kHz.")
        raw = Raw()
    options = dict(_OPTIONS)
    if raw:
        options |= {"sample_rate": f"{raw.rate}", "ch_layout": f"{raw.channels}C"}
    elif pipe.head[8:12] == b"WAVE":
        options |= _WAV_OPTIONS
    demuxer = raw.encoding if raw else None
    hint = "; an MP4 file may need to be converted first" if b"ftyp" in pipe.head else ""
    try:
        with av.open(pipe, "r", demuxer, container_options=options) as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise AudioError("the stream has no audio that FFmpeg can decode")
            width = 0
            for block in _resampled(_frames(container)):
                if channel is not None and channel >= len(block):
                    raise AudioError(f"no channel {channel}: the stream has {len(block)}, from 0")
                width = width or len(block)  # the first, if a broadcast changes on the way
                yield block[np.arange(width) % len(block) if channel is None else [channel]].T
            if not width:
                raise AudioError(f"the stream holds no audio samples{hint}")
    except av.FFmpegError as error:
        raise AudioError(f"the stream is not audio, or damaged ({error.strerror}){hint}") from error
    finally:
        if pipe.interrupted:
            raise KeyboardInterrupt


def _frames(container: Any) -> Iterator[av.AudioFrame]:
    damaged = 0
    for packet in container.demux(container.streams.audio[0]):
        try:
            yield from packet.decode()
            damaged = 0
        except av.InvalidDataError:
            damaged += 1  # a broadcast goes on after a bad packet
            if damaged > _MOST_DAMAGED:
                raise


def _resampled(frames: Iterator[av.AudioFrame]) -> Iterator[Floats]:
    """[channels, samples]. A broadcast may change its format on the way."""
    for (channels, _, rate), run in groupby(
        frames, lambda frame: (frame.layout.nb_channels, frame.format.name, frame.sample_rate)
    ):
        if channels > MAX_CHANNELS or rate not in RATES:
            raise AudioError(f"the stream's {channels} channels at {rate} Hz are beyond the limits")
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE)
        for frame in chain(run, [None]):
            for block in resampler.resample(frame):
                yield np.asarray(block.to_ndarray(), np.float32).reshape(-1, channels).T
