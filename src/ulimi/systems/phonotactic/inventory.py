"""The n-grams that a system knows, as sorted integers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ulimi.errors import UsageError
from ulimi.lattice.counts import Counts
from ulimi.lattice.tokens import BEGIN, pack_words, unpack_words
from ulimi.units import Arrays, Bools, Floats, Ints

_KEYS_AT_ONCE = 10_000_000


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Writes an n-gram as one number, whose digits are its words.

    Digit 0 is no word and the last digit is any unknown word. So shorter n-grams sort first, a
    key's history is `key // base`, and nothing is hashed, so no two n-grams ever collide.
    """

    words: tuple[str, ...]
    order: int

    def __post_init__(self) -> None:
        if self.base**self.order >= 2**63:
            raise UsageError(
                f"an order of {self.order} is too high for {len(self.words):,} different tokens"
            )

    @property
    def base(self) -> int:
        return len(self.words) + 1

    @cached_property
    def digits(self) -> dict[str, int]:
        return {word: digit for digit, word in enumerate(self.words)}

    @cached_property
    def powers(self) -> Ints:
        return self.base ** np.arange(self.order + 1, dtype=np.int64)

    def encode(self, counts: Counts) -> tuple[Ints, Floats]:
        """A clip's keys and counts. <s> alone is left out, since nothing predicts it."""
        known, unknown = self.digits, len(self.words)
        digits = np.array([known.get(word, unknown) for word in counts.words], np.int64)
        keys = np.zeros(len(counts.grams), np.int64)
        for column in counts.grams.T:
            keys = keys * self.base + digits[column]
        ranked = np.argsort(keys)
        ranked = ranked[keys[ranked] != known[BEGIN]]
        return keys[ranked], counts.values[ranked].astype(np.float64)

    def lengths(self, keys: Ints) -> Ints:
        return np.searchsorted(self.powers, keys, side="right")

    def name(self, key: int) -> str:
        digits = [key // power % self.base for power in self.powers[-2::-1].tolist()]
        return " ".join(self.words[digit] for digit in digits if digit)


@dataclass(frozen=True, eq=False)
class Inventory:
    vocabulary: Vocabulary
    keys: Ints

    @classmethod
    def collect(cls, evidence: Sequence[Arrays], order: int, least_clips: int, most: int) -> Self:
        """The n-grams in at least `least_clips` clips, up to `most` of the most widespread."""
        words = {"", BEGIN}
        for arrays in evidence:
            words.update(unpack_words(arrays["words"]))
        vocabulary = Vocabulary(tuple(sorted(words)), order)
        keys, clips = np.zeros(0, np.int64), np.zeros(0, np.int64)
        for batch in _batches_of_keys(evidence, vocabulary):
            new, seen = np.unique(batch, return_counts=True)
            at, known = find(keys, new)
            clips[at[known]] += seen[known]
            at = np.searchsorted(keys, new[~known])
            keys, clips = np.insert(keys, at, new[~known]), np.insert(clips, at, seen[~known])
        if 0 < clips.max(initial=0) < least_clips:
            raise UsageError(f"no n-gram is in {least_clips} clips: lower the option min_clips")
        keys, clips = keys[clips >= least_clips], clips[clips >= least_clips]
        return cls(vocabulary, np.sort(keys[np.argsort(-clips, kind="stable")[:most]]))

    def __len__(self) -> int:
        return len(self.keys)

    def to_arrays(self) -> Arrays:
        return {"words": pack_words(self.vocabulary.words), "keys": self.keys}

    @classmethod
    def from_arrays(cls, arrays: Arrays, order: int) -> Self:
        return cls(Vocabulary(unpack_words(arrays["words"]), order), arrays["keys"])


def find(table: Ints, keys: Ints) -> tuple[Ints, Bools]:
    """Where each key is in a sorted table, and whether it is there at all."""
    if not len(table):
        return np.zeros(len(keys), np.int64), np.zeros(len(keys), np.bool_)
    at = np.minimum(np.searchsorted(table, keys), len(table) - 1)
    return at, table[at] == keys


def _batches_of_keys(evidence: Sequence[Arrays], vocabulary: Vocabulary) -> Iterator[Ints]:
    """Every clip's keys, some at a time: together they would outweigh the counts themselves."""
    batch: list[Ints] = [np.zeros(0, np.int64)]
    size = 0
    for arrays in evidence:
        batch.append(vocabulary.encode(Counts.from_arrays(arrays))[0])
        size += len(batch[-1])
        if size > _KEYS_AT_ONCE:
            yield np.concatenate(batch)
            batch, size = batch[:1], 0
    yield np.concatenate(batch)
