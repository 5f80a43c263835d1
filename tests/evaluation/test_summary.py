import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

from ulimi.errors import UsageError
from ulimi.evaluation.breakdown import break_down
from ulimi.evaluation.confusion import ConfusedPair, confusion
from ulimi.evaluation.intervals import bootstrap, compare
from ulimi.evaluation.summary import summarise
from ulimi.evaluation.trials import Trials


def width(interval):
    return interval.high - interval.low


def sizes(groups):
    return [(group.name, group.metrics.clips) for group in groups]


def test_the_accuracy_interval_is_binomial_and_seeded(simulate):
    trials = simulate(400)
    accuracy = bootstrap(trials)["accuracy"]
    deviation = np.sqrt(accuracy.value * (1 - accuracy.value) / 400)
    assert width(accuracy) == pytest.approx(2 * 1.96 * deviation, rel=0.12)
    assert bootstrap(trials) == bootstrap(trials) != bootstrap(trials, seed=1)


def test_copies_of_a_speakers_clip_do_not_narrow_the_interval(simulate):
    trials = simulate(50)
    copies = trials.take(np.repeat(np.arange(50), 9))
    alone = width(bootstrap(trials)["accuracy"])
    assert width(bootstrap(copies)["accuracy"]) < alone / 2
    assert width(bootstrap(replace(copies, speakers=copies.ids))["accuracy"]) == pytest.approx(
        alone
    )


def test_one_speaker_gives_an_interval_by_clips_rather_than_a_point(simulate):
    summary = summarise(simulate(50, speakers=["ann"] * 50))
    assert summary.resampled == "clips"
    assert width(summary.intervals["accuracy"]) > 0.1


def test_pairing_finds_a_gain_that_separate_intervals_hide(simulate):
    worse, better = simulate(300, gap=2), simulate(300, gap=2.2)
    assert bootstrap(better)["accuracy"].low < bootstrap(worse)["accuracy"].high
    gain = compare(better, worse.take(np.arange(300)[::-1]))["accuracy"]
    assert gain.value == pytest.approx(better.right.mean() - worse.right.mean())
    assert gain.low > 0
    with pytest.raises(UsageError, match="same clips"):
        compare(better, worse.take([0, 1]))


def test_the_confusion_matrix_shows_only_languages_that_were_spoken_or_chosen():
    tops = [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    trials = Trials(["zu", "xh", "af", "en"], tops, ["xh"] * 3 + ["zu"] * 2 + ["qu"], "123456")
    matrix = confusion(trials)
    assert (matrix.labels, matrix.answers) == (["xh", "zu", "qu"], ["xh", "zu", "af", None])
    assert matrix.counts == [[1, 0, 2, 0], [0, 1, 0, 1], [0, 1, 0, 0]]
    assert matrix.most_confused() == [ConfusedPair("xh", "af", 2, 2 / 3)]


def test_each_group_is_measured_on_its_own_clips(simulate):
    trials = simulate(60)
    trials = replace(trials, columns=[{"went_well": str(right)} for right in trials.right])
    groups = break_down(trials, "Went well")
    assert [(g.name, g.metrics.accuracy) for g in groups] == [("False", 0), ("True", 1)]


def test_durations_fall_in_fixed_bins(simulate):
    groups = break_down(simulate(5, seconds=[30, 1.9, 2, 2.5, np.nan]), "duration")
    assert sizes(groups) == [("under 2 s", 1), ("2 to 3 s", 2), ("30 s or more", 1), ("(none)", 1)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10", "3", "3.0", ""], [("3", 2), ("10", 1), ("(none)", 1)]),
        (["10", "3", "x"], [("10", 1), ("3", 1), ("x", 1)]),
        (
            ["0.00"] * 20 + [f"0.{i}" for i in range(1, 9)],
            [("0", 20), ("0.1 to 0.2", 2), ("0.3 to 0.4", 2), ("0.5 to 0.6", 2), ("0.7 to 0.8", 2)],
        ),
    ],
)
def test_numbers_are_ordered_and_many_are_binned(simulate, cells, expected):
    trials = simulate(len(cells), columns=[{"share": cell} for cell in cells])
    assert sizes(break_down(trials, "share")) == expected


def test_a_column_that_is_not_there_names_those_that_are(simulate):
    with pytest.raises(UsageError, match=r"'sex'.*gender, language"):
        summarise(simulate(1, columns=[{"gender": "f"}]), by=["sex"])


@pytest.mark.parametrize("labels", ["a", "aaa", "xy", "abx"])
@pytest.mark.parametrize("status", ["ok", "error"])
def test_json_is_strict_however_little_there_is_to_measure(simulate, labels, status):
    trials = replace(simulate(len(labels)), labels=list(labels), statuses=[status] * len(labels))
    result = json.loads(json.dumps(summarise(trials).to_json(), allow_nan=False))
    for name in ("accuracy", "eer", "cavg", "cprimary", "cllr"):
        assert isinstance(result[name], float) if "a" in labels else result[name] is None
    assert sum(group["clips"] for group in result["by"]["language"].values()) == len(labels)


def test_probabilities_in_place_of_their_logarithms_are_pointed_out(simulate):
    trials = simulate(20)
    assert summarise(trials).notes == []
    (note,) = summarise(replace(trials, scores=softmax(trials.scores, axis=1))).notes
    assert "look like probabilities" in note


def test_a_perfect_score_has_the_exact_binomial_interval():
    trials = Trials(
        ["a", "b"], np.tile(np.eye(2), (30, 1)), ["a", "b"] * 30, list(map(str, range(60)))
    )
    exact, found = binomtest(60, 60).proportion_ci(), bootstrap(trials)["accuracy"]
    assert (found.low, found.high) == pytest.approx((exact.low, exact.high))
