from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.scoring.fusion import log_softmax
from ulimi.scoring.switching import Chain, find_languages, label, log_evidence, posteriors
from ulimi.timeline.hearing import handicap


@given(st.integers(0, 10_000), st.integers(1, 5), st.integers(1, 3))
def test_the_recursions_equal_a_sum_over_all_paths(seed, pieces, languages):
    random = np.random.default_rng(seed)
    likelihoods, hazards = random.random((pieces, languages)), random.random(pieces)
    weights = random.dirichlet(np.ones(languages))
    marginals = np.zeros_like(likelihoods)
    for path in product(range(languages), repeat=pieces):
        chance = weights[path[0]] * likelihoods[range(pieces), path].prod()
        for t in range(1, pieces):
            chance *= (1 - hazards[t]) * (path[t] == path[t - 1]) + hazards[t] * weights[path[t]]
        marginals[range(pieces), path] += chance
    total = marginals[0].sum()
    assert posteriors(likelihoods, hazards, weights) == pytest.approx(marginals / total)
    found = log_evidence(likelihoods, hazards, np.arange(languages)[None], weights[None])
    assert found == pytest.approx([np.log(total)])


def chain_of(truth, lead, bias=0.0):
    scores = np.random.default_rng(0).normal(size=(len(truth), 40)) + bias
    scores[range(len(truth)), truth] += lead
    return Chain(log_softmax(scores), np.ones(len(truth)), np.full(len(truth), 0.3))


def decode(chain):
    chosen, weights = find_languages(chain, np.full(40, -np.log(40)), 2.0)
    return np.array(chosen)[label(chain, chosen, weights).argmax(axis=1)].tolist()


@pytest.mark.parametrize("truth", [[4], [3] * 9, [3, 3, 7, 7, 20, 20] * 4])
def test_it_finds_just_the_languages_that_are_there(truth):
    assert decode(chain_of(truth, 8)) == truth


def test_a_short_clear_passage_is_found_in_a_long_recording():
    truth = [0] * 300 + [5] * 8 + [0] * 300
    assert decode(chain_of(truth, 9)) == truth


def test_a_weak_model_still_finds_long_turns():
    truth = np.repeat([0, 1] * 5, 12)
    ratios = np.random.default_rng(0).normal(2 * truth - 1, np.sqrt(2))  # calibrated, 76 % right
    chain = Chain(log_softmax(np.outer(ratios, [0, 1])), np.ones(120), np.full(120, 0.3))
    chosen, weights = find_languages(chain, np.log([0.5, 0.5]), handicap(np.abs(ratios).mean()))
    assert (np.array(chosen)[label(chain, chosen, weights).argmax(axis=1)] == truth).mean() > 0.8


def test_a_voice_that_leans_a_little_to_a_neighbour_is_no_switch():
    bias = np.zeros((400, 40))
    bias[:, 1] = 6
    bias[100:200, 1] = 9.5
    chain = chain_of([0] * 400, 8, bias)
    assert (chain.scores[100:200].argmax(axis=1) == 1).mean() > 0.75
    assert decode(chain) == [0] * 400


def test_an_accent_that_favours_one_language_throughout_is_allowed_for():
    truth = [0, 0, 1, 1] * 10
    chain = chain_of(truth, 6, 5.5 * (np.arange(40) == 0))
    assert chain.scores.argmax(axis=1).tolist() != truth
    assert label(chain, [0, 1], np.full(2, 0.5)).argmax(axis=1).tolist() == truth


def test_a_language_that_an_accent_weakens_is_kept_for_its_contrast():
    truth = [0, 0, 1, 1] * 10
    assert decode(chain_of(truth, 6, 3.5 * (np.arange(40) == 0))) == truth
