from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr
from scipy.special import logsumexp

from ulimi.errors import UsageError
from ulimi.evaluation.calibration import reliability
from ulimi.evaluation.detection import log_likelihood_ratios
from ulimi.evaluation.metrics import Tally, measure
from ulimi.evaluation.trials import Trials


def on_paper(rows, languages="abc", **fields):
    """Trials from rows of a label and its likelihoods."""
    scores = np.log([likelihoods for _, *likelihoods in rows])
    labels = [row[0] for row in rows]
    return Trials(list(languages), scores, labels, list(map(str, range(len(rows)))), **fields)


# A language is accepted at β when its likelihood is β times the mean of the other two.
PAPER = [
    ("a", 20, 1, 1),  # β=1: a        β=9: a
    ("a", 4, 5, 1),  # β=1: a and b   β=9: none
    ("b", 1, 4, 1),  # β=1: b         β=9: none
    ("c", 30, 1, 2),  # β=1: a        β=9: a
]


def test_costs_worked_on_paper():
    metrics = measure(on_paper(PAPER))
    # Pmiss(c) = 1, Pfa(b, a) = 1/2 and Pfa(a, c) = 1.
    cost_1 = (1 + (1 / 2) * (1 / 2 + 1)) / 3
    # Pmiss = 1/2, 1 and 1, and Pfa(a, c) = 1.
    cost_9 = (2.5 + (9 / 2) * 1) / 3
    assert metrics.accuracy == 0.5
    assert metrics.cavg == pytest.approx(cost_1 / 2)
    assert metrics.cprimary == pytest.approx((cost_1 + cost_9) / 2)
    assert (metrics.cavg_open, metrics.unknown_rate) == (None, None)


def test_open_set_cost_worked_on_paper():
    trials = on_paper([*PAPER, ("x", 1, 1, 5), ("y", 5, 5, 1)])
    # Pnon = 0.15. Out of set, each of the three targets accepts one clip in two.
    assert measure(trials).cavg_open == pytest.approx((0.5 + 0.15 * 1.5 + 0.2 * 1.5) / 3)
    assert measure(trials).cavg == measure(on_paper(PAPER)).cavg

    metrics = measure(replace(trials, statuses=["ok", "ok", "unknown", "ok", "ok", "unknown"]))
    # Saying unknown misses b, and spares two of the out-of-set false alarms.
    assert metrics.cavg_open == pytest.approx((0.5 * 2 + 0.15 * 1.5 + 0.2 * 0.5) / 3)
    assert (metrics.accuracy, metrics.decision_accuracy) == (0.5, 0.25)
    assert (metrics.unknown_rate, metrics.out_of_set_unknown_rate) == (0.25, 0.5)


def test_a_candidate_that_is_never_spoken_still_draws_false_alarms():
    metrics = measure(on_paper([("a", 9, 1, 1), ("a", 1, 1, 9)]))
    assert metrics.cavg == pytest.approx(0.5 * 0.5 + 0.5 * (0 + 0.5) / 2)


def test_clips_without_an_answer_are_wrong_even_in_the_first_language():
    rows = [("a", 9, 1, 1), ("a", 9, 1, 1), ("a", 9, 1, 1), ("a", 2, 2, 2)]
    metrics = measure(on_paper(rows, statuses=["ok", "no_speech", "error", "ok"]))
    assert (metrics.accuracy, metrics.unanswered_clips) == (0.25, 3)


def test_a_system_that_knows_nothing_has_the_reference_costs(simulate):
    metrics = measure(simulate(gap=0))
    figures = metrics.eer, metrics.cavg, metrics.cprimary, metrics.cllr, metrics.min_cllr
    assert figures == pytest.approx((0.5, 0.5, 1, 1, 1))


def test_a_perfect_system_costs_nothing_even_with_infinite_scores():
    scores = np.where(np.eye(3), 0, -np.inf)
    metrics = measure(Trials(list("abc"), scores, list("abc"), list("123")))
    assert (metrics.eer, metrics.cprimary, metrics.cllr, metrics.ece) == pytest.approx((0, 0, 0, 0))


def test_ratios_stay_exact_when_one_language_dwarfs_the_rest():
    ratios = log_likelihood_ratios(np.array([[5000.0, 0.0, 0.0]]))
    assert ratios[0] == pytest.approx([5000, np.log(2) - 5000, np.log(2) - 5000])


def slow_ratios(scores):
    others = [logsumexp(np.delete(scores, t, axis=1), axis=1) for t in range(scores.shape[1])]
    return scores - np.transpose(others) + np.log(scores.shape[1] - 1)


@pytest.mark.parametrize(("languages", "spoken"), [("ab", 2), ("abcde", 5), ("abcdefgh", 3)])
@pytest.mark.parametrize("with_ties", [False, True])
def test_eer_and_cllr_agree_with_llreval(simulate, languages, spoken, with_ties):
    trials = simulate(300, languages, spoken)
    if with_ties:
        trials = replace(trials, scores=trials.scores[np.arange(300) % 200])
    ratios = slow_ratios(trials.scores)
    is_target = np.arange(len(languages)) == trials.truth[:, None]
    expected = tarnon_2_eer_cllr_mincllr(ratios[is_target], ratios[~is_target])
    metrics = measure(trials)
    assert (metrics.eer, metrics.cllr, metrics.min_cllr) == pytest.approx(expected, abs=1e-6)


def test_costs_and_their_minima_agree_with_nists_sums(simulate):
    trials = simulate(40, "abc")
    ratios = slow_ratios(trials.scores)

    def cost(beta, threshold):
        accepted = np.array([(ratios[trials.truth == i] >= threshold).mean(0) for i in range(3)])
        hits = np.trace(accepted)
        return (3 - hits + beta / 2 * (accepted.sum() - hits)) / 3

    least = [min(cost(beta, t) for t in [*ratios.ravel(), np.inf]) for beta in (1, 9)]
    metrics = measure(trials)
    assert metrics.cprimary == pytest.approx((cost(1, 0) + cost(9, np.log(9))) / 2)
    assert (metrics.min_cavg, metrics.min_cprimary) == pytest.approx((least[0] / 2, sum(least) / 2))


def test_calibration_error_worked_on_paper():
    # Ten clips at 0.9 with six right, and ten at 0.6 with seven right.
    rows = [(label, 9, 1) for label in "aaaaaabbbb"] + [(label, 6, 4) for label in "aaaaaaabbb"]
    assert measure(on_paper(rows, "ab")).ece == pytest.approx((0.3 + 0.1) / 2)


def test_calibration_error_tells_true_probabilities_from_overconfidence(simulate):
    trials = simulate(5000)
    assert [part.clips for part in reliability(trials)] == [500] * 10
    assert measure(trials).ece < 0.02
    assert measure(replace(trials, scores=trials.scores * 4)).ece > 0.1


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_order_and_offsets_change_nothing_and_minima_are_least(simulate, seed, clips):
    trials, random = simulate(clips, seed=seed), np.random.default_rng(seed)
    moved = trials.take(random.permutation(clips)).among(list("dbca"))
    moved = replace(moved, scores=moved.scores + random.normal(0, 100, (clips, 1)))
    m = measure(trials)
    assert asdict(measure(moved)) == pytest.approx(asdict(m))
    assert max(m.min_cavg - m.cavg, m.min_cprimary - m.cprimary, m.min_cllr - m.cllr) < 1e-9


@given(st.lists(st.integers(0, 3), min_size=12, max_size=12).filter(any))
def test_weighing_a_clip_is_the_same_as_repeating_it(simulate, counts):
    trials = simulate(12, gap=1)
    weighed = Tally(trials).headline(np.array(counts, dtype=float))
    repeated = measure(trials.take(np.repeat(np.arange(12), counts)))
    assert weighed == pytest.approx({name: getattr(repeated, name) for name in weighed})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": np.full((4, 3), np.nan)}, "NaN"),
        ({"scores": np.zeros((4, 2))}, "not \\(4, 3\\)"),
        ({"languages": list("aab")}, "distinct"),
        ({"speakers": ["s"]}, "1 speakers for 4 clips"),
        ({"statuses": ["fine"] * 4}, "'fine'"),
    ],
)
def test_inconsistent_trials_are_refused(change, message):
    with pytest.raises(UsageError, match=message):
        replace(on_paper(PAPER), **change)


def test_only_keeps_clips_and_among_keeps_candidates():
    trials = on_paper(PAPER)
    assert (trials.only(["a"]).labels, trials.only(["a"]).languages) == (["a", "a"], list("abc"))
    assert trials.among(["c", "a"]).truth.tolist() == [1, 1, -1, 0]
    with pytest.raises(UsageError, match="no clips in z"):
        trials.only(["z"])
