"""Discriminative training for language identification (the paper's section 4).

    φ = argmax Π_u p_φ(X_u | L_u) / p_φ(X_u)                                          (2)

`hd1` and `hd2` take the transcript for the numerator (4). For the denominator `hd1` takes the best
sequence of units in any language (5), and `hd2` the best in a wrong one (6). `full` sums over all
the sequences of each language's loop (3).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ulimi.hmm.baum_welch import Expectations, align
from ulimi.hmm.decoding import Decoder
from ulimi.hmm.gaussians import FLOOR, Mixtures, parts_of
from ulimi.hmm.graph import transcript_graph
from ulimi.hmm.shards import Item
from ulimi.hmm.trellis import Occupancy, sweep
from ulimi.parallel import ordered_map
from ulimi.units import Floats

SHARPNESS = 4.0
"""A language's posterior is in proportion to exp(SHARPNESS · its log likelihood per frame).

Frames are not independent. Without this every posterior is 0 or 1, and nothing is learnt.
"""

_LEAST = 10.0  # frames' worth of the old Gaussian, so that a rare state is not refitted to a few

_Sides = tuple[Floats, list[tuple[Occupancy, float]], list[tuple[Occupancy, float]], float]


def contrast(
    decoder: Decoder, criterion: str, shards: Sequence[Iterable[Item]], jobs: int = 1
) -> tuple[Floats, Floats, float]:
    """The moments of the numerator and of the denominator, and the log of equation 2."""
    above, below, objective = decoder.hmms.mixtures.zeros(), decoder.hmms.mixtures.zeros(), 0.0
    for part in ordered_map(partial(_contrast, decoder, criterion), shards, jobs):
        above, below, objective = above + part[0], below + part[1], objective + part[2]
    return above, below, objective


def _contrast(
    decoder: Decoder, criterion: str, items: Iterable[Item]
) -> tuple[Floats, Floats, float]:
    hmms, objective = decoder.hmms, 0.0
    totals = Expectations.zeros(hmms), Expectations.zeros(hmms)
    found = _sums(decoder, items) if criterion == "full" else _rivals(decoder, criterion, items)
    for frames, above, below, term in found:
        objective += term
        for total, side in zip(totals, (above, below), strict=True):
            for occupancy, weight in side:
                total.add(hmms, frames, occupancy, weight)
    return totals[0].moments, totals[1].moments, objective


def _rivals(decoder: Decoder, criterion: str, items: Iterable[Item]) -> Iterator[_Sides]:
    hmms, languages = decoder.hmms, range(len(decoder.grammar.starts))
    rivals = [
        decoder.among([other for other in languages if other != own or criterion == "hd1"])
        for own in languages
    ]
    for item, frames, right in align(hmms, items):
        if right and (best := rivals[item.language].decode(item.frames)) and best.tokens:
            words = [token.units for token in best.tokens]
            graph = hmms.bind(*transcript_graph(words, hmms.tying.roots.shape[1], pauses=False))
            if wrong := sweep(hmms.mixtures, graph, frames):
                yield frames, [(right, 1.0)], [(wrong, 1.0)], right.score - wrong.score


def _sums(decoder: Decoder, items: Iterable[Item]) -> Iterator[_Sides]:
    hmms = decoder.hmms
    loops = [decoder.loop(language) for language in range(len(decoder.grammar.starts))]
    for item in items:
        frames = hmms.projection(item.frames)
        swept = (sweep(hmms.mixtures, loop, frames, decoder.weights.beam) for loop in loops)
        if len(found := [one for one in swept if one]) == len(loops):
            scores = SHARPNESS * np.array([one.score for one in found]) / len(frames)
            scores -= np.logaddexp.reduce(scores)
            # The right language is on both sides, so only what it lacks of certainty is left.
            wrong = list(zip(found, np.exp(scores).tolist(), strict=True))
            right, chance = wrong.pop(item.language)
            term = float(scores[item.language]) * len(frames) / SHARPNESS
            yield frames, [(right, 1 - chance)], wrong, term


def extended_update(mixtures: Mixtures, above: Floats, below: Floats, h: float) -> Mixtures:
    """Extended Baum-Welch, where γ, θ(x) and θ(x²) are the numerator's less the denominator's:

        μ' = (θ(x) + D μ) / (γ + D)
        σ'² = (θ(x²) + D (σ² + μ²)) / (γ + D) − μ'²
        w' ∝ γ + C w

    For each state, D is h times the least value that keeps its variances positive, and C likewise
    for its weights. Neither is less than the denominator's occupancy, times h / 2 if that is more.
    """
    counts, sums, squares = parts_of(above - below)
    means, variances, second = (
        mixtures.means,
        mixtures.variances,
        mixtures.variances + mixtures.means**2,
    )
    occupancy = max(1, h / 2) * np.maximum(mixtures.by_state(below[:, 0]), _LEAST)

    def constant(least: Floats) -> Floats:
        each = np.maximum(h * np.maximum.reduceat(least, mixtures.first[:-1]), occupancy)
        return np.asarray(each[mixtures.owners])

    # σ'² > 0 where σ² D² + b D + c > 0.
    b, c = squares + counts * second - 2 * sums * means, counts * squares - sums**2
    roots = (np.sqrt(np.maximum(b**2 - 4 * variances * c, 0)) - b) / (2 * variances)
    d = constant(roots.max(axis=1))[:, None]
    moved = (sums + d * means) / (counts + d)
    spread = np.maximum((squares + d * second) / (counts + d) - moved**2, FLOOR)
    shares = counts[:, 0] + constant(-counts[:, 0] / mixtures.weights) * mixtures.weights
    return replace(mixtures, means=moved, variances=spread).weighed(shares)


def identification(
    decoder: Decoder, shards: Sequence[Iterable[Item]], jobs: int = 1
) -> tuple[float, float]:
    """The share of utterances whose language is found, and its mean log posterior for a tie."""
    rows = [row for part in ordered_map(partial(_identify, decoder), shards, jobs) for row in part]
    accuracy, posterior = np.mean(rows or [(0.0, 0.0)], axis=0)
    return float(accuracy), float(posterior)


def _identify(decoder: Decoder, items: Iterable[Item]) -> list[tuple[float, float]]:
    rows = []
    for item in items:
        if found := decoder.decode(item.frames):
            scores = SHARPNESS * found.margins
            posterior = scores[item.language] - np.logaddexp.reduce(scores)
            rows.append((float(found.language == item.language), float(posterior)))
    return rows
