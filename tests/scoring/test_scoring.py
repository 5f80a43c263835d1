import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from ulimi.errors import UsageError
from ulimi.scoring.choice import make_choice
from ulimi.scoring.fusion import fit_fusion
from ulimi.scoring.openset import fit_open_set
from ulimi.scoring.pooling import assign, pool


def gaussian_trials(random, separation, clips=6000, languages=4):
    """Scores whose true log likelihoods are known: `separation` times the score."""
    truth = random.integers(languages, size=clips)
    noise = random.standard_normal((clips, languages))
    return noise + np.eye(languages)[truth] * np.reshape(separation, (-1, 1)), truth


def test_calibration_recovers_the_true_posteriors_at_each_duration():
    random = np.random.default_rng(0)
    seconds = random.choice([1.0, 4.0, 16.0], 6000)
    scores, truth = gaussian_trials(random, np.sqrt(seconds) * 0.8)
    distorted = 37 * scores[None] + random.standard_normal((6000, 1))
    fusion = fit_fusion(distorted, seconds, truth)
    exact = softmax(scores * np.sqrt(seconds)[:, None] * 0.8, axis=1)
    assert fusion.powers[0] == pytest.approx(0.5, abs=0.05)
    assert np.abs(softmax(fusion.apply(distorted, seconds), axis=1) - exact).mean() < 0.01


def test_trained_fusion_ignores_noise_and_equal_fusion_does_not():
    random = np.random.default_rng(1)
    good, truth = gaussian_trials(random, 2.0)
    scores = np.stack([good, 100 * random.standard_normal(good.shape)])
    seconds = np.full(len(truth), 4.0)
    trained, equal = (fit_fusion(scores, seconds, truth, equal=e) for e in (False, True))
    spread = (scores - scores.mean(axis=2, keepdims=True)).std(axis=(1, 2))
    assert (trained.scales * spread)[1] < 0.05 * (trained.scales * spread)[0]
    assert np.ptp(equal.scales * spread) < 1e-9


def test_a_few_perfect_clips_do_not_give_certainty():
    scores, truth = gaussian_trials(np.random.default_rng(2), 50.0, clips=12, languages=2)
    seconds = np.full(12, 4.0)
    chances = softmax(fit_fusion(scores[None], seconds, truth).apply(scores[None], seconds), axis=1)
    assert 0.8 < chances.max(axis=1).mean() < 0.97


def test_calibration_does_not_learn_the_corpuss_proportions():
    random = np.random.default_rng(3)
    scores, truth = gaussian_trials(random, 1.0, languages=2)
    keep = (truth == 0) | (random.random(len(truth)) < 0.1)
    fusion = fit_fusion(scores[None, keep], np.full(keep.sum(), 4.0), truth[keep])
    assert abs(fusion.offsets[0] - fusion.offsets[1]) < 0.2


def test_the_threshold_is_the_share_turned_away_at_any_duration():
    random = np.random.default_rng(4)

    def familiarity(seconds):
        return 2 * np.log(seconds) + random.standard_normal(len(seconds))

    seconds = random.uniform(1, 10, 4000)
    fitted = fit_open_set(
        familiarity(seconds)[None], np.ones(1), seconds, np.ones(4000, bool), np.inf
    )
    for duration in (np.full(4000, 1.5), np.full(4000, 8.0)):
        levels = fitted.standardise(familiarity(duration), duration)
        assert np.mean([fitted.share_below(x) < 0.1 for x in levels]) == pytest.approx(
            0.1, abs=0.025
        )


def test_a_uniform_corpus_does_not_make_clearly_familiar_speech_unknown():
    seconds = np.full(100, 4.0)
    tight = 10 + 0.5 * np.random.default_rng(5).standard_normal(100)
    fitted = fit_open_set(tight[None], np.ones(1), seconds, np.ones(100, bool), certain=2.0)
    known, strange = map(fitted.share_below, fitted.standardise(np.array([3.0, 1.0]), seconds[:2]))
    assert strange < fitted.threshold < known


@given(st.integers(1, 7), st.floats(10, 60))
def test_the_language_of_most_speech_wins_however_sure_the_rest_is(minority, certainty):
    windows = np.array([[0, -6, -6]] * 9 + [[-certainty, 0, -certainty]] * (minority // 2 + 1))
    assert pool(windows, np.ones(len(windows))).argmax() == 0
    assert assign(windows, 0).tolist() == [0] * 9 + [1] * (minority // 2 + 1)


def test_priors_share_what_is_left():
    choice = make_choice(["af", "en", "xh", "zu"], "zulu,en,xh", {"English": 0.6}, 0)
    assert choice.columns == [3, 1, 2]
    assert np.exp(choice.log_prior) == pytest.approx([0.2, 0.6, 0.2])


@pytest.mark.parametrize(
    "prior",
    [{"en": 1.5}, {"en": float("nan")}, {"en": 0.7, "zu": 0.7}, {"af": 0.1}, {"en": 0, "zu": 0}],
)
def test_impossible_priors_are_refused(prior):
    with pytest.raises(UsageError, match="prior"):
        make_choice(["af", "en", "zu"], "en,zu", prior, 0)
