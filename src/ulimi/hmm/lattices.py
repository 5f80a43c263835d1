"""The decoder's lattices, and a second pass that is confined to one.

Here a lattice's labels index the decoder's `labels`, and its times are frames. Each node has one
unit before it and one after it, so an arc's cross-word triphones are known from its neighbours.
"""

from dataclasses import replace

import numpy as np

from ulimi.hmm.decoding import Decoder, Hypothesis
from ulimi.lattice.compiled import compiled
from ulimi.lattice.graph import NULL, Lattice
from ulimi.lattice.paths import prune, shortfalls
from ulimi.lattice.scales import Scales
from ulimi.units import Floats, Ints


def lattice_of(decoder: Decoder, found: Hypothesis) -> Lattice:
    """Every path of a search with a `lattice_beam`, which found at least one token.

    The insertion penalty goes into the language scores, so that with α = 1 / scale the best path
    is the decoder's own.
    """
    arcs, weights = found.arrivals, decoder.weights
    assert arcs, "the search had no lattice beam"
    frames, finals = arcs.frames, arcs.finals
    if not np.isfinite(finals).any():  # the speech stops in mid-word
        finals = np.where(frames == found.tokens[-1].end, 0.0, -np.inf)
    ends, end = np.flatnonzero(np.isfinite(finals)), len(frames)
    penalties = weights.penalty / weights.scale * (decoder.grammar.words[arcs.label] >= 0)
    return Lattice(
        np.r_[np.where(frames[arcs.source], arcs.source, 0), ends],
        np.r_[arcs.target, np.full(len(ends), end)],
        np.r_[arcs.label, np.full(len(ends), NULL)],
        np.r_[arcs.acoustic, np.zeros(len(ends))],
        np.r_[arcs.language - penalties, finals[ends]],
        tuple(label.text for label in decoder.labels),
        np.r_[frames, frames[ends[0]]].astype(float),
    ).connected(0, end)


def beam_for(lattice: Lattice, scales: Scales, arcs: int) -> float:
    """The beam that would leave about so many arcs."""
    behind = np.sort(shortfalls(lattice, scales))
    return max(0.0, float(behind[min(arcs, len(behind) - 1)]))


def second_pass(decoder: Decoder, lattice: Lattice, frames: Floats, beam: float) -> Lattice:
    """The paths within `beam` of the best, once each arc is aligned again with other models.

    Tokens keep their first and last frames, and their states move freely between those.
    """
    hmms, positions = decoder.hmms, decoder.hmms.tying.roots.shape[1]
    arcs = np.flatnonzero(lattice.label != NULL)
    source, target, label = lattice.source[arcs], lattice.target[arcs], lattice.label[arcs]
    edges = np.array([(token.units[0], token.units[-1]) for token in decoder.labels])
    before, after = np.zeros((2, lattice.nodes), int)  # silence, at the lattice's two ends
    after[source], before[target] = edges[label].T
    kinds, kind = np.unique(
        np.c_[before[source], label, after[target]], axis=0, return_inverse=True
    )

    padded = [(left, *decoder.labels[token].units, right) for left, token, right in kinds.tolist()]
    triphones = [units[n : n + 3] for units in padded for n in range(len(units) - 2)]
    table = np.c_[
        np.repeat(triphones, positions, axis=0), np.tile(range(positions), len(triphones))
    ]
    first = np.cumsum([0, *(positions * (len(units) - 2) for units in padded)])
    acoustic = np.zeros(lattice.arcs)
    acoustic[arcs] = _align(
        hmms.mixtures.log_likelihoods(hmms.projection(frames)),
        np.log([hmms.stays, 1 - hmms.stays]),
        hmms.tying.states(table),
        np.c_[first[kind], first[kind + 1], lattice.times[source], lattice.times[target]].astype(
            int
        ),
    )
    return prune(replace(lattice, acoustic=acoustic), Scales(1 / decoder.weights.scale), beam)


def finished(lattice: Lattice, frame_seconds: float) -> Lattice:
    """With times in seconds, and only the words that it uses."""
    used, label = np.unique(np.r_[NULL, lattice.label], return_inverse=True)
    return replace(
        lattice,
        label=(label[1:] - 1).astype(np.int32),
        words=tuple(lattice.words[word] for word in used[1:]),
        times=lattice.times * frame_seconds,
    )


@compiled
def _align(emitted: Floats, transitions: Floats, states: Ints, spans: Ints) -> Floats:
    """For each span of `states` and of frames, the best way through the one in the other."""
    stay, leave = transitions[0], transitions[1]
    found = np.empty(len(spans))
    for arc in range(len(spans)):
        chain, start, end = states[spans[arc, 0] : spans[arc, 1]], spans[arc, 2], spans[arc, 3]
        scores = np.full(len(chain), -np.inf)
        scores[0] = emitted[chain[0], start]
        for t in range(start + 1, end):
            for j in range(len(chain) - 1, -1, -1):
                entering = scores[j - 1] + leave[chain[j - 1]] if j else -np.inf
                scores[j] = max(scores[j] + stay[chain[j]], entering) + emitted[chain[j], t]
        found[arc] = scores[-1] + leave[chain[-1]]
    return found
