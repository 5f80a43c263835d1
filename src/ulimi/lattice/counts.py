"""Exact expected n-gram counts of a lattice, for equations 2 and 4.

    E[count(g)] = Σ_W p(W | X) · count(g | W)

Each path W is read as `<s> words </s>`, without its null and filler arcs. Paths are never listed.
One pass over the nodes keeps, for each, the probability of passing through it with each history
of n − 1 words. A word arc adds that mass to the n-gram of history and word; a null arc hands it on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from ulimi.errors import LatticeError, UsageError
from ulimi.lattice.compiled import compiled, inlined
from ulimi.lattice.graph import NULL, Lattice
from ulimi.lattice.paths import transitions
from ulimi.lattice.scales import Scales
from ulimi.lattice.tokens import BEGIN, END, is_filler, pack_words, unpack_words
from ulimi.units import Arrays, Floats, Ints

MAX_NGRAMS = 30_000_000
"""Distinct n-grams in one lattice."""

MAX_HISTORIES = 100_000_000
"""Pairs of a node and a history in one lattice."""

# The columns of the trie, which has a row for each n-gram. Row 0 is the empty history.
_PREFIX, _WORD, _SUFFIX, _LENGTH = range(4)
_BEGIN, _END = 1, 2


@dataclass(frozen=True, eq=False)
class Counts:
    """A sparse vector of n-gram counts.

    `grams` is [n-grams, order] and indexes `words`. A shorter n-gram is padded on the left with
    0, for which `words` holds the empty string.
    """

    words: tuple[str, ...]
    grams: Ints
    values: Floats

    def named(self) -> dict[str, float]:
        """Counts by the n-gram's words, joined by spaces."""
        columns = np.array(self.words, object)[self.grams].T.tolist()
        names = (" ".join(gram).lstrip(" ") for gram in zip(*columns, strict=True))
        return dict(zip(names, self.values.tolist(), strict=True))

    def to_arrays(self) -> Arrays:
        """The smallest form, because training holds one of these for every clip."""
        return {
            "words": pack_words(self.words),
            "grams": self.grams.astype(np.min_scalar_type(len(self.words))),
            "values": self.values.astype(np.float32),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(unpack_words(arrays["words"]), arrays["grams"], arrays["values"])


def expected_counts(
    lattice: Lattice,
    order: int,
    scales: Scales,
    *,
    floor: float = 0.0,
    spell: Callable[[str], str] = str,
) -> Counts:
    """The expected count of every n-gram of 1 to `order` words.

    With a `floor`, a history whose probability at an arc is below it is forgotten there, and
    counts below it are left out: much less work on a dense lattice, and no longer exact.
    Words that `spell` maps to the same text, however its accents are composed, are counted as one.
    """
    if order < 1:
        raise UsageError(f"the order must be 1 or more, not {order}")
    index = {"": 0, BEGIN: _BEGIN, END: _END}
    numbers = [
        NULL if is_filler(word) else index.setdefault(normalize("NFC", spell(word)), len(index))
        for word in lattice.words
    ]
    label = np.array([*numbers, NULL], np.int32)[lattice.label]
    trie, values = _count(
        lattice.source,
        lattice.target,
        label,
        transitions(lattice, scales),
        min(order, lattice.nodes + 1),
        floor,
        MAX_NGRAMS,
        MAX_HISTORIES,
    )
    # Spelling the n-grams out takes memory in proportion to their length as well.
    if not len(trie) or len(trie) * int(trie[:, _LENGTH].max()) > 10 * MAX_NGRAMS:
        raise LatticeError(
            f"too many n-grams of order {order} (the limit is {MAX_NGRAMS:,}, with "
            f"{MAX_HISTORIES:,} histories at its nodes): prune the lattice or lower the order"
        )
    kept = np.flatnonzero((values > 0) & (values >= floor))
    return Counts(tuple(index), _spell_out(trie, kept, trie[:, _LENGTH].max()), values[kept])


@compiled
def _count(
    source: Ints,
    target: Ints,
    label: Ints,
    transition: Floats,
    order: int,
    floor: float,
    max_ngrams: int,
    max_histories: int,
) -> tuple[Ints, Floats]:
    """The trie and its counts, both empty if a limit is passed.

    The histories of node n and their masses are at `first[n] : first[n + 1]` of the pool. Arcs
    into a node that share a word are merged in `batch` first, so that each n-gram is looked up
    once for all of them. `in_pool` and `in_batch` say where a history was last put.
    """
    nodes = target[-1] + 1
    leaving = _word_of_all_leaving_arcs(source, label, nodes)
    first = np.zeros(nodes + 1, np.int64)
    pool, pool_mass = np.zeros(1024, np.int32), np.zeros(1024)
    trie, counts, size = np.zeros((1024, 4), np.int32), np.zeros(1024), 1
    batch, batch_mass = np.zeros(1024, np.int32), np.zeros(1024)
    in_pool, in_batch = np.zeros(1024, np.int32), np.zeros(1024, np.int32)
    table = _hash_table(trie, size)
    arc = 0
    for node in range(nodes):
        base = top = first[node]
        begun, finished = node > 0, False
        while not finished:
            held = 0
            if not begun:
                batch[0], batch_mass[0], held, word, begun = 0, 1.0, 1, _BEGIN, True
            elif arc < len(source) and target[arc] == node:
                word = label[arc] if leaving[source[arc]] == NULL else NULL
                while arc < len(source) and target[arc] == node:
                    before = source[arc]
                    if (label[arc] if leaving[before] == NULL else NULL) != word:
                        break
                    for at in range(first[before], first[before + 1]):
                        mass = pool_mass[at] * transition[arc]
                        held = _add(batch, batch_mass, in_batch, 0, held, pool[at], mass)
                    arc += 1
            else:
                word, finished = leaving[node], True
                if word == NULL:
                    break
                for at in range(base, top):
                    batch[held], batch_mass[held] = pool[at], pool_mass[at]
                    held += 1
                top = base
            if size > max_ngrams or top > max_histories:
                return trie[:0], counts[:0]
            while size + held * order > len(trie):
                trie, counts = _doubled(trie, size), _doubled(counts, size)
                batch, batch_mass = _doubled(batch, held), _doubled(batch_mass, held)
                in_pool, in_batch = _doubled(in_pool, size), _doubled(in_batch, 0)
                table = _hash_table(trie, size)
            while top + held > len(pool):
                pool, pool_mass = _doubled(pool, top), _doubled(pool_mass, top)
            if word != NULL:
                size = _hear(word, batch, batch_mass, held, trie, counts, table, size, order, floor)
            for at in range(held):
                top = _add(pool, pool_mass, in_pool, base, top, batch[at], batch_mass[at])
        first[node + 1] = top
    _add_to_suffixes(trie[:size], counts, order)
    return trie[:size], counts[:size]


@compiled
def _word_of_all_leaving_arcs(source: Ints, label: Ints, nodes: int) -> Ints:
    """Where every arc out of a node has one word, as in Sphinx, it is counted once at the node."""
    unseen = NULL - 1
    leaving = np.full(nodes, unseen, np.int32)
    leaving[-1] = _END
    for arc in range(len(source)):
        word = leaving[source[arc]]
        leaving[source[arc]] = label[arc] if word == unseen or word == label[arc] else NULL
    return leaving


@inlined
def _add(
    histories: Ints, masses: Floats, where: Ints, base: int, top: int, history: int, mass: float
) -> int:
    """Add to the set at `base:top`, and return its new top. `where` may hold any old value."""
    at = where[history]
    if base <= at < top and histories[at] == history:
        masses[at] += mass
        return top
    histories[top], masses[top], where[history] = history, mass, top
    return top + 1


@compiled
def _hear(
    word: int,
    histories: Ints,
    masses: Floats,
    held: int,
    trie: Ints,
    counts: Floats,
    table: Ints,
    size: int,
    order: int,
    floor: float,
) -> int:
    """Count `word` after each history, and put the history that follows in its place."""
    for at in range(held):
        prefix = histories[at] if masses[at] >= floor else 0
        gram = longer = 0
        # A new n-gram needs its suffix, which may be new as well.
        while True:
            slot = _slot(table, trie, prefix, word)
            is_new = table[slot] == 0
            if is_new:
                table[slot] = size
                trie[size, _PREFIX], trie[size, _WORD] = prefix, word
                trie[size, _LENGTH] = trie[prefix, _LENGTH] + 1
                trie[size, _SUFFIX], counts[size] = 0, 0.0
                size += 1
            if longer:
                trie[longer, _SUFFIX] = table[slot]
            else:
                gram = table[slot]
            if not is_new or prefix == 0:
                break
            longer, prefix = table[slot], trie[prefix, _SUFFIX]
        counts[gram] += masses[at]
        histories[at] = gram if trie[gram, _LENGTH] < order else trie[gram, _SUFFIX]
    return size


@inlined
def _slot(table: Ints, trie: Ints, prefix: int, word: int) -> int:
    """Where this n-gram's row number is or belongs, by linear probing."""
    mask = len(table) - 1
    slot = ((prefix * 0x2545F491 + word) * 0x2545F4914F6CDD1D >> 32) & mask
    while table[slot] and (
        trie[table[slot], _PREFIX] != prefix or trie[table[slot], _WORD] != word
    ):
        slot = (slot + 1) & mask
    return slot


@compiled
def _hash_table(trie: Ints, size: int) -> Ints:
    table = np.zeros(2 * len(trie), np.int32)
    for gram in range(1, size):
        table[_slot(table, trie, trie[gram, _PREFIX], trie[gram, _WORD])] = gram
    return table


@compiled
def _doubled(array: NDArray[Any], used: int) -> NDArray[Any]:
    """Rows past `used` are left unwritten, so they take no memory until they are needed."""
    grown = np.empty((2 * len(array), *array.shape[1:]), array.dtype)
    old, new = array[:used].reshape(-1), grown.reshape(-1)
    for at in range(len(old)):
        new[at] = old[at]
    return grown


@compiled
def _add_to_suffixes(trie: Ints, counts: Floats, order: int) -> None:
    """Only the longest n-gram was counted at each word; the shorter ones end with it."""
    for length in range(order, 1, -1):
        for gram in range(len(trie)):
            if trie[gram, _LENGTH] == length:
                counts[trie[gram, _SUFFIX]] += counts[gram]


@compiled
def _spell_out(trie: Ints, rows: Ints, width: int) -> Ints:
    grams = np.empty((len(rows), width), np.int32)
    for at in range(len(rows)):
        gram = rows[at]
        for column in range(width - 1, -1, -1):
            grams[at, column] = trie[gram, _WORD]
            gram = trie[gram, _PREFIX]
    return grams
