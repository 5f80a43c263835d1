from itertools import product

import numpy as np
import pytest
from hmm_oracles import WIDTH, densities, paths, random_hmms
from scipy.special import logsumexp

from ulimi.hmm.graph import transcript_graph
from ulimi.hmm.trellis import sweep


def readings(words):
    """The units with or without silence at each gap, and the log chance of that choice."""
    chances = [0.8, *[0.2] * (len(words) - 1), 0.8]
    for pauses in product([0, 1], repeat=len(chances)):
        gaps = zip(pauses, [*words, []], strict=True)
        units = [unit for pause, word in gaps for unit in [0] * pause + word]
        yield units, np.log(np.where(pauses, chances, 1 - np.array(chances))).sum()


@pytest.mark.parametrize("seed", range(12))
def test_forward_backward_agrees_with_listing_every_path(seed):
    random, positions = np.random.default_rng(seed), 1 + seed % 2
    hmms = random_hmms(random, positions)
    sizes = [[1, 1, 2], [2, 1], [3, 1], [1], [1, 3], [1, 1, 1]][seed % 6]
    words = [random.integers(1, 3, size).tolist() for size in sizes]
    frames = random.normal(0, 1.5, (9, WIDTH))
    scores = densities(hmms.mixtures, frames)
    every = [(s + w, taken) for u, w in readings(words) for s, taken in paths(hmms, scores, u)]
    total = logsumexp([score for score, _ in every])
    expected = np.zeros(scores.shape)
    for score, taken in every:
        expected[taken, np.arange(len(frames))] += np.exp(score - total)

    found = sweep(hmms.mixtures, hmms.bind(*transcript_graph(words, positions)), frames, np.inf)
    chances = np.zeros(scores.shape)
    np.add.at(chances, (found.states, found.times), found.chances)
    assert found.score == pytest.approx(total, abs=1e-3)
    np.testing.assert_allclose(chances, expected, atol=1e-3)
    # Whatever does not stay moves on, once for each state of the path.
    visits = [
        (s + w, len(u) * positions) for u, w in readings(words) for s, _ in paths(hmms, scores, u)
    ]
    moves = sum(np.exp(score - total) * count for score, count in visits)
    assert (found.chances - found.stays).sum() == pytest.approx(moves, abs=1e-2)


def test_a_transcript_with_more_states_than_frames_has_no_path():
    random = np.random.default_rng(0)
    hmms = random_hmms(random, 3)
    graph = hmms.bind(*transcript_graph([[1, 2]], 3))
    assert sweep(hmms.mixtures, graph, random.normal(size=(5, WIDTH))) is None
    assert sweep(hmms.mixtures, graph, random.normal(size=(6, WIDTH))) is not None


def test_mixtures_score_as_scipy_does():
    random = np.random.default_rng(1)
    mixtures, frames = random_hmms(random, 3).mixtures, random.normal(0, 4, (37, WIDTH))
    expected = densities(mixtures, frames)
    np.testing.assert_allclose(mixtures.log_likelihoods(frames), expected, rtol=1e-5, atol=1e-4)
