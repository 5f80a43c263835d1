from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hmm_oracles import INVENTORY, WIDTH, densities, paths, random_hmms, tied_states
from lattice_oracles import all_paths, arcs_of
from scipy.optimize import minimize

from ulimi.hmm.adaptation import adapt, regress
from ulimi.hmm.decoding import Decoder, Vocabulary, Weights
from ulimi.hmm.lattices import beam_for, finished, lattice_of, second_pass
from ulimi.hmm.ngram import train_ngram
from ulimi.hmm.search import FILLER
from ulimi.hmm.units import SILENCE
from ulimi.lattice.paths import best_path, prune, spoken_words
from ulimi.lattice.scales import Scales

WEIGHTS = Weights(scale=0.7, penalty=-1.0)
SCALES = Scales(alpha=1 / WEIGHTS.scale)
LEXICON = {"a": ("a",), "ab": ("a", "b"), "ba": ("b", "a")}
CASES = list(product([0, 2], [False, True], [1, 2]))


def decoded(order, words, positions):
    random = np.random.default_rng([order, words, positions])
    sentences = [random.choice(list(LEXICON if words else "ab"), 6).tolist()]
    ngrams = train_ngram(sentences, order, LEXICON if words else "ab")
    spoken = {0: Vocabulary(ngrams, LEXICON if words else None)}
    decoder = Decoder.build(random_hmms(random, positions), INVENTORY, spoken, WEIGHTS)
    frames = random.normal(0, 1.5, (2 + 4 * positions, WIDTH))
    found = decoder.decode(frames, lattice_beam=1e6)
    return decoder, ngrams, frames, found, lattice_of(decoder, found)


def listed(lattice):
    """Each path's acoustic and language scores, by its labels and the frames where they end."""
    return {
        tuple((int(arc[2]), int(lattice.times[arc[1]])) for arc in path[:-1]): (
            sum(arc[3] for arc in path),
            sum(arc[4] for arc in path),
        )
        for path in all_paths(*arcs_of(lattice))
    }


def alignments(decoder, frames, tokens):
    """The log likelihood of each way through these tokens that keeps their boundaries."""
    hmms, spelt = decoder.hmms, [decoder.labels[label].units for label, _ in tokens]
    positions, states = hmms.tying.roots.shape[1], tied_states(hmms.tying, sum(spelt, ()))
    scores, totals, start = densities(hmms.mixtures, frames), [0.0], 0
    for units, (_, end) in zip(spelt, tokens, strict=True):
        own, states = states[: positions * len(units)], states[positions * len(units) :]
        ways = []
        for lengths in product(range(1, end - start + 1), repeat=len(own)):
            if sum(lengths) == end - start:
                moves = np.log(hmms.stays[own]) @ np.subtract(lengths, 1)
                moves += np.log(1 - hmms.stays[own]).sum()
                ways.append(moves + scores[np.repeat(own, lengths), range(start, end)].sum())
        totals, start = np.add.outer(totals, ways).ravel(), end
    return totals


@pytest.mark.parametrize(("order", "words", "positions"), CASES)
def test_each_path_has_the_scores_of_a_real_alignment(order, words, positions):
    decoder, ngrams, frames, found, lattice = decoded(order, words, positions)
    every = listed(lattice)
    assert len(every) > 3
    for tokens, (acoustic, language) in every.items():
        texts = [decoder.labels[label].text for label, _ in tokens]
        said = [text for text in texts if text != SILENCE]
        costs = FILLER * (len(texts) - len(said)) - WEIGHTS.penalty / WEIGHTS.scale * len(said)
        assert language == pytest.approx(ngrams.log_probability(said) + costs, abs=1e-4)
        assert np.abs(alignments(decoder, frames, tokens) - acoustic).min() < 1e-3
    best = best_path(finished(lattice, 0.01), SCALES)
    assert spoken_words(best) == [token.text for token in found.spoken]
    assert best.weights(SCALES).sum() * WEIGHTS.scale == pytest.approx(found.score, abs=1e-3)
    assert best.seconds == pytest.approx(0.01 * len(frames))


@pytest.mark.parametrize(("order", "words", "positions"), CASES)
def test_the_second_pass_keeps_the_paths_and_aligns_each_at_its_best(order, words, positions):
    decoder, _, frames, _, lattice = decoded(order, words, positions)
    wanted = 2 * lattice.arcs // 3
    lattice = prune(lattice, SCALES, beam_for(lattice, SCALES, wanted))
    assert wanted <= lattice.arcs <= wanted + 7
    mixtures = replace(decoder.hmms.mixtures, means=-decoder.hmms.mixtures.means)
    decoder = replace(decoder, hmms=replace(decoder.hmms, mixtures=mixtures))
    before, after = listed(lattice), listed(second_pass(decoder, lattice, frames, 1e6))
    assert after.keys() == before.keys()
    for tokens, scores in after.items():
        expected = alignments(decoder, frames, tokens).max(), before[tokens][1]
        assert scores == pytest.approx(expected, abs=1e-3)
    assert len(listed(second_pass(decoder, lattice, frames, 1e-4))) < len(before)


def test_speech_that_stops_in_mid_word_still_has_a_lattice():
    hmms = random_hmms(np.random.default_rng(0), 1)
    means = hmms.mixtures.means.copy()
    means[: hmms.mixtures.first[1]] = 50  # silence fits nothing
    hmms = replace(hmms, mixtures=replace(hmms.mixtures, means=means), stays=0 * hmms.stays + 1e-30)
    spoken = {0: Vocabulary(train_ngram([["w"]], 1), {"w": ("a", "b", "a", "b")})}
    decoder = Decoder.build(hmms, INVENTORY, spoken, Weights(beam=25))
    found = decoder.decode(np.zeros((6, WIDTH)), lattice_beam=25)
    found = replace(found, arrivals=replace(found.arrivals, finals=found.arrivals.finals - np.inf))
    assert spoken_words(best_path(lattice_of(decoder, found), Scales())) == ["w"]


@pytest.mark.parametrize("prior", [1e-9, 5.0])
def test_the_regression_is_the_one_that_a_general_optimiser_finds(prior):
    random = np.random.default_rng(0)
    mixtures = random_hmms(random, 1).mixtures
    owners = random.integers(len(mixtures.means) - 2, size=60)
    frames = random.normal(mixtures.means[owners] @ [[1, 0.5], [-0.3, 2]] + [1, -2])
    moments = mixtures.zeros()
    np.add.at(moments, owners, np.c_[np.ones(len(frames)), frames, frames**2])
    extended, identity = np.c_[mixtures.means, np.ones(len(moments))], np.eye(WIDTH + 1, WIDTH)

    def cost(flat):
        matrix = flat.reshape(identity.shape)
        misfit = (frames - extended[owners] @ matrix) ** 2 / mixtures.variances[owners]
        return misfit.sum() + prior * ((matrix - identity) ** 2).sum()

    best = minimize(cost, identity.ravel()).x.reshape(identity.shape)
    assert regress(mixtures, moments, prior).means == pytest.approx(extended @ best, abs=1e-4)


def test_adapting_raises_the_likelihood_and_no_speech_changes_nothing():
    random = np.random.default_rng(1)
    hmms, units = random_hmms(random, 2), [0, 1, 2]
    frames = random.normal(3, 0.5, (10, WIDTH))

    def likelihood(models):
        ways = paths(models, densities(models.mixtures, frames), units)
        return np.logaddexp.reduce([score for score, _ in ways])

    heard = [(frames, [[unit] for unit in units])]
    loose, tight = (likelihood(adapt(hmms, heard, prior)) for prior in (0.1, 100))
    assert loose > tight > likelihood(hmms)
    assert adapt(hmms, []).mixtures.means == pytest.approx(hmms.mixtures.means)
