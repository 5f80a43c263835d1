"""Viterbi search by token passing, with the language models applied on the way.

A *path* is a row of integers and a score. Two paths at one node are merged when their language
model's state and their label are the same. Where a path reaches a junction it leaves a *boundary*,
from which the answer is traced back.
"""

from typing import Any, NamedTuple

import numpy as np

from ulimi.hmm.emissions import BLOCK, Scorer, score_block
from ulimi.hmm.graph import Graph
from ulimi.lattice.compiled import compiled, inlined
from ulimi.units import Floats, Ints

NODE, HISTORY, LABEL, ORIGIN, FRAME = range(5)
"""The columns of paths and boundaries. `ORIGIN` is the boundary at which the token began."""

_NEXT = 4  # for a path, in place of `FRAME`: another path at the same node
FILLER = -2.0
"""The log probability of silence or noise, which leave the history as it is."""


class Grammar(NamedTuple):
    """Every language's back-off automaton in one, with the fields of `NgramModel`.

    `homes` is each state's empty history. Label n is word `words[n]` of the automaton whose empty
    history is `roots[n]`, or silence or noise if that is negative. `starts` is by language.
    """

    first: Ints
    labels: Ints
    weights: Floats
    targets: Ints
    backoffs: Ints
    backoff_weights: Floats
    finals: Floats
    homes: Ints
    words: Ints
    roots: Ints
    starts: Ints


class Limits(NamedTuple):
    scale: float
    penalty: float
    beam: float
    language_beam: float
    most_paths: int
    lattice_beam: float


class Searched(NamedTuple):
    """`arrivals` has a row (source, target, label, score) for each way to a boundary.

    For each language, `lasted` is the number of frames for which it was in the beam, and `ends`
    and `finals` are the boundary and the score of its best whole path.
    """

    boundaries: Ints
    scores: Floats
    arrivals: Floats
    lasted: Ints
    ends: Ints
    finals: Floats


@compiled
def look_up(grammar: Grammar, state: Any, label: int) -> tuple[float, Any]:
    """A label's log probability, and the next state. After a switch the history is empty."""
    word, root = grammar.words[label], grammar.roots[label]
    state = np.int64(state if grammar.homes[state] == root else root)
    if word < 0:
        return FILLER, state
    weight = 0.0
    while state != root:
        low, high = np.int64(grammar.first[state]), np.int64(grammar.first[state + 1])
        while low < high:
            middle = (low + high) // 2
            if grammar.labels[middle] == word:
                return weight + grammar.weights[middle], np.int64(grammar.targets[middle])
            low, high = (middle + 1, high) if grammar.labels[middle] < word else (low, middle)
        weight, state = weight + grammar.backoff_weights[state], np.int64(grammar.backoffs[state])
    arc = grammar.first[root] + word
    return weight + grammar.weights[arc], np.int64(grammar.targets[arc])


@compiled
def search(
    graph: Graph,
    languages: Ints,
    labels: Ints,
    grammar: Grammar,
    scorer: Scorer,
    frames: int,
    limits: Limits,
) -> Searched:
    count, size = len(graph.starts), len(grammar.starts)
    paths, scores = np.zeros((count, 5), np.int32), np.zeros(count)
    for i in range(count):
        paths[i, NODE], paths[i, LABEL], paths[i, ORIGIN] = graph.starts[i], -1, i
        paths[i, HISTORY] = grammar.starts[languages[graph.starts[i]]]
    boundaries, reached, made = paths.copy(), scores.copy(), count
    arrivals, arrived = np.empty((0, 4)), 0
    later, later_scores = paths.copy(), scores.copy()
    heads, lasted = np.full(len(graph.states), -1, np.int32), np.zeros(size, np.int64)
    cuts, best, beam = np.full(size, -np.inf), np.zeros(size), limits.beam

    for t in range(frames):
        arcs = 0
        for path in range(count):
            arcs += graph.exits[paths[path, NODE]] - graph.first[paths[path, NODE]]
        later, later_scores = _room(later, arcs), _room(later_scores, arcs)
        old, new = (paths, scores), (later, later_scores)
        count = _advance(
            graph, languages, labels, grammar, scorer, t, limits, beam, old, count, new, heads, best
        )
        paths, scores, later, later_scores = later, later_scores, paths, scores

        leader, kept, arcs = best.max(), 0, 0
        for language in range(size):
            cuts[language] = max(best[language] - beam, leader - limits.language_beam)
            lasted[language] += best[language] > cuts[language]
        for path in range(count):
            node = paths[path, NODE]
            heads[node] = -1
            if scores[path] > cuts[languages[node]] or t == frames - 1:
                for column in range(_NEXT):
                    paths[kept, column] = paths[path, column]
                scores[kept] = scores[path]
                kept += 1
                arcs += graph.first[node + 1] - graph.exits[node]
        beam = 0.95 * beam if kept > limits.most_paths else min(1.05 * beam, limits.beam)

        paths, scores = _room(paths, kept + arcs), _room(scores, kept + arcs)
        boundaries, reached = _room(boundaries, made + arcs), _room(reached, made + arcs)
        if limits.lattice_beam:
            arrivals = _room(arrivals, arrived + arcs)
        count, arrived = _arrive(
            graph, paths, scores, kept, heads, made, arrivals, arrived, limits.lattice_beam
        )
        for path in range(kept, count):
            heads[paths[path, NODE]] = -1
            for column in range(FRAME):
                boundaries[made, column] = paths[path, column]
            boundaries[made, FRAME], reached[made] = t + 1, scores[path]
            paths[path, LABEL], paths[path, ORIGIN] = -1, made
            made += 1

    ends, finals = np.full(size, -1), np.full(size, -np.inf)
    for path in range(count):
        node = paths[path, NODE]
        # A recording may stop in mid-word. Such a path counts only if no other is in the beam.
        last = limits.scale * grammar.finals[paths[path, HISTORY]]
        score = scores[path] + (last if graph.ends[node] else -2 * limits.beam)
        if score > finals[languages[node]]:
            ends[languages[node]], finals[languages[node]] = paths[path, ORIGIN], score
    return Searched(boundaries[:made], reached[:made], arrivals[:arrived], lasted, ends, finals)


@compiled
def _room(array: Any, rows: int) -> Any:
    while len(array) < rows:
        array = np.concatenate(
            (array, np.empty((len(array) + 1024, *array.shape[1:]), array.dtype))
        )
    return array


@inlined
def _place(paths: Ints, heads: Ints, node: int, history: int, label: int) -> int:
    """The path that a new one would merge with, or −1."""
    path = heads[node]
    while path >= 0 and (paths[path, HISTORY] != history or paths[path, LABEL] != label):
        path = paths[path, _NEXT]
    return path  # type: ignore[no-any-return]


@compiled
def _advance(
    graph: Graph,
    languages: Ints,
    labels: Ints,
    grammar: Grammar,
    scorer: Scorer,
    t: int,
    limits: Limits,
    beam: float,
    old: tuple[Ints, Floats],
    count: int,
    new: tuple[Ints, Floats],
    heads: Ints,
    best: Floats,
) -> int:
    """Move each path on by frame t. Fills in each language's `best`, and gives the new count."""
    (paths, scores), (later, later_scores) = old, new
    first, terms, rows, blocks, emitted, each = scorer
    best[:] = -np.inf
    made, block, offset = 0, t // BLOCK, t % BLOCK
    for path in range(count):
        node, looked_up = paths[path, NODE], -1
        weight, following = 0.0, 0
        for arc in range(graph.first[node], graph.exits[node]):
            target, label, history = graph.targets[arc], labels[arc], paths[path, HISTORY]
            state, score = graph.states[target], scores[path] + graph.weights[arc]
            if label < 0:
                label = paths[path, LABEL]
            else:
                if label != looked_up:
                    weight, following = look_up(grammar, history, label)
                    weight = limits.scale * weight - limits.penalty * (grammar.words[label] >= 0)
                    looked_up = label
                score, history = score + weight, following
            if blocks[state] != block:
                blocks[state] = block
                score_block(first, terms, rows, state, t - offset, each, emitted)
            score += emitted[state, offset]
            language = languages[target]
            if not score > best[language] - beam:
                continue
            best[language] = max(best[language], score)
            at = _place(later, heads, target, history, label)
            if at < 0:
                later[made, NODE], later[made, HISTORY], later[made, LABEL] = target, history, label
                later[made, ORIGIN], later_scores[made] = paths[path, ORIGIN], score
                later[made, _NEXT], heads[target] = heads[target], made
                made += 1
            elif score > later_scores[at]:
                later[at, ORIGIN], later_scores[at] = paths[path, ORIGIN], score
    return made


@compiled
def _arrive(
    graph: Graph,
    paths: Ints,
    scores: Floats,
    count: int,
    heads: Ints,
    boundary: int,
    arrivals: Floats,
    arrived: int,
    lattice_beam: float,
) -> tuple[int, int]:
    """Add the paths that reach a junction. They will be the boundaries from `boundary` on."""
    made = count
    for path in range(count):
        node, history = paths[path, NODE], paths[path, HISTORY]
        for arc in range(graph.exits[node], graph.first[node + 1]):
            target, score = graph.targets[arc], scores[path] + graph.weights[arc]
            at = heads[target]
            while at >= 0 and paths[at, HISTORY] != history:
                at = paths[at, _NEXT]
            if at < 0:
                at, made = made, made + 1
                paths[at, NODE], paths[at, HISTORY], scores[at] = target, history, -np.inf
                paths[at, _NEXT], heads[target] = heads[target], at
            if score > scores[at]:
                paths[at, LABEL], paths[at, ORIGIN] = paths[path, LABEL], paths[path, ORIGIN]
                scores[at] = score
            if score > scores[at] - lattice_beam and lattice_beam:
                arrivals[arrived, 0], arrivals[arrived, 1] = (
                    paths[path, ORIGIN],
                    boundary + at - count,
                )
                arrivals[arrived, 2], arrivals[arrived, 3] = paths[path, LABEL], score
                arrived += 1
    return made, arrived
