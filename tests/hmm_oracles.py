"""Small random HMMs, and their likelihoods by listing every path."""

from itertools import combinations, pairwise

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm

from ulimi.hmm.gaussians import Mixtures
from ulimi.hmm.model import Hmms
from ulimi.hmm.projection import Projection
from ulimi.hmm.tying import LEFT, RIGHT, Tying
from ulimi.hmm.units import SHARED, SILENCE, Inventory

INVENTORY = Inventory((SILENCE, "a", "b", "a", "c"), (SHARED, 0, 0, 1, 1))
WIDTH = 2


def random_hmms(random, positions):
    """Each state of each spoken unit asks about its left neighbour, then its right."""
    units = len(INVENTORY)
    roots, forks, states = np.zeros((units, positions), int), [], positions
    roots[0] = range(positions)
    for unit in range(1, units):
        for position in range(positions):
            forks.append((RIGHT, random.integers(6), states, states + 1))
            forks.append((LEFT, random.integers(6), ~(len(forks) - 1), states + 2))
            roots[unit, position], states = ~(len(forks) - 1), states + 3
    tying = Tying(roots, np.array(forks), random.random((6, units)) < 0.5)
    first = np.r_[0, np.cumsum(random.integers(1, 4, states))]
    shape = (first[-1], WIDTH)
    mixtures = Mixtures(first, None, random.normal(0, 1.5, shape), random.uniform(0.3, 2, shape))
    mixtures = mixtures.weighed(random.uniform(0.2, 1, first[-1]))
    projection = Projection(np.zeros(WIDTH), np.eye(WIDTH))
    return Hmms(projection, tying, mixtures, random.uniform(0.2, 0.8, states))


def densities(mixtures, frames):
    """[states, frames], from SciPy's normal distribution."""
    each = norm.logpdf(frames, mixtures.means[:, None], np.sqrt(mixtures.variances)[:, None])
    each = each.sum(axis=2) + np.log(mixtures.weights)[:, None]
    return np.array([logsumexp(each[a:b], axis=0) for a, b in pairwise(mixtures.first)])


def tied_states(tying, units):
    """A neighbour in another language counts as silence."""
    states = []
    for left, unit, right in zip([0, *units], units, [*units[1:], 0], strict=False):
        own = INVENTORY.languages[unit]
        sides = {LEFT: left, RIGHT: right}
        for link in tying.roots[unit]:
            while link < 0:
                side, question, outside, inside = tying.forks[~link]
                neighbour = sides[side] if INVENTORY.languages[sides[side]] == own else 0
                link = inside if tying.questions[question, neighbour] else outside
            states.append(link)
    return states


def paths(hmms, scores, units):
    """Every way for these units to take the frames: its log likelihood, and each frame's state."""
    states, frames = tied_states(hmms.tying, units), scores.shape[1]
    for cuts in combinations(range(1, frames), len(states) - 1):
        lengths, stays = np.diff([0, *cuts, frames]), hmms.stays[states]
        taken = np.repeat(states, lengths)
        moves = (lengths - 1) @ np.log(stays) + np.log(1 - stays).sum()
        yield scores[taken, np.arange(frames)].sum() + moves, taken
