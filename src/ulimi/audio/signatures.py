"""Knowing audio by its first bytes, whatever it is called."""

import re
from contextlib import suppress
from pathlib import Path

_HEADER = re.compile(
    rb"RIFF....WAVE|NIST_1A|OggS\0|fLaC[\0\x80]|ID3[\2-\4]|FORM....AIF|\.snd\0|\x1aE\xdf\xa3"
    rb"|\0...ftyp",
    re.DOTALL,
)


def has_header(head: bytes) -> bool:
    """Whether these first 12 or more bytes are those of a common audio container."""
    return bool(_HEADER.match(head))


def holds_audio(path: Path) -> bool:
    """False for what cannot be read, and for a pipe, which could be read only once."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return has_header(file.read(12))
    return False
