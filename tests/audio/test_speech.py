from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sounds import RATE, lasting, read

from ulimi.audio.augment import STEPS, augment
from ulimi.audio.excerpt import Excerpt, Waveform
from ulimi.audio.speech import LONGEST_WINDOW, _join_short, _rounds, listen


@pytest.fixture(scope="module")
def phrase(examples):
    return read(examples / "synthetic-english.opus")[0]


def hear(samples, **options):
    return listen(Excerpt(Waveform(np.atleast_2d(samples), RATE)), **options)


@given(st.integers(1, 3000))
def test_sampling_reaches_every_cell_once_and_starts_evenly(count):
    rounds = list(_rounds(count, 16))
    assert sorted(cell for cells in rounds for cell in cells) == list(range(count))
    assert np.diff([-1, *rounds[0], count]).max() <= count / 16 + 1


@given(st.lists(st.floats(0.1, LONGEST_WINDOW), max_size=6))
def test_joining_keeps_every_sample_in_order(seconds):
    edges = np.cumsum([0, *(int(s * RATE) for s in seconds)])
    windows = _join_short([np.arange(a, b) for a, b in pairwise(edges)])
    np.testing.assert_array_equal(np.concatenate([[], *windows]), np.arange(edges[-1]))
    assert all(len(window) <= LONGEST_WINDOW * RATE for window in windows)


def test_a_long_recording_is_sampled_and_its_speech_estimated(phrase):
    recording = np.concatenate([lasting(phrase, 200), np.zeros(200 * RATE)])
    sampled, whole = hear(recording), hear(recording, whole=True)
    assert sum(map(len, sampled.windows)) < sum(map(len, whole.windows)) / 2
    assert sampled.seconds == pytest.approx(whole.seconds, rel=0.15)


def test_one_phrase_in_ten_silent_minutes_is_found(phrase):
    recording = np.zeros(600 * RATE, np.float32)
    recording[100 * RATE : 100 * RATE + len(phrase)] = phrase
    assert hear(recording).seconds == pytest.approx(len(phrase) / RATE, abs=1)


@pytest.mark.parametrize("step", STEPS)
def test_augmentation_changes_the_samples_the_same_way_each_time(phrase, step):
    altered = augment(phrase, step)
    np.testing.assert_array_equal(altered, augment(phrase, step))
    assert len(altered) != len(phrase) or np.corrcoef(altered, phrase)[0, 1] < 0.999


def test_the_telephone_has_nothing_above_four_kilohertz(phrase):
    for start in range(4):
        power = np.abs(np.fft.rfft(augment(phrase[start:], "telephone"))) ** 2
        assert power[int(0.55 * len(power)) :].sum() < 1e-4 * power.sum()
