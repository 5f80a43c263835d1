"""What stands in for the silence that pads every input to 30 s.

Whisper loses accuracy without its padding, but the padding's keys and values hardly depend on the
speech. So they are computed once, and each head's 1,500 rows are merged into a few by k-means. A
merged row that stands for n positions gets log n added to its attention score, because

    Σ_i exp(q·k_i) v_i  ≈  Σ_c exp(q·k̄_c + log n_c) v̄_c.
"""

from dataclasses import dataclass

import numpy as np

from ulimi.units import Floats, Ints

ROWS = 64
_ITERATIONS = 8


@dataclass(frozen=True, eq=False)
class MergedRows:
    """One layer's padding: `keys` and `values` are [heads, ROWS, head width].

    `members` is [heads, positions]: the row that each position was merged into.
    """

    keys: Floats
    values: Floats
    members: Ints

    def counts(self) -> Ints:
        """[positions, heads, 1, ROWS]: how many positions from each one on a row stands for."""
        member = self.members.T[:, :, None, None] == np.arange(ROWS)
        return np.cumsum(member[::-1], axis=0, dtype=np.int16)[::-1]


@dataclass(frozen=True, eq=False)
class Padding:
    """Merged rows for each encoder layer, and the final states [positions, width]."""

    layers: list[MergedRows]
    states: Floats


def merge(keys: Floats, values: Floats) -> MergedRows:
    """Merge one layer's [heads, positions, head width] rows.

    The start is fixed and the iterations few, so every machine builds nearly the same rows.
    """
    positions = keys.shape[1]
    centres = keys[:, np.linspace(0, positions - 1, ROWS).astype(int)]
    for _ in range(_ITERATIONS):
        closeness = 2 * keys @ centres.mT - np.square(centres).sum(axis=2)[:, None]
        members = closeness.argmax(axis=2)
        shares = (members[:, None] == np.arange(ROWS)[:, None]).astype(np.float32)
        shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1)
        centres = shares @ keys
    return MergedRows(centres, shares @ values, members)


def hide_speech(rows: Floats, speech_frames: int) -> Floats:
    """Replace the first positions, where the priming speech was, by the padding that follows."""
    rows = rows.copy()
    rows[..., :speech_frames, :] = rows[..., speech_frames : 2 * speech_frames, :]
    return rows
