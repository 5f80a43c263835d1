"""Passes that change what the states or the features are, keeping the old models' alignments."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ulimi.hmm.baum_welch import Expectations, align, maximise
from ulimi.hmm.model import Hmms
from ulimi.hmm.projection import Projection
from ulimi.hmm.shards import Item
from ulimi.hmm.tying import Tying
from ulimi.parallel import ordered_map
from ulimi.units import Floats, Ints


@dataclass(frozen=True, eq=False)
class Contexts:
    """The triphone states that occur, with the moments of their frames and their `stays`."""

    triphones: Ints
    moments: Floats
    stays: Floats

    def tied(self, projection: Projection, tying: Tying, prior: float) -> Hmms:
        """Models with one Gaussian for each of these tied states."""
        hmms, states = Hmms.flat(projection, tying), tying.states(self.triphones)
        moments = _sum_by(states, self.moments, len(tying))
        stays = np.bincount(states, self.stays, len(tying)).astype(float)
        return maximise(hmms, Expectations(moments, stays), prior)


def count_contexts(
    hmms: Hmms, projection: Projection, shards: Sequence[Iterable[Item]], jobs: int
) -> Contexts:
    """Moments under `projection`, from the alignments of `hmms`."""
    keys, totals = np.zeros(0, np.int64), np.zeros((0, 2 + 2 * projection.matrix.shape[1]))
    for own, sums in ordered_map(partial(_count, hmms, projection), shards, jobs):
        if len(new := np.setdiff1d(own, keys, assume_unique=True)):
            places = np.searchsorted(keys, new)
            keys, totals = np.insert(keys, places, new), np.insert(totals, places, 0, axis=0)
        totals[np.searchsorted(keys, own)] += sums
    return Contexts(np.transpose(np.unravel_index(keys, _shape(hmms))), totals[:, 1:], totals[:, 0])


def _count(hmms: Hmms, projection: Projection, items: Iterable[Item]) -> tuple[Ints, Floats]:
    keys, totals = [np.zeros(0, np.int64)], [np.zeros((0, 2 + 2 * projection.matrix.shape[1]))]
    for item, _, found in align(hmms, items):
        if found:
            nodes, rows = np.unique(found.nodes, return_inverse=True)
            frames = projection(item.frames)
            powers = np.c_[np.ones(len(frames)), frames, frames**2]
            moments = _sum_by(rows, powers, len(nodes), found.times, found.chances)
            totals.append(np.c_[np.bincount(rows, found.stays), moments])
            triphones = item.triphones[item.graph.states[nodes]]
            keys.append(np.ravel_multi_index(tuple(triphones.T), _shape(hmms)))
    seen, rows = np.unique(np.concatenate(keys), return_inverse=True)
    return seen, _sum_by(rows, np.concatenate(totals), len(seen))


def sum_classes(
    hmms: Hmms, tying: Tying, shards: Sequence[Iterable[Item]], jobs: int
) -> tuple[Floats, Floats]:
    """The count and the sum of the unprojected frames of each of the states of `tying`."""
    totals = np.zeros((len(tying), 1 + len(hmms.projection.centre)))
    for part in ordered_map(partial(_sum_classes, hmms, tying), shards, jobs):
        totals += part
    return totals[:, 0], totals[:, 1:]


def _sum_classes(hmms: Hmms, tying: Tying, items: Iterable[Item]) -> Floats:
    totals = np.zeros((len(tying), 1 + len(hmms.projection.centre)))
    for item, frames, found in align(hmms, items):
        if found:
            states = tying.states(item.triphones)[item.graph.states[found.nodes]]
            present, rows = np.unique(states, return_inverse=True)
            values = np.c_[np.ones(len(frames)), item.frames]
            totals[present] += _sum_by(rows, values, len(present), found.times, found.chances)
    return totals


def _shape(hmms: Hmms) -> tuple[int, ...]:
    units, positions = hmms.tying.roots.shape
    return units, units, units, positions


def _sum_by(
    groups: Ints, values: Floats, size: int, rows: Ints | None = None, weights: Floats | None = None
) -> Floats:
    """Add `weights[i]` times row `rows[i]` of the values to group `groups[i]`."""
    from scipy.sparse import coo_array

    rows = np.arange(len(groups)) if rows is None else rows
    weights = np.ones(len(groups)) if weights is None else weights
    return np.asarray(coo_array((weights, (groups, rows)), (size, len(values))) @ values)
