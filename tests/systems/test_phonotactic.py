import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load, save
from sklearn.svm import LinearSVC

from ulimi.corpus.utterance import Utterance
from ulimi.errors import UsageError
from ulimi.frontends.base import Clip
from ulimi.lattice.counts import expected_counts
from ulimi.lattice.graph import Lattice
from ulimi.lattice.scales import Scales
from ulimi.systems.phonotactic import inventory
from ulimi.systems.phonotactic.inventory import Inventory, Vocabulary
from ulimi.systems.phonotactic.kernel import FeatureMap
from ulimi.systems.phonotactic.prlm import LanguageModels
from ulimi.systems.phonotactic.settings import SvmSettings
from ulimi.systems.phonotactic.solver import Rows, fit_svms
from ulimi.systems.registry import system_class

SYSTEMS = ["word-svm", "phone-svm", "prlm", "pprlm"]
STEPS = {"down": -1, "skip": 2, "up": 1}
texts = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=7), min_size=2, max_size=5)


def counted(tokens, order):
    return expected_counts(Lattice.chain(tokens), order, Scales())


def clip(system, tokens, language="?"):
    evidence = {counts: counted(tokens, counts.order).to_arrays() for counts in system.frontends}
    return Clip(1.0, evidence, Utterance(Path("none"), language))


def walks(system, count, seed):
    """Made-up languages that use the same letters equally often, in different orders."""
    random, clips = np.random.default_rng(seed), []
    for language, step in list(STEPS.items()) * count:
        steps = np.where(random.random(40) < 0.6, step, random.integers(7, size=40))
        clips.append(clip(system, ["abcdefg"[n] for n in steps.cumsum() % 7], language))
    return clips


def fitted(name, **options):
    system = system_class(name).configure(options)
    return system.fit(walks(system, 12, seed=0))


def accuracy(system):
    clips = walks(system, 20, seed=1)
    answers = np.array(system.languages)[system.score(clips).argmax(axis=1)]
    return np.mean(answers == [clip.language for clip in clips])


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_order_of_tokens_is_learnt_and_unigrams_cannot_see_it(name):
    assert accuracy(fitted(name)) == 1
    assert accuracy(fitted(name, order="1", tokenizers="phones")) < 0.6


@pytest.mark.parametrize("name", ["word-svm", "phone-svm"])
def test_the_papers_preset_learns_it_too(name):
    assert accuracy(fitted(name, preset="paper")) == 1


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_saved_system_scores_as_it_did(name):
    system = fitted(name, alpha="1/7", order="2", min_clips="3")
    options, arrays = system.save()
    loaded = type(system).load(json.loads(json.dumps(options)), load(save(arrays)))
    clips = walks(system, 2, seed=2)
    assert loaded.frontends == system.frontends
    np.testing.assert_array_equal(loaded.score(clips), system.score(clips))


@pytest.mark.parametrize("name", SYSTEMS)
@pytest.mark.parametrize("tokens", [[], ["never", "seen"]])
def test_scores_are_likelihood_ratios_even_when_no_token_is_known(name, tokens):
    system = fitted(name)
    assert np.exp(system.score([clip(system, tokens)])).mean() == pytest.approx(1)


@pytest.mark.parametrize("name", SYSTEMS)
def test_pruning_every_ngram_away_is_refused(name):
    with pytest.raises(UsageError, match="min_clips"):
        fitted(name, min_clips="1000")


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_reasons_are_the_languages_own_ngrams(name):
    system = fitted(name, order="2", tokenizers="phones")
    upward = {f"{a} {b}" for a, b in zip("abcdefg", "bcdefga", strict=True)}
    assert {reason.ngram for reason in system.typical_of("up", 5)} < upward
    reasons = system.explain([clip(system, list("gfeabab"))], "up", 1)
    assert [(reason.tokenizer, reason.ngram) for reason in reasons] == [("phones", "a b")]


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_reasons_account_for_the_difference_between_two_decisions(name):
    system = fitted(name)
    clips = walks(system, 1, seed=3)[:2]
    margins = system.score(clips) @ [-0.5, -0.5, 1]
    sums = [sum(reason.weight for reason in system.explain([one], "up", 10**6)) for one in clips]
    assert sums[0] - sums[1] == pytest.approx(margins[0] - margins[1])


@settings(max_examples=25)
@given(texts, st.sampled_from(["sqrt", "log"]), st.sampled_from([1, 2.5, math.inf]))
def test_the_kernel_is_equation_11_summed_over_orders(texts, squash, cap):
    options = SvmSettings(squash=squash, cap=cap, power=1, normalise=False)
    evidence = [counted(text, 2).to_arrays() for text in texts]
    features = FeatureMap.fit(options, evidence, 2)
    vectors = np.zeros((2, len(features.inventory)))
    for vector, (at, values) in zip(vectors, map(features, evidence), strict=False):
        vector[at] = values

    expected = 0
    for grams in (lambda t: [*t, "</s>"], lambda t: zip(["<s>", *t], [*t, "</s>"], strict=True)):
        counts = [Counter(grams(text)) for text in texts]
        everything = sum(counts, Counter())
        for gram, count in everything.items():
            rarity = everything.total() / count
            weight = min(cap, math.sqrt(rarity) if squash == "sqrt" else math.log(rarity) + 1)
            expected += weight**2 * math.prod(c[gram] / c.total() for c in counts[:2])
    assert vectors[0] @ vectors[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("c", [0.03, 10])
def test_the_solver_agrees_with_liblinear(c):
    random = np.random.default_rng(0)
    classes = np.arange(90) % 3
    dense = (random.random((90, 120)) < 0.2 + 0.1 * np.eye(3)[classes].repeat(40, 1)).astype("f4")
    costs = c * random.uniform(0.5, 2, 90)
    at = np.nonzero(dense)
    rows = Rows(np.searchsorted(at[0], range(91)), at[1].astype("i4"), dense[at], 120)
    weights, offsets = fit_svms(rows, classes, costs, tolerance=1e-4)

    centred = dense - dense.mean(axis=0)
    scaling = math.sqrt(np.square(centred).sum(axis=1).mean())
    for k in range(3):
        peer = LinearSVC(loss="hinge", intercept_scaling=scaling, tol=1e-7, max_iter=10**5)
        peer.fit(centred, classes == k, costs)
        np.testing.assert_allclose(weights[:, k], peer.coef_[0], atol=1e-3)
        ours = dense @ weights[:, k] + offsets[k]
        np.testing.assert_allclose(ours, peer.decision_function(centred), atol=2e-3)


@given(texts, st.integers(1, 2), st.integers(1, 30))
def test_the_inventory_keeps_the_most_widespread_ngrams(texts, least, most):
    spread = Counter(gram for text in texts for gram in counted(text, 3).named() if gram != "<s>")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inventory, "_KEYS_AT_ONCE", 10)
        found = Inventory.collect([counted(text, 3).to_arrays() for text in texts], 3, least, most)
    kept = sorted((spread[found.vocabulary.name(key)] for key in found.keys.tolist()), reverse=True)
    assert kept == [clips for _, clips in spread.most_common(most) if clips >= least]


def test_an_order_whose_keys_would_overflow_is_refused():
    with pytest.raises(UsageError, match="order of 5 is too high for 70,000"):
        Vocabulary(("w",) * 70_000, 5)


@given(texts, st.sampled_from(["a a", "<s> b", "c z", "z z"]))
def test_a_model_from_fractional_counts_sums_to_one_after_any_history(texts, history):
    known = Inventory.collect([counted([*t, *"abc"], 3).to_arrays() for t in texts], 3, 1, 99)
    counts = np.random.default_rng(0).choice([0, 0.01, 0.7, 3], (len(known), 2))
    digits, base = known.vocabulary.digits, known.vocabulary.base
    first, second = (digits.get(word, base - 1) for word in history.split())
    following = np.array([digits.get(word, base - 1) for word in ("a", "b", "c", "</s>", "z")])
    models = LanguageModels.from_counts(known, counts, 2.0)
    chances = np.exp(models.log_probabilities((first * base + second) * base + following))
    np.testing.assert_allclose(chances.sum(axis=0), 1)


def test_prlm_on_one_path_is_equation_1_worked_by_hand():
    system = system_class("prlm").configure({"order": "2", "smoothing": "1"})
    system = system.fit([clip(system, ["a", "b"], "x"), clip(system, ["b"], "y")])
    # Four outcomes: a, b, </s> and unknown. In x the unigrams have p = (1 + 3/4) / 6, and each
    # history was followed once by one word. In y, b and </s> have (1 + 2/4) / 4, and a (2/4) / 4.
    in_x = math.log((1 + 7 / 24) / 2) + math.log((0 + 7 / 24) / 2)
    in_y = math.log((0 + 1 / 8) / 2) + math.log(3 / 8)
    ((x, y),) = system.score([clip(system, ["a"])])
    assert x - y == pytest.approx((in_x - in_y) / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordre": "2"}, "no option 'ordre': choose from preset, tokenizers, order"),
        ({"order": "two"}, "order must be a whole number"),
        ({"order": "0"}, "order must be from 1 to 8"),
        ({"gamma": "0"}, "gamma must be above 0"),
        ({"alpha": "1/0"}, "alpha must be a number"),
        ({"c": "nan"}, "c must be above 0"),
        ({"squash": "cube"}, "squash must be sqrt or log or none"),
        ({"preset": "best"}, "preset must be default or paper"),
        ({"tokenizers": "phones+colour"}, "unknown tokenizer 'phones"),
        ({"tokenizers": ","}, "tokenizers must be one or more names"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(UsageError, match=f"^word-svm: {message}"):
        system_class("word-svm").configure(options)


def test_stt_likelihood_raises_only_the_recognizers_language():
    system = system_class("stt-likelihood").configure({})

    def heard(value, language):
        evidence = {system.frontends[0]: {"per_frame": np.array([value])}}
        return Clip(1.0, evidence, Utterance(Path("none"), language))

    clips = [heard(-2, "en"), heard(-4, "de"), heard(-4, "zu"), heard(math.nan, "zu")]
    loaded = type(system).load(*system.fit(clips).save())
    assert loaded.score(clips).tolist() == [[0, 1, 0], [0, -1, 0], [0, -1, 0], [0, 0, 0]]
    with pytest.raises(UsageError, match=r"stt-likelihood\.language"):
        system.fit(clips[1:])


def test_files_given_to_a_model_of_audio_get_one_warning(caplog):
    system = type(fitted("prlm")).load(*fitted("prlm").save())
    clips = walks(system, 1, seed=2)
    system.score(clips)
    assert not caplog.records
    clips[0].evidence[system.frontends[0]]["from_file"] = np.array([True])
    system.score(clips)
    system.score(clips)
    assert caplog.text.count("prlm was trained on audio and is given lattice files") == 1
