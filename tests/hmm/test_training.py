import pickle
import tempfile
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hmm_oracles import INVENTORY, WIDTH, random_hmms, tied_states

from ulimi.corpus.utterance import Utterance
from ulimi.frontends.cache import EvidenceCache
from ulimi.hmm import training
from ulimi.hmm.accuracy import error_rate
from ulimi.hmm.baum_welch import expect, maximise
from ulimi.hmm.decoding import Decoder, Vocabulary, Weights
from ulimi.hmm.discriminative import contrast, extended_update
from ulimi.hmm.fitting import Example, fit_recognizer
from ulimi.hmm.gaussians import FLOOR, Mixtures
from ulimi.hmm.graph import transcript_graph
from ulimi.hmm.ngram import train_ngram
from ulimi.hmm.recognizer import Recognizer
from ulimi.hmm.settings import Settings
from ulimi.hmm.shards import Item, Spool
from ulimi.hmm.sources import Sources
from ulimi.hmm.tuning import set_aside
from ulimi.hmm.tying import derive_questions, given_questions, grow
from ulimi.hmm.units import SHARED, SILENCE, Inventory, units_of


@pytest.fixture(scope="module")
def items():
    """Utterances drawn from one set of random HMMs."""
    random = np.random.default_rng(0)
    truth, found = random_hmms(random, 2), []
    for number in range(60):
        words = (random.integers(1, 3, (3, 2)) + 2 * (number % 2)).tolist()
        states = tied_states(truth.tying, [0, *np.ravel(words), 0])
        gaussians = truth.mixtures.first[np.repeat(states, random.integers(1, 5, len(states)))]
        frames = random.normal(truth.mixtures.means[gaussians], 1.0)
        found.append(Item(str(number), number % 2, frames, *transcript_graph(words, 2)))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_baum_welch_never_lowers_the_likelihood(items, seed):
    hmms, scores = random_hmms(np.random.default_rng(seed + 1), 2), []
    for _ in range(10):
        found = expect(hmms, [items])
        hmms, scores = maximise(hmms, found), [*scores, found.score]
        assert not found.unaligned
    assert all(later >= earlier - 1e-2 for earlier, later in pairwise(scores))
    assert scores[-1] > scores[0] + 100


@pytest.mark.parametrize("criterion", ["hd1", "hd2", "full"])
def test_extended_baum_welch_raises_its_objective(items, criterion):
    hmms = random_hmms(np.random.default_rng(1), 2)
    for _ in range(3):
        hmms = maximise(hmms, expect(hmms, [items]), 5.0)
    loops = {n: Vocabulary(train_ngram([], 0, units)) for n, units in enumerate(["ab", "ac"])}
    decoder, objectives = Decoder.build(hmms, INVENTORY, loops, Weights()), []
    for _ in range(4):
        above, below, objective = contrast(decoder, criterion, [items])
        mixtures = extended_update(decoder.hmms.mixtures, above, below, 4.0)
        decoder = replace(decoder, hmms=replace(decoder.hmms, mixtures=mixtures))
        objectives.append(objective)
    assert all(later > earlier for earlier, later in pairwise(objectives))


@pytest.mark.parametrize("seed", range(10))
def test_the_constants_alone_keep_variances_and_weights_positive(seed, monkeypatch):
    monkeypatch.setattr("ulimi.hmm.discriminative.FLOOR", -np.inf)
    random = np.random.default_rng(seed)
    mixtures = random_hmms(random, 2).mixtures
    above, below, times = mixtures.zeros(), mixtures.zeros(), np.arange(2000)
    for moments, spread in ((above, 0.1), (below, 30)):
        frames, states = random.normal(1, spread, (2000, WIDTH)), times % len(mixtures)
        mixtures.accumulate(moments, frames, times, states, random.random(2000))
    updated = extended_update(mixtures, above, below, 1.05)
    assert updated.variances.min() > 0
    assert updated.weights.min() > 1e-6
    np.testing.assert_allclose(updated.by_state(updated.weights), 1)


def test_an_extended_update_on_paper():
    # γ = 10, θ(x) = 30 and θ(x²) = 60. D is the denominator's 20, as twice the least value is 8.5.
    above, below = np.array([[30.0, 30, 80]]), np.array([[20.0, 0, 20]])
    updated = extended_update(Mixtures.flat(1, 1), above, below, 2.0)
    assert updated.means[0, 0] == pytest.approx(1)
    assert updated.variances[0, 0] == pytest.approx(80 / 30 - 1)


def test_trees_find_the_context_that_matters():
    inventory = Inventory((SILENCE, *"abcde"), (SHARED, 0, 0, 0, 0, 0))
    triphones = np.array([(a, b, c, 0) for a in range(6) for b in range(6) for c in range(6)])
    # a and b sound alike, and colour whatever follows them.
    means = (
        3.0 * np.isin(triphones[:, 0], [1, 2]) + np.array([0, 20, 21, 40, 50, 60])[triphones[:, 1]]
    )
    moments = 100 * np.c_[np.ones(len(means)), means, 1 + means**2]
    for questions in (
        derive_questions(inventory, triphones, moments),
        given_questions(inventory, [{"a", "b"}, {"b", "c"}]),
    ):
        states = grow(inventory, triphones, moments, questions, 1, 50, 1.0).states(triphones)
        spoken = triphones[:, 1] > 0
        assert len(set(states[~spoken])) == 1
        assert (
            len(set(states[spoken]))
            == len(set(zip(states[spoken], means[spoken], strict=True)))
            == 10
        )
    assert len(grow(inventory, triphones, moments, questions, 1, 50, 1.0, most=8)) == 8
    assert len(grow(inventory, triphones, moments, questions, 1, 2000, 1.0)) == 6


def test_a_shard_takes_its_items_to_another_process(items):
    with tempfile.TemporaryFile() as file:
        (shard,) = Spool(file).write(items)
        sent = pickle.dumps(shard)
    hmms = random_hmms(np.random.default_rng(1), 2)
    assert expect(hmms, [pickle.loads(sent)]).score == expect(hmms, [items]).score


def test_whole_speakers_are_set_aside_where_they_can_be_spared():
    languages, speakers = [0] * 100 + [1] * 30, [n // 5 for n in range(100)] + ["one"] * 30
    aside = set_aside(languages, speakers, 0.1)
    assert (aside[:100].sum(), aside[100:].sum()) == (10, 3)
    assert set(aside[:100].reshape(-1, 5).sum(axis=1)) == {0, 5}
    assert not set_aside(languages, speakers, 0).any()


def spell(random, language, count):
    """Examples in which each letter is a few noisy frames, shifted in the second language."""
    sounds = dict(zip("aeklmnqx ", np.random.default_rng(0).normal(0, 2, (9, 6)), strict=True))
    for number in range(count):
        syllables = random.choice(["ka", "le", "ma", "ne", "qa", "xe"], (4, 2))
        text = " ".join(map("".join, syllables))
        means = np.array([sounds[letter] for letter in f" {text.replace(' ', '')} "])
        frames = random.normal(np.repeat(means, random.integers(4, 8, len(means)), axis=0), 0.7)
        frames[:, 0] += 1.5 * (language == "zu")
        name = f"{language}{number}"
        yield Example(name, language, name[:-1], len(frames) / 100, units_of(text), frames.copy)


@pytest.fixture(scope="module")
def examples():
    random = np.random.default_rng(1)
    return [*spell(random, "xh", 130), *spell(random, "zu", 130)]


def fit(examples, jobs=1, store=None, **settings):
    return fit_recognizer(examples, Sources(Settings("mfcc", **settings)), jobs, store)


def assert_same(one, other):
    arrays = other.to_arrays()
    for name, array in one.to_arrays().items():
        np.testing.assert_array_equal(array, arrays[name], name)


@pytest.mark.parametrize(
    "settings", [{}, {"width": 4, "order": 0}, {"tokens": "words"}, {"criterion": "hd2"}], ids=str
)
def test_a_flat_start_learns_the_letters_and_the_language(examples, settings):
    recognizer = fit(examples, gaussians=2, **settings)
    new = [e for name in ("xh", "zu") for e in spell(np.random.default_rng(2), name, 10)]
    found = [recognizer.decoder.decode(example.frames()) for example in new]
    assert [recognizer.languages[one.language] for one in found] == [e.language for e in new]
    tokens = Sources(Settings(**settings)).tokens
    pairs = [
        (tokens(e.transcript), [t.text for t in one.spoken])
        for e, one in zip(new, found, strict=True)
    ]
    assert error_rate(pairs) < 0.1


def test_cores_and_interruptions_do_not_change_the_model(examples, tmp_path, monkeypatch):
    expected, store, passes = fit(examples, gaussians=2), EvidenceCache(tmp_path), []

    def interrupted(*arguments):
        passes.append(1)
        if len(passes) == 9:
            raise KeyboardInterrupt
        return expect(*arguments)

    monkeypatch.setattr(training, "expect", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(examples, 2, store, gaussians=2)
    assert_same(fit(examples, 2, store, gaussians=2), expected)
    resumed = len(passes)
    fit(examples[1:], 2, store, gaussians=2)
    assert resumed == len(passes) - resumed + 1  # other speech starts again; one pass was lost


def test_utterances_that_cannot_be_aligned_are_reported_and_skipped(examples, caplog):
    good = examples[::2]
    wrong = [
        replace(examples[1], name="hurried", frames=lambda: np.zeros((9, 6))),
        replace(examples[3], name="endless", seconds=61),
        replace(
            examples[5], name="cut short", transcript=examples[5].transcript + units_of("leqa" * 3)
        ),
    ]
    recognizer = fit(good + wrong, gaussians=1, aside=0)
    assert "hurried: its transcript is too long" in caplog.text
    assert "endless: it has over 60 s" in caplog.text
    assert "cut short: its transcript cannot be aligned" in caplog.text
    assert recognizer.hmms.mixtures.variances.min() >= FLOOR


def test_more_speech_gives_a_larger_model(examples):
    little, much = (fit(part, aside=0).hmms.mixtures for part in (examples[::10], examples))
    assert len(much.weights) > 1.5 * len(little.weights)
    assert np.diff(much.first).max() <= 8


@pytest.mark.parametrize("name", ["mixtures.first", "tying.forks", "tying.roots", "stays"])
def test_arrays_that_do_not_fit_together_are_refused(examples, name):
    arrays = fit(examples[::10], gaussians=1, aside=0).to_arrays()
    Recognizer.from_arrays(arrays)
    damaged = np.full((1, 4), -1) if name == "tying.forks" else arrays[name] + 1
    with pytest.raises(ValueError, match="do not fit together"):
        Recognizer.from_arrays(arrays | {name: damaged})


def test_text_that_cannot_be_spelt_is_reported(tmp_path, caplog):
    rows = [
        Utterance(tmp_path / f"{n}.wav", "zu", text=t) for n, t in enumerate(["yebo", "u-2", None])
    ]
    assert list(Sources(Settings()).transcripts(rows)) == rows[:1]
    assert "'2' is not spelt as it is said" in caplog.text
    assert "2.wav: it has no text" in caplog.text
