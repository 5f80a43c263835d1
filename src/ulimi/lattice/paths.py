"""Sums and maxima over a lattice's paths: posteriors, the best path and pruning."""

import math

import numpy as np

from ulimi.errors import UsageError
from ulimi.lattice.compiled import compiled
from ulimi.lattice.graph import Lattice
from ulimi.lattice.scales import Scales
from ulimi.units import Floats, Ints


def transitions(lattice: Lattice, scales: Scales) -> Floats:
    """P(arc | its source node), whose product along a path is that path's equation 7.

    The backward pass is in the log domain, so no score is too large or too small.
    """
    return _transitions(lattice.source, lattice.target, lattice.weights(scales))


def posteriors(lattice: Lattice, scales: Scales) -> Floats:
    """For each arc, the sum of equation 7 over the paths through it."""
    return _flow(lattice.source, lattice.target, transitions(lattice, scales))


def best_path(lattice: Lattice, scales: Scales) -> Lattice:
    """The likeliest path, as a lattice that keeps its scores and times."""
    _, last_arc = longest(lattice.source, lattice.target, lattice.weights(scales), lattice.nodes)
    arcs = [last_arc[-1]]
    while node := lattice.source[arcs[-1]]:
        arcs.append(last_arc[node])
    return lattice.take(np.array(arcs)).connected(0, lattice.nodes - 1)


def spoken_words(path: Lattice) -> list[str]:
    """The words of a lattice that has one path, without its fillers."""
    return [path.words[label] for label in path.label[path.spoken]]


def shortfalls(lattice: Lattice, scales: Scales) -> Floats:
    """For each arc, how far the best path through it scores below the best of all."""
    source, target, weights = lattice.source, lattice.target, lattice.weights(scales)
    before, _ = longest(source, target, weights, lattice.nodes)
    last = lattice.nodes - 1
    mirrored = last - target[::-1], last - source[::-1], weights[::-1].copy()
    after = longest(*mirrored, lattice.nodes)[0][::-1]
    shortfall: Floats = before[-1] - (before[source] + weights + after[target])
    return shortfall


def prune(lattice: Lattice, scales: Scales, beam: float) -> Lattice:
    """Keep the arcs of every path whose log score is within `beam` of the best."""
    if not beam >= 0:
        raise UsageError(f"the beam must be 0 or more, not {beam}")
    rounding = 1e-12 * np.abs(lattice.weights(scales)).sum()
    kept = shortfalls(lattice, scales) <= beam + rounding
    return lattice.take(kept).connected(0, lattice.nodes - 1)


@compiled
def longest(source: Ints, target: Ints, weights: Floats, nodes: int) -> tuple[Floats, Ints]:
    """The best score from node 0 to each node, and the arc by which it arrives."""
    score = np.full(nodes, -np.inf)
    score[0] = 0.0
    last_arc = np.zeros(nodes, np.int64)
    for arc in range(len(source)):
        if score[source[arc]] + weights[arc] > score[target[arc]]:
            score[target[arc]] = score[source[arc]] + weights[arc]
            last_arc[target[arc]] = arc
    return score, last_arc


@compiled
def _transitions(source: Ints, target: Ints, weights: Floats) -> Floats:
    # A node's backward score is peak + log(total): a running log-sum-exp, with one exp an arc.
    nodes = target[-1] + 1
    peak, total = np.full(nodes, -np.inf), np.zeros(nodes)
    peak[-1], total[-1] = 0.0, 1.0
    onward = np.empty(len(source))
    node, backward = -1, 0.0
    for arc in range(len(source) - 1, -1, -1):
        if target[arc] != node:
            node = target[arc]
            backward = peak[node] + math.log(total[node])
        onward[arc] = score = weights[arc] + backward
        before = source[arc]
        if score > peak[before]:
            total[before] = total[before] * math.exp(peak[before] - score) + 1.0
            peak[before] = score
        else:
            total[before] += math.exp(score - peak[before])
    for arc in range(len(source)):
        onward[arc] = math.exp(onward[arc] - peak[source[arc]]) / total[source[arc]]
    return onward


@compiled
def _flow(source: Ints, target: Ints, transition: Floats) -> Floats:
    visit = np.zeros(target[-1] + 1)
    visit[0] = 1.0
    posterior = np.empty(len(source))
    for arc in range(len(source)):
        posterior[arc] = visit[source[arc]] * transition[arc]
        visit[target[arc]] += posterior[arc]
    return posterior
