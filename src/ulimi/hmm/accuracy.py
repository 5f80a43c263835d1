"""Phone, letter and word error rates."""

from collections.abc import Iterable, Sequence

import numpy as np


def edit_distance(reference: Sequence[str], found: Sequence[str]) -> int:
    """The fewest substitutions, deletions and insertions that turn one into the other."""
    steps, symbols = np.arange(len(found) + 1), np.array(found, str)
    row = steps
    for done, symbol in enumerate(reference, 1):
        row = np.append(done, np.minimum(row[1:] + 1, row[:-1] + (symbols != symbol)))
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])


def error_rate(pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> float:
    """Errors for each token of the references, from pairs of a reference and what was found."""
    errors = total = 0
    for reference, found in pairs:
        errors, total = errors + edit_distance(reference, found), total + len(reference)
    return errors / max(total, 1)
