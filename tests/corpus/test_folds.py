import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ulimi.corpus.folds import NEVER_HELD_OUT, assign_folds
from ulimi.corpus.voices import group_voices


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 12)), min_size=1, max_size=60))
def test_every_language_survives_any_fold_being_held_out(rows):
    languages, speakers = map(np.array, zip(*rows, strict=True))
    folds = assign_folds(languages, speakers, range(len(rows)))
    for fold in set(folds) - {NEVER_HELD_OUT}:
        assert set(languages[folds != fold]) == set(languages)


@given(st.lists(st.lists(st.integers(1, 9), min_size=2, max_size=12), min_size=1, max_size=4))
def test_a_speaker_stays_in_one_fold(clips):
    rows = [
        (f"{i}", (i, j)) for i, own in enumerate(clips) for j, n in enumerate(own) for _ in range(n)
    ]
    languages, speakers = zip(*rows, strict=True)
    folds = assign_folds(languages, speakers, range(len(rows)))
    assert len(set(zip(speakers, folds, strict=True))) == len(set(speakers))
    assert NEVER_HELD_OUT not in folds


@given(st.integers(2, 6), st.integers(2, 6))
def test_two_languages_of_few_voices_are_both_in_every_fold(first, second):
    speakers = [("a", n) for n in range(first)] + [("b", n) for n in range(second)]
    languages = np.array([language for language, _ in speakers])
    folds = assign_folds(languages, speakers)
    assert [set(languages[folds == n]) for n in set(folds)] == [{"a", "b"}] * min(first, second, 5)


def test_many_voices_are_grouped_without_splitting_any():
    random = np.random.default_rng(0)
    speakers = random.integers(20, size=4500)
    voices, noise = (random.standard_normal((count, 1, 201)) for count in (20, 4500))
    (groups,) = group_voices([voices[speakers] + 0.2 * noise])
    assert len(set(zip(speakers, groups, strict=True))) == 20
    assert len(set(groups)) >= 5
