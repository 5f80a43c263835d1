"""Linear SVMs, one against all, on sparse rows.

    min over w, d of  ½‖w‖² + Σ_i c_i · max(0, 1 − y_i (w · x_i + d))

by dual coordinate descent (Hsieh et al., 2008). LIBLINEAR does the same, but it copies the rows at
twice their size, passes over them once for each language, and cannot centre them. N-gram vectors
all point much the same way, and without centring the descent takes hundreds of passes.
"""

from dataclasses import dataclass

import numpy as np

from ulimi.lattice.compiled import compiled
from ulimi.units import Floats, Ints

_MOST_PASSES = 200


@dataclass(frozen=True, eq=False)
class Rows:
    """Row i has `values` in `columns`, both at `first[i] : first[i + 1]`."""

    first: Ints
    columns: Ints
    values: Floats
    width: int


def fit_svms(
    rows: Rows, classes: Ints, costs: Floats, tolerance: float = 0.02
) -> tuple[Floats, Floats]:
    """Weights [width, classes] and an offset for each class.

    The offset is the weight of a constant feature as long as a typical centred row, so it is
    penalised alike whatever the rows' scale. `tolerance` is the error allowed in a margin.
    """
    sparse = rows.first, rows.columns, rows.values
    mean, along_mean, lengths = _moments(*sparse, rows.width)
    constant = max(float(lengths.mean()), 1e-30)
    signs = np.where(classes[:, None] == np.arange(classes.max() + 1), 1.0, -1.0)
    duals, weights = np.zeros(signs.shape), np.zeros((rows.width, signs.shape[1]), np.float32)
    # The true weights are `weights − totals · mean`, which would be dense to update.
    totals, weights_on_mean = np.zeros((2, signs.shape[1]))
    shifts = mean @ mean - along_mean + constant
    random = np.random.default_rng(0)
    for _ in range(_MOST_PASSES):
        state = duals, weights, totals, weights_on_mean
        geometry = along_mean, shifts, lengths + constant
        if (
            _descend(random.permutation(len(classes)), *sparse, signs, costs, *geometry, *state)
            < tolerance
        ):
            break
    for column, total in enumerate(totals):
        weights[:, column] -= total * mean
    return weights, totals * (constant + mean @ mean) - weights_on_mean


@compiled
def _moments(
    first: Ints, columns: Ints, values: Floats, width: int
) -> tuple[Floats, Floats, Floats]:
    """The mean row, each row's product with it, and each centred row's squared length."""
    count = len(first) - 1
    mean, along_mean, lengths = np.zeros(width), np.zeros(count), np.zeros(count)
    for at in range(first[-1]):
        mean[columns[at]] += values[at] / count
    for row in range(count):
        for at in range(first[row], first[row + 1]):
            along_mean[row] += values[at] * mean[columns[at]]
            lengths[row] += float(values[at]) ** 2
    return mean, along_mean, np.maximum(lengths - 2 * along_mean + (mean * mean).sum(), 0.0)


@compiled
def _descend(
    order: Ints,
    first: Ints,
    columns: Ints,
    values: Floats,
    signs: Floats,
    costs: Floats,
    along_mean: Floats,
    shifts: Floats,
    curvatures: Floats,
    duals: Floats,
    weights: Floats,
    totals: Floats,
    weights_on_mean: Floats,
) -> float:
    """One pass over the rows. Returns the largest error in a margin that it found."""
    classes = signs.shape[1]
    products, steps = np.zeros(classes, np.float32), np.zeros(classes, np.float32)
    worst = 0.0
    for row in order:
        products[:] = 0
        for at in range(first[row], first[row + 1]):
            column, value = np.uint32(columns[at]), values[at]
            for k in range(classes):
                products[k] += value * weights[column, k]
        for k in range(classes):
            score = products[k] - weights_on_mean[k] + totals[k] * shifts[row]
            gradient = signs[row, k] * score - 1.0
            dual = min(max(duals[row, k] - gradient / curvatures[row], 0.0), costs[row])
            if dual != duals[row, k]:
                worst = max(worst, abs(gradient))
            steps[k] = (dual - duals[row, k]) * signs[row, k]
            duals[row, k] = dual
            totals[k] += steps[k]
            weights_on_mean[k] += steps[k] * along_mean[row]
        if steps.any():
            for at in range(first[row], first[row + 1]):
                column, value = np.uint32(columns[at]), values[at]
                for k in range(classes):
                    weights[column, k] += value * steps[k]
    return worst
