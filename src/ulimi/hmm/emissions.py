"""The compiled loops over Gaussians: log w N(x; μ, σ²) is a dot product with (1, x, x²)."""

from typing import Any, NamedTuple

import numpy as np

from ulimi.lattice.compiled import Function, compiled, inlined
from ulimi.units import Floats, Ints

BLOCK = 8
"""The frames that a state is scored for at once."""

_LANES = 16  # rows are padded to whole vector registers


def _vectorised(function: Function) -> Function:
    """Compile, and let sums be reordered. No infinity may pass through such a function."""
    return compiled(function, fastmath=True, error_model="numpy")


class Packed(NamedTuple):
    """State s has the rows `first[s]` up to `first[s + 1]` of `terms`."""

    first: Ints
    terms: Floats

    @classmethod
    def of(cls, first: Ints, terms: Floats) -> "Packed":
        padded = np.pad(terms, ((0, 0), (0, -terms.shape[1] % _LANES)))
        return cls(first.astype(np.int64), padded.astype(np.float32))


class Scorer(NamedTuple):
    """Scores a state only when asked, so one that has left the beam costs nothing.

    `scores[s]` holds state s's log likelihoods for the block of frames `blocks[s]`.
    """

    first: Ints
    terms: Floats
    powers: Floats
    blocks: Ints
    scores: Floats
    each: Floats

    @classmethod
    def of(cls, packed: Packed, frames: Floats) -> "Scorer":
        sizes = np.diff(packed.first)
        scores, each = (np.empty((rows, BLOCK), np.float32) for rows in (len(sizes), sizes.max()))
        return cls(*packed, powers(frames), np.full(len(sizes), -1, np.int32), scores, each)


def powers(frames: Floats) -> Floats:
    """A row (1, x, x²) for each frame, padded with zeros to whole blocks and registers."""
    count, width = frames.shape
    rows = np.zeros((count + -count % BLOCK, 1 + 2 * width + -(1 + 2 * width) % _LANES), "f4")
    rows[:, 0] = 1
    rows[:count, 1 : 1 + width] = frames
    rows[:count, 1 + width : 1 + 2 * width] = np.square(frames, dtype=np.float32)
    return rows


@inlined
def _exp(x: Any) -> Any:
    """eˣ for x ≤ 0 to six digits, in arithmetic that vectorises, as the library's does not."""
    y = max(x, np.float32(-24)) * np.float32(1 / 16)
    z = np.float32(1)
    for k in range(9, 0, -1):
        z = np.float32(1) + y * z * np.float32(1 / k)
    z *= z
    z *= z
    z *= z
    return z * z


@_vectorised
def score_block(
    first: Ints, terms: Floats, rows: Floats, state: int, start: int, each: Floats, scores: Floats
) -> None:
    """Fill `scores[state]` with the log likelihoods of the frames from `start`."""
    size = first[state + 1] - first[state]
    for k in range(size):
        gaussian = np.uint64(first[state] + k)
        for t in range(0, BLOCK, 4):
            # Four frames at a time, so that each term is loaded once for all of them.
            at, one = np.uint64(start + t), np.uint64(1)
            a = b = c = d = np.float32(0)
            for column in range(terms.shape[1]):
                term = terms[gaussian, column]
                a += term * rows[at, column]
                b += term * rows[at + one, column]
                c += term * rows[at + one + one, column]
                d += term * rows[at + one + one + one, column]
            each[k, t], each[k, t + 1], each[k, t + 2], each[k, t + 3] = a, b, c, d
    for t in range(BLOCK):
        scores[state, t] = each[0, t]
    if size > 1:
        for k in range(1, size):
            for t in range(BLOCK):
                scores[state, t] = max(scores[state, t], each[k, t])
        for k in range(size):
            for t in range(BLOCK):
                each[k, t] = _exp(each[k, t] - scores[state, t])
        for t in range(BLOCK):
            total = np.float32(0)
            for k in range(size):
                total += each[k, t]
            scores[state, t] += np.log(total)


@_vectorised
def score_all(packed: Packed, rows: Floats) -> Floats:
    """[states, rows]."""
    states = len(packed.first) - 1
    found, scores = np.empty((states, len(rows)), np.float32), np.empty((states, BLOCK), np.float32)
    each = np.empty((len(packed.terms), BLOCK), np.float32)
    for start in range(0, len(rows), BLOCK):
        for state in range(states):
            score_block(packed.first, packed.terms, rows, state, start, each, scores)
            for t in range(BLOCK):
                found[state, start + t] = scores[state, t]
    return found


@_vectorised
def accumulate(
    packed: Packed, rows: Floats, times: Ints, states: Ints, weights: Floats, moments: Floats
) -> None:
    first, terms = packed
    shares = np.empty(len(terms), np.float32)
    for i in range(len(times)):
        time, start, size = times[i], first[states[i]], first[states[i] + 1] - first[states[i]]
        best = np.float32(-3e38)
        for k in range(size):
            score = np.float32(0)
            for column in range(terms.shape[1]):
                score += terms[start + k, column] * rows[time, column]
            shares[k], best = score, max(best, score)
        total = 0.0
        for k in range(size):
            shares[k] = _exp(shares[k] - best)
            total += shares[k]
        for k in range(size):
            if shares[k] > 1e-6:
                weight = weights[i] * shares[k] / total
                for column in range(moments.shape[1]):
                    moments[start + k, column] += weight * rows[time, column]
