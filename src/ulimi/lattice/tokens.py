"""Labels that are not words, and words as arrays."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ulimi.units import Ints

BEGIN = "<s>"
END = "</s>"

_FILLER = re.compile(
    r"""
    (?i: !(null|enter|exit|sent_start|sent_end|sil) | <(/?s|eps|sil|noise|spoken_noise|blk)> )
    | sil | SIL | sp
    | \[.+\] | \+\+.+\+\+
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=1 << 17)
def is_filler(label: str) -> bool:
    """Whether n-grams pass over this label: silence, noise, or the mark of a sentence's edge."""
    return _FILLER.fullmatch(label) is not None


def pack_words(words: Sequence[str]) -> Ints:
    """Words as bytes, because a safetensors file holds no text."""
    return np.frombuffer("".join(f"{word}\n" for word in words).encode(), np.uint8)


def unpack_words(packed: Ints) -> tuple[str, ...]:
    return tuple(packed.tobytes().decode().split("\n")[:-1])
