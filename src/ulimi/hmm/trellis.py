"""Forward-backward over a graph, with a beam.

    α_t(j) = b_j(x_t) · Σ_i α_{t−1}(i) · a_ij

α is scaled at each frame so that its largest value is 1, which needs no logarithm for an arc.
Only the nodes in the beam are kept, as records in layers: layer 2t + 1 has those that take frame
t, and layer 2t + 2 the junctions reached after it.
"""

from dataclasses import dataclass

import numpy as np

from ulimi.hmm.emissions import BLOCK, Scorer, score_block
from ulimi.hmm.gaussians import Mixtures
from ulimi.hmm.graph import Graph
from ulimi.lattice.compiled import compiled
from ulimi.units import Floats, Ints

BEAM = 120.0
_WIDEST = 600.0  # e⁻⁶⁰⁰ is near the least number that floating point holds
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True, eq=False)
class Occupancy:
    """The log likelihood of all paths, and where they went.

    Node `nodes[i]`, whose tied state is `states[i]`, took frame `times[i]` with the chance
    `chances[i]`, and also took the next frame with the chance `stays[i]`.
    """

    score: float
    times: Ints
    nodes: Ints
    states: Ints
    chances: Floats
    stays: Floats


def sweep(mixtures: Mixtures, graph: Graph, frames: Floats, beam: float = BEAM) -> Occupancy | None:
    """None if no path fits the frames. A beam that loses every ending is widened once."""
    arcs = np.exp(graph.weights, dtype=float)
    for width in sorted({min(float(beam), _WIDEST), _WIDEST}):
        scorer = Scorer.of(mixtures.packed, frames)
        scale, layers, nodes, entered, alphas = _forward(graph, arcs, scorer, len(frames), width)
        chances, last = np.zeros(len(nodes)), slice(*layers[-2:])
        chances[last] = alphas[last] * graph.ends[nodes[last]]
        if (total := chances[last].sum()) > np.exp(-width):
            chances[last] /= total
            stays = _backward(graph, arcs, layers, nodes, entered, alphas, chances)
            kept = np.flatnonzero(chances > _NEGLIGIBLE)
            kept = kept[graph.states[nodes[kept]] >= 0]
            times = np.searchsorted(layers, kept, side="right") // 2 - 1
            at = nodes[kept]
            score = scale + float(np.log(total))
            return Occupancy(score, times, at, graph.states[at], chances[kept], stays[kept])
    return None


@compiled
def _forward(
    graph: Graph, arcs: Floats, scorer: Scorer, frames: int, beam: float
) -> tuple[float, Ints, Ints, Floats, Floats]:
    """The log of all the scales; the layers; and each record's node and α before and after."""
    size = len(graph.states)
    room = 32 * frames + 2 * size
    layers, slots = np.zeros(2 * frames + 2, np.int64), np.full(size, -1)
    nodes, entered, alphas = np.empty(room, np.int32), np.empty(room), np.empty(room)
    layers[1] = len(graph.starts)
    for i in range(len(graph.starts)):
        nodes[i], alphas[i] = graph.starts[i], 1.0
    scale = 0.0
    for t in range(frames):
        begin = layers[2 * t + 1]
        if begin + size > len(nodes):
            nodes, entered = np.concatenate((nodes, nodes)), np.concatenate((entered, entered))
            alphas = np.concatenate((alphas, alphas))
        records, since = (nodes, entered, alphas), layers[max(0, 2 * t - 1)]
        end = _pass_on(graph.first, graph.exits, graph.targets, arcs, records, slots, since, begin)
        middle, gain = _emit(graph.states, scorer, records, t, begin, end, np.exp(-beam))
        end = _pass_on(
            graph.exits, graph.first[1:], graph.targets, arcs, records, slots, begin, middle
        )
        layers[2 * t + 2], layers[2 * t + 3] = middle, end
        scale += gain
    return scale, layers, nodes[: layers[-1]], entered, alphas


@compiled
def _pass_on(
    first: Ints,
    last: Ints,
    targets: Ints,
    arcs: Floats,
    records: tuple[Ints, Floats, Floats],
    slots: Ints,
    since: int,
    begin: int,
) -> int:
    """Follow some arcs of the records from `since` into a new layer at `begin`. Gives its end."""
    nodes, entered, alphas = records
    end = begin
    for record in range(since, begin):
        for arc in range(first[nodes[record]], last[nodes[record]]):
            target = targets[arc]
            if slots[target] < 0:
                slots[target], nodes[end], entered[end] = end, target, 0.0
                end += 1
            entered[slots[target]] += alphas[record] * arcs[arc]
    for record in range(begin, end):
        slots[nodes[record]], alphas[record] = -1, entered[record]
    return end


@compiled
def _emit(
    states: Ints,
    scorer: Scorer,
    records: tuple[Ints, Floats, Floats],
    t: int,
    begin: int,
    end: int,
    cut: float,
) -> tuple[int, float]:
    """Take frame t, scale and prune. Gives the layer's new end, and the log of its scale."""
    nodes, entered, alphas = records
    first, terms, rows, blocks, scores, each = scorer
    likeliest, best = -np.inf, 0.0
    for record in range(begin, end):
        state = states[nodes[record]]
        if blocks[state] != t // BLOCK:
            blocks[state] = t // BLOCK
            score_block(first, terms, rows, state, t - t % BLOCK, each, scores)
        alphas[record] = scores[state, t % BLOCK]
        likeliest = max(likeliest, alphas[record])
    for record in range(begin, end):
        alphas[record] = entered[record] * np.exp(alphas[record] - likeliest)
        best = max(best, alphas[record])
    kept = begin
    for record in range(begin, end):
        if alphas[record] > cut * best:
            nodes[kept], entered[kept] = nodes[record], entered[record]
            alphas[kept] = alphas[record] / best
            kept += 1
    return kept, likeliest + np.log(best)


@compiled
def _backward(
    graph: Graph,
    arcs: Floats,
    layers: Ints,
    nodes: Ints,
    entered: Floats,
    alphas: Floats,
    chances: Floats,
) -> Floats:
    """Each record hands its chance back to its predecessors, in proportion to what they gave it."""
    slots, stays = np.full(len(graph.states), -1), np.zeros(len(nodes))
    for layer in range(len(layers) - 2, 0, -1):
        for record in range(layers[layer], layers[layer + 1]):
            if chances[record] > _NEGLIGIBLE**2:
                slots[nodes[record]] = record
        for record in range(layers[max(0, layer - 1 - layer % 2)], layers[layer]):
            node = nodes[record]
            for arc in range(graph.first[node], graph.first[node + 1]):
                slot = slots[graph.targets[arc]]
                if slot >= 0:
                    flow = chances[slot] * (alphas[record] * arcs[arc] / entered[slot])
                    chances[record] += flow
                    if graph.targets[arc] == node:
                        stays[record] = flow
        for record in range(layers[layer], layers[layer + 1]):
            slots[nodes[record]] = -1
    return stays
