"""Opening a file with FFmpeg: by its content, and without following anything it points to."""

import io
import re
import struct
from typing import BinaryIO

import av
from av.container import InputContainer

from ulimi.audio.files import HEADERLESS
from ulimi.audio.signatures import has_header
from ulimi.errors import AudioError

MAX_SHORTEN = 250_000_000
"""Samples of all channels, since shorten is unpacked whole: over four hours of a call."""

_PLAYLIST = re.compile(
    rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat|\[playlist\]|<asx|v=0\s|[a-z]+://)|.*<(MPD|playlist)\s",
    re.IGNORECASE | re.DOTALL,
)
# A file that was written to a pipe claims a size near 2 or 4 GB, as the real one was unknown.
_UNKNOWN_SIZE = 0x7E000000
_LONGEST_OGG_PAGE = 65_307
# Where Matroska, AIFF, Wave64, AU and ASF state the size of the file, or of nearly all of it.
_STATED_SIZES = (
    (re.compile(rb"\x1aE\xdf\xa3.{,64}?\x18S\x80g\x01\0\0\0(....)", re.DOTALL), ">I"),
    (re.compile(rb"FORM(....)AIF", re.DOTALL), ">I"),
    (re.compile(rb"riff.{12}(.{8})wave", re.DOTALL), "<Q"),
    (re.compile(rb"\.snd....(....)", re.DOTALL), ">I"),
    (re.compile(rb"0&\xb2u.*?\xa1\xdc\xab\x8c.{36}(.{8})", re.DOTALL), "<Q"),
)


class _Nameless:
    """A file without its name, so that a wrong suffix cannot mislead FFmpeg."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._file = file.read, file.tell, file

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):
            return -1  # FFmpeg probes positions that do not exist and expects an error code


def inspect(file: BinaryIO) -> BinaryIO:
    """Refuse what is plainly not a whole recording, and unpack what FFmpeg cannot read."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(1024)
    if not size:
        raise AudioError("the file is empty")
    if not has_header(head) and _PLAYLIST.match(head):
        raise AudioError("this is a playlist, not audio; the files it names are not opened")
    if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
        _check_chunks(file, size, 12, "<4sI", 2)
    elif head.startswith(b"caff"):
        _check_chunks(file, size, 8, ">4sQ", 1)
    elif head.startswith(b"OggS"):
        _check_ogg(file)
    elif head.startswith(b"NIST_1A"):
        return _unpack_sphere(file, head, size)
    for pattern, layout in _STATED_SIZES:
        if stated := pattern.match(head):
            _check_size(size, *struct.unpack(layout, stated[1]))
    return file


def is_one_ogg_stream(file: BinaryIO) -> bool:
    """Whether an Ogg file ends with the stream that it begins with, by their serial numbers."""
    file.seek(0)
    head = file.read(18)
    return head.startswith(b"OggS") and head[14:] == _last_ogg_page(file)[9:13]


def open_container(file: BinaryIO, suffix: str) -> InputContainer:
    """Open an inspected file from its start. The suffix matters only when there is no header."""
    # With no protocol allowed, a demuxer cannot open another file or a URL.
    options = {"protocol_whitelist": "none"}
    demuxer = None
    file.seek(0)
    if suffix in HEADERLESS and not has_header(file.read(12)):
        demuxer, rate = HEADERLESS[suffix]
        if demuxer != "g722":  # which has only one rate, and no such option
            options["sample_rate"] = str(rate)
    file.seek(0)
    return av.open(_Nameless(file), "r", demuxer, container_options=options)


def _check_chunks(file: BinaryIO, size: int, position: int, layout: str, alignment: int) -> None:
    """FFmpeg shortens a cut file's duration to fit, so compare the data chunk's size here."""
    width = struct.calcsize(layout)
    for _ in range(64):
        file.seek(min(position, size))
        header = file.read(width)
        if len(header) < width:
            raise AudioError("the file is truncated: it ends before its audio begins")
        name, length = struct.unpack(layout, header)
        position += width
        if name == b"data":
            _check_size(size - position, length)
            return
        position += length + length % alignment


def _last_ogg_page(file: BinaryIO) -> bytes:
    """From its sixth byte on."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - _LONGEST_OGG_PAGE))
    _, found, page = file.read().rpartition(b"OggS\0")
    return page if found else b""


def _check_ogg(file: BinaryIO) -> None:
    """An Ogg file states no duration, but its last page states its own length (RFC 3533)."""
    page = _last_ogg_page(file)
    segments = page[21] if len(page) > 21 else 0
    if page and len(page) < 22 + segments + sum(page[22 : 22 + segments]):
        raise AudioError("the file is truncated: it ends in the middle of an Ogg page")


def _check_size(present: int, declared: int) -> None:
    # Some recorders count the header in the size of the data.
    if present + 64 < declared < _UNKNOWN_SIZE:
        raise AudioError(f"the file is truncated: {present:,} of {declared:,} bytes of audio")


def _unpack_sphere(file: BinaryIO, head: bytes, size: int) -> BinaryIO:
    """FFmpeg returns nothing for shorten μ-law and cannot seek in shorten PCM."""
    fields = dict(re.findall(rb"(\w+) -i (\d+)", head))
    count, channels, width = (
        int(fields.get(name, 0)) for name in (b"sample_count", b"channel_count", b"sample_n_bytes")
    )
    if b"embedded-shorten" not in head:
        _check_size(max(0, size - 1024), count * channels * width)
        return file
    if max(count * channels, size // 2) > MAX_SHORTEN:
        raise AudioError(f"it is over the limit of {MAX_SHORTEN:,} samples for shorten")

    import desphere

    file.seek(0)
    try:
        return io.BytesIO(desphere.transcode_bytes(file.read()))
    except desphere.DesphereError as error:
        raise AudioError(f"damaged or truncated SPHERE file ({error})") from error
