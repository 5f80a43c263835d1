"""Kaldi's binary lattice archives: each entry is a key, a space and an OpenFst vector FST."""

import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ulimi.errors import LatticeError
from ulimi.lattice.compiled import compiled
from ulimi.lattice.formats.entry import Entry
from ulimi.lattice.formats.kaldi import FINAL, KaldiArcs
from ulimi.lattice.formats.source import MAX_ARCS, TOO_MANY_ARCS, Source
from ulimi.lattice.graph import Lattice
from ulimi.units import Ints

ENTRY = re.compile(rb"\s*(\S+) (?:\x00B)?\xd6\xfd\xb2\x7e")
"""A key and OpenFst's magic number."""

_IS_COMPACT = {b"compactlattice44": True, b"lattice4": False}
_SIZES = struct.Struct("<iiQqqq")  # version, flags, properties, start, states, arcs
_INFINITY = int(np.float32(np.inf).view(np.int32))


@dataclass(frozen=True)
class _Fst:
    """The states of one entry, as 32-bit words."""

    body: Ints
    states: int
    start: int
    compact: bool


def binary_entries(source: Source, table: Mapping[str, str] | None) -> Iterator[Entry]:
    at = 0
    while at < len(source.data):
        entry = ENTRY.match(source.data, at)
        if entry is None:
            raise LatticeError(f"{source.name}, byte {at}: the file is cut off or damaged")
        key = entry[1].decode(errors="replace")
        where = f"{source.name}, entry {key} at byte {at}"
        fst, body_at = _header(source.data, entry.end(), where)
        words, rows = _walk(fst.body, fst.states, fst.compact, np.empty((0, 0), np.int32))
        if words < 0:
            raise LatticeError(f"{where}: the file is cut off or damaged")
        yield Entry(key, f"byte {at}", partial(_read_entry, fst, rows, where, table))
        at = body_at + 4 * words


def _header(data: bytes, at: int, where: str) -> tuple[_Fst, int]:
    try:
        names = []
        for _ in range(2):
            (length,) = struct.unpack_from("<I", data, at)
            names.append(data[at + 4 : at + 4 + min(length, 40)])
            at += 4 + length
        _, flags, _, start, states, _ = _SIZES.unpack_from(data, at)
    except struct.error:
        raise LatticeError(f"{where}: the file is cut off or damaged") from None
    if names[0] != b"vector" or names[1] not in _IS_COMPACT or flags & 3:
        kind = b" ".join(names).decode(errors="replace")
        raise LatticeError(f"{where}: a {kind} FST is not a lattice as Kaldi writes one")
    if not -1 <= start < states:
        raise LatticeError(f"{where}: the start, {start}, is not one of its {states} states")
    at += _SIZES.size
    body = np.frombuffer(data, "<i4", (len(data) - at) // 4, at)
    return _Fst(body, states, start, _IS_COMPACT[names[1]]), at


def _read_entry(fst: _Fst, rows: int, where: str, table: Mapping[str, str] | None) -> Lattice:
    def blame(arc: int | None, cause: str) -> LatticeError:
        return LatticeError(f"{where}{'' if arc is None else f', state {source[arc]}'}: {cause}")

    if rows > MAX_ARCS:
        raise blame(None, TOO_MANY_ARCS)
    columns = np.empty((6, rows), np.int32)
    _walk(fst.body, fst.states, fst.compact, columns)
    source, target, word, _, _, frames = columns
    with np.errstate(invalid="ignore"):  # A NaN is reported later, with its state.
        graph, acoustic = columns[3:5].view(np.float32).astype(np.float64)
    numbers, label = np.unique(word, return_inverse=True)
    arcs = KaldiArcs(source, target, label, graph, acoustic, frames)
    return arcs.lattice(max(fst.start, 0), [str(n) for n in numbers.tolist()], table, blame)


@compiled
def _walk(body: Ints, states: int, compact: bool, out: Ints) -> tuple[int, int]:
    """The words that the states take up, or −1, and their arcs and final weights in number.

    Each of those fills a column of `out`, if it has any: source, target, word, the bits of the
    two costs, and frames. A state is its final weight, a 64-bit count and that many arcs. An arc
    is an input, a word, a weight and a target. A compact weight ends with a list of frames.
    """
    at = rows = 0
    for state in range(states):
        arc, arcs = -1, 0
        while arc < arcs:
            weight = at if arc < 0 else at + 2
            if weight + 4 - (arc >= 0 and not compact) > len(body):
                return -1, 0
            frames = body[weight + 2] if compact else int(arc >= 0 and body[at] != 0)
            after = weight + (3 + frames if compact else 2)
            if frames < 0 or after + (2 if arc < 0 else 1) > len(body):
                return -1, 0
            if arc < 0:
                target, word, arcs, at = FINAL, 0, body[after], after + 2
            else:
                target, word, at = body[after], body[at + 1], after + 1
                if not 0 <= target < states:
                    return -1, 0
            if arc >= 0 or body[weight] != _INFINITY:
                if out.size:
                    out[0, rows], out[1, rows], out[2, rows] = state, target, word
                    out[3, rows], out[4, rows], out[5, rows] = (
                        body[weight],
                        body[weight + 1],
                        frames,
                    )
                rows += 1
            arc += 1
    return at, rows
