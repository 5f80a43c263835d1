import runpy
from itertools import pairwise

import numpy as np
import pytest
from sounds import RATE, joined, lasting, not_speech, read

import ulimi
from ulimi.audio.decode import open_audio
from ulimi.audio.inputs import as_excerpt
from ulimi.evaluation.timelines import compare, switches
from ulimi.timeline.pieces import find_pieces


def languages(timeline):
    return [stretch.language for stretch in timeline.stretches]


def test_one_voice_switches_at_its_pauses(mixed):
    timeline = ulimi.segment(mixed)
    assert languages(timeline) == ["en", "es", "en", "es"]
    assert switches(timeline.stretches) == pytest.approx([4.9, 9.8, 13.6], abs=0.3)
    assert timeline.shares == pytest.approx({"en": 0.48, "es": 0.52}, abs=0.03)
    assert all(0.5 < stretch.probability < 1 for stretch in timeline.stretches)


def test_three_languages_are_found_among_all(conversation):
    samples, truth = conversation
    timeline = ulimi.segment(samples, RATE)
    assert set(timeline.shares) == {"de", "ja", "ru"}
    figures = compare(truth, timeline.stretches).to_json()
    assert figures["mislabelled"] < 0.08
    assert figures["median_boundary_error"] < 0.5


def test_many_speakers_of_one_language_make_no_switch(common_voice):
    assert set(languages(ulimi.segment(joined(common_voice("dev", "it")), RATE))) == {"it"}


def test_pieces_cover_unbroken_speech_exactly_once_across_blocks(mixed_samples, monkeypatch):
    monkeypatch.setattr(
        "ulimi.timeline.pieces.speech_in", lambda sound: np.ones(-(-len(sound) // 512), bool)
    )
    samples = lasting(mixed_samples, 70)
    excerpt = as_excerpt(samples, RATE)
    with open_audio(excerpt) as audio:
        pieces, windows = zip(*find_pieces(audio, excerpt), strict=True)
    assert np.array_equal(np.concatenate(windows), samples)
    assert all(a.end == pytest.approx(b.start) for a, b in pairwise(pieces))
    assert max(map(len, windows)) <= 4 * RATE


def test_a_long_pause_is_left_out_and_a_far_quieter_voice_is_not(mixed_samples):
    english, spanish = mixed_samples[: 5 * RATE], mixed_samples[5 * RATE : int(9.8 * RATE)]
    samples = np.concatenate([english, np.zeros(4 * RATE), 0.002 * spanish])
    first, second = ulimi.segment(samples, RATE, languages="en,es").stretches
    assert (first.language, second.language) == ("en", "es")
    assert (first.end, second.start) == pytest.approx((4.8, 9), abs=0.4)
    bridged = ulimi.segment(samples, RATE, languages="en,es", longest_pause=5).stretches
    assert bridged[0].end == bridged[1].start


def test_hold_music_between_speech_is_no_stretch(mixed_samples, hold_music):
    english = mixed_samples[: 5 * RATE]
    for track in hold_music:
        music = read(track)[0, 20 * RATE : 35 * RATE]
        timeline = ulimi.segment(np.concatenate([english, music, english]), RATE)
        assert sum(stretch.seconds for stretch in timeline.stretches) < 12, track


@pytest.mark.parametrize("samples", [not_speech("silence", 30), not_speech("noise", 3), np.ones(9)])
def test_no_speech_is_no_stretch(samples):
    timeline = ulimi.segment(samples, RATE)
    assert (timeline.stretches, timeline.shares) == ((), {})


def test_the_sides_of_a_call_are_heard_together_or_apart(mixed_samples):
    spanish = (np.arange(len(mixed_samples)) > 4.9 * RATE)[: int(9.8 * RATE)]
    call = mixed_samples[: len(spanish)] * np.stack([~spanish, spanish])
    assert languages(ulimi.segment(call, RATE, languages="en,es")) == ["en", "es"]
    assert languages(ulimi.segment(call, RATE, languages="en,es", channel=1)) == ["es"]
    with pytest.raises(ulimi.UlimiError, match="no channel 2"):
        ulimi.segment(call, RATE, channel=2)


def test_two_channels_that_speak_at_once_are_not_taken_for_a_third_language(prompts):
    voices = [next(prompts.glob(f"{code}_*_*")) / "demo-congrats.wav" for code in ("ru", "fr")]
    found = ulimi.segment(np.stack([read(path)[0, : 12 * RATE] for path in voices]), RATE)
    assert set(found.shares) in ({"ru"}, {"fr"}, {"ru", "fr"})


def test_an_identifier_keeps_its_candidates(mixed):
    identifier = ulimi.load().choosing("de")
    assert languages(ulimi.segment(mixed, model=identifier)) == ["de"]


@pytest.mark.parametrize("system", ["gmm", "embedding"])
def test_trained_models_give_timelines_and_streams(system, common_voice):
    trained = ulimi.train(common_voice("train", "de ja", 8), systems=system, jobs=1)
    samples = joined(common_voice("dev", "de ja", 2))
    identifier = ulimi.Identifier.of(trained.model, 1)
    timeline = ulimi.segment(samples, RATE, model=identifier)
    assert timeline.stretches
    assert set(timeline.shares) <= {"de", "ja"}
    stream = ulimi.Stream(identifier)
    assert [*stream.feed(samples), *stream.close()][0].language in ("de", "ja")


def test_the_example_tells_the_recognizer_each_language(examples, mixed, capsys):
    pytest.importorskip("transformers")
    main = runpy.run_path(str(examples / "transcribe_by_language.py"))["main"]
    main([str(mixed), "--recognizer", "openai/whisper-tiny"])
    lines = capsys.readouterr().out.lower().splitlines()
    assert [line.split()[2] for line in lines] == ["en", "es", "en", "es"]
    assert "good morning" in lines[0]
    assert "gracias" in lines[3]
