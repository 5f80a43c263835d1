from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from hmm_oracles import INVENTORY, WIDTH, densities, paths, random_hmms
from scipy.special import logsumexp

from ulimi.hmm.accuracy import edit_distance
from ulimi.hmm.decoding import Decoder, Vocabulary, Weights
from ulimi.hmm.ngram import train_ngram
from ulimi.hmm.search import FILLER
from ulimi.hmm.trellis import sweep
from ulimi.hmm.units import SILENCE

WEIGHTS = Weights(scale=0.7, penalty=-1.0)
LEXICONS = (
    {"a": ("a",), "ab": ("a", "b"), "aba": ("a", "b", "a"), "abb": ("a", "b")},
    {"c": ("c",), "ca": ("c", "a"), "aca": ("a", "c", "a")},
)


def vocabularies(random, order, words=False):
    found = {}
    for language, lexicon in enumerate(LEXICONS):
        tokens = list(lexicon) if words else ["a", "bc"[language]]
        sentences = [random.choice(tokens, 4).tolist() for _ in range(3)]
        found[language] = Vocabulary(
            train_ngram(sentences, order, tokens), (words and lexicon) or None
        )
    return found


def sentences(spoken, most, switching=False):
    """Every list of (language, token) with at most so many units, and those units."""

    def units_of(language, token):
        symbols = (spoken[language].lexicon or {}).get(token, (token,))
        return [INVENTORY.number(language, symbol) for symbol in symbols]

    def extend(tokens, units):
        if tokens:
            yield tokens, units
        for language in spoken:
            for token in (SILENCE, *spoken[language].ngrams.words):
                switches = bool(tokens) and language != tokens[-1][0]
                again = bool(tokens) and token == SILENCE and (switches or units[-1] == 0)
                longer = units + units_of(language, token)
                if len(longer) <= most and not again and (switching or not switches):
                    yield from extend([*tokens, (language, token)], longer)

    return extend([], [])


def grammar_score(spoken, tokens, weights):
    language = tokens[0][0]
    total, state = 0.0, spoken[language].ngrams.start
    for own, token in tokens:
        if own != language:
            total, state, language = total - weights.switch, 0, own
        ngrams = spoken[language].ngrams
        if token == SILENCE:
            total += weights.scale * FILLER
        else:
            weight, state = ngrams.step(state, ngrams.words.index(token))
            total += weights.scale * weight - weights.penalty
    return total + weights.scale * ngrams.finals[state]


@pytest.mark.parametrize(
    ("order", "words", "switching", "positions"),
    list(product([0, 3], *[[False, True]] * 2, [1, 2])),
)
def test_viterbi_agrees_with_listing_every_path(order, words, switching, positions):
    random = np.random.default_rng([order, words, switching, positions])
    hmms, spoken = random_hmms(random, positions), vocabularies(random, order, words)
    weights = replace(WEIGHTS, switch=0.3)
    decoder = Decoder.build(hmms, INVENTORY, spoken, weights, switching)
    for _ in range(2):
        frames = random.normal(0, 1.5, (2 + 2 * positions + (positions > 1), WIDTH))
        scores = densities(hmms.mixtures, frames)
        every = {
            tuple(tokens): max(score for score, _ in paths(hmms, scores, units))
            + grammar_score(spoken, tokens, weights)
            for tokens, units in sentences(spoken, len(frames) // positions, switching)
        }
        found = decoder.decode(frames)
        assert found.score == pytest.approx(max(every.values()), abs=1e-3)
        said = tuple((token.language, token.text) for token in found.tokens)
        assert every[said] == pytest.approx(found.score, abs=1e-3)
        edges = [(token.start, token.end) for token in found.tokens]
        assert [0, *(end for _, end in edges)] == [*(start for start, _ in edges), len(frames)]
        for language in spoken:
            best = max(score for tokens, score in every.items() if tokens[-1][0] == language)
            assert found.margins[language] * len(frames) == pytest.approx(
                best - found.score, abs=1e-3
            )


def test_a_loop_sums_over_every_sequence_of_its_language():
    random = np.random.default_rng(3)
    hmms, spoken = random_hmms(random, 1), vocabularies(random, 1)
    frames = random.normal(size=(5, WIDTH))
    scores, own = densities(hmms.mixtures, frames), {1: spoken[1]}
    ending = WEIGHTS.scale * spoken[1].ngrams.finals[0]
    every = [
        score + grammar_score(own, tokens, WEIGHTS) - ending
        for tokens, units in sentences(own, len(frames))
        for score, _ in paths(hmms, scores, units)
    ]
    loop = Decoder.build(hmms, INVENTORY, spoken, WEIGHTS).loop(1)
    assert sweep(hmms.mixtures, loop, frames, np.inf).score == pytest.approx(
        logsumexp(every), abs=1e-3
    )


def test_silence_is_no_way_into_another_language():
    random = np.random.default_rng(5)
    hmms, spoken = random_hmms(random, 1), vocabularies(random, 2)
    apart = np.where(np.arange(len(hmms.stays)) >= 7, 20, -20) * (np.arange(len(hmms.stays)) > 0)
    means = hmms.mixtures.means + apart[hmms.mixtures.owners, None]
    hmms = replace(hmms, mixtures=replace(hmms.mixtures, means=means))
    frames = np.repeat([-20.0, 0, 20], [12, 10, 8])[:, None] + random.normal(size=(30, WIDTH))

    def languages(switching, cost):
        decoder = Decoder.build(hmms, INVENTORY, spoken, replace(WEIGHTS, switch=cost), switching)
        found = [token.language for token in decoder.decode(frames).spoken]
        return found[:1] + [b for a, b in pairwise(found) if a != b]

    assert languages(False, 0) == [0]
    assert languages(True, 10) == [0, 1]
    assert languages(True, 1e6) == [0]


def test_a_language_that_leaves_the_beam_is_ranked_by_how_soon():
    random = np.random.default_rng(6)
    hmms, spoken = random_hmms(random, 2), vocabularies(random, 2)
    frames = np.tile(hmms.mixtures.means[hmms.mixtures.first[2]], (200, 1))
    exact = Decoder.build(hmms, INVENTORY, spoken, WEIGHTS)
    pruned = replace(exact, weights=replace(WEIGHTS, beam=30, language_beam=20))
    whole, found = exact.decode(frames), pruned.decode(frames)
    assert found.tokens == whole.tokens
    assert whole.margins.min() * len(frames) < -20
    np.testing.assert_allclose(found.margins, whole.margins, rtol=0.5)


def test_edit_distance():
    assert edit_distance(list("kitten"), list("sitting")) == 3
    assert edit_distance(["ab", "c"], []) == edit_distance([], ["a", "bc"]) == 2
