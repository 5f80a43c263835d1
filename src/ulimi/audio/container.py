"""Opening a file with FFmpeg: by its content, and without following anything it points to."""

import io
import re
import struct
from typing import BinaryIO

import av
from av.container import InputContainer

from ulimi.audio.files import HEADERLESS
from ulimi.errors import AudioError

_PLAYLIST = re.compile(
    rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat|\[playlist\]|<asx|v=0\s|[a-z]+://)|.*<(MPD|playlist)\s",
    re.IGNORECASE | re.DOTALL,
)
_HAS_HEADER = re.compile(
    rb"RIFF|NIST_1A|OggS|fLaC|ID3|FORM|\.snd|\x1aE\xdf\xa3|....ftyp", re.DOTALL
)
# A WAV file that was written to a pipe claims a size near 2 or 4 GB, as the real one was unknown.
_UNKNOWN_WAV_SIZE = 0x7FFF0000
_LONGEST_OGG_PAGE = 65_307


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
    if not _HAS_HEADER.match(head) and _PLAYLIST.match(head):
        raise AudioError("this is a playlist, not audio; the files it names are not opened")
    if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
        _check_wav(file, size)
    elif head.startswith(b"OggS"):
        _check_ogg(file, size)
    elif head.startswith(b"NIST_1A"):
        return _unpack_sphere(file, head, size)
    return file


def open_container(file: BinaryIO, suffix: str) -> InputContainer:
    """Open an inspected file from its start. The suffix matters only when there is no header."""
    # With no protocol allowed, a demuxer cannot open another file or a URL.
    options = {"protocol_whitelist": "none"}
    demuxer = None
    file.seek(0)
    if suffix in HEADERLESS and not _HAS_HEADER.match(file.read(8)):
        demuxer, rate = HEADERLESS[suffix]
        options["sample_rate"] = str(rate)
    file.seek(0)
    return av.open(
        _Nameless(file), "r", demuxer, container_options=options, metadata_errors="replace"
    )


def _check_wav(file: BinaryIO, size: int) -> None:
    """FFmpeg shortens a cut WAV file's duration to fit, so compare the header's size here."""
    position = 12
    for _ in range(64):
        file.seek(position)
        header = file.read(8)
        if len(header) < 8:
            raise AudioError("the file is truncated: it ends before its audio begins")
        name, length = struct.unpack("<4sI", header)
        position += 8
        if name == b"data":
            if length < _UNKNOWN_WAV_SIZE:
                _check_size(size - position, length)
            return
        position += length + length % 2


def _check_ogg(file: BinaryIO, size: int) -> None:
    """An Ogg file states no duration, but its last page states its own length (RFC 3533)."""
    file.seek(max(0, size - _LONGEST_OGG_PAGE))
    _, found, page = file.read().rpartition(b"OggS\0")
    segments = page[21] if len(page) > 21 else 0
    if found and len(page) < 22 + segments + sum(page[22 : 22 + segments]):
        raise AudioError("the file is truncated: it ends in the middle of an Ogg page")


def _check_size(present: int, declared: int) -> None:
    # Some recorders count the header in the size of the data.
    if present < declared - 64:
        raise AudioError(f"the file is truncated: {present:,} of {declared:,} bytes of audio")


def _unpack_sphere(file: BinaryIO, head: bytes, size: int) -> BinaryIO:
    """FFmpeg returns nothing for shorten μ-law and cannot seek in shorten PCM."""
    if b"embedded-shorten" not in head:
        fields = dict(re.findall(rb"(\w+) -i (\d+)", head))
        count, channels, width = (
            int(fields.get(name, 0))
            for name in (b"sample_count", b"channel_count", b"sample_n_bytes")
        )
        _check_size(max(0, size - 1024), count * channels * width)
        return file

    import desphere

    file.seek(0)
    try:
        return io.BytesIO(desphere.transcode_bytes(file.read()))
    except desphere.DesphereError as error:
        raise AudioError(f"damaged or truncated SPHERE file ({error})") from error
