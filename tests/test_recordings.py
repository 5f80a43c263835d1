"""The recordings that trouble other identifiers, from file to answer. Long ones are spliced."""

import io

import numpy as np
import pytest
from sounds import NOT_SPEECH, RATE, joined, lasting, not_speech, read, write

import ulimi
from ulimi.errors import AudioError, UsageError


@pytest.fixture(scope="module")
def german(common_voice):
    return joined(common_voice("dev", "de", 3))


@pytest.fixture(scope="module")
def french(common_voice):
    return joined(common_voice("dev", "fr", 3))


@pytest.mark.parametrize("kind", NOT_SPEECH)
@pytest.mark.parametrize("seconds", [0.01, 3, 40])
def test_no_speech_is_never_a_language(kind, seconds):
    result = ulimi.identify(not_speech(kind, seconds), RATE)
    assert (result.status, result.language, result.ranking) == ("no_speech", None, ())


def test_hold_music_is_no_speech(hold_music):
    for path in hold_music:
        assert ulimi.identify(path).status == "no_speech", path
        (music,) = read(path)
        for start in range(0, len(music) - 30 * RATE, 47 * RATE):
            assert ulimi.identify(music[start : start + 30 * RATE], RATE).status == "no_speech"


@pytest.mark.parametrize("kind", ["silence", "noise", "ring tone"])
def test_speech_after_forty_seconds_of_none(german, kind):
    assert ulimi.identify(np.concatenate([not_speech(kind, 40), german]), RATE).language == "de"


def test_speech_after_hold_music(german, hold_music):
    for path in hold_music:
        recording = np.concatenate([read(path)[0, : 40 * RATE], german])
        assert ulimi.identify(recording, RATE).language == "de"


def test_three_minutes_of_one_language_then_forty_of_another(tmp_path, common_voice):
    first, second = (joined(common_voice("dev", language)) for language in ("en", "de"))
    recording = np.concatenate([lasting(first, 180), lasting(second, 2400)])
    result = ulimi.identify(write(tmp_path / "long.wav", recording))
    assert result.language == "de"
    assert result.shares == pytest.approx({"de": 0.93, "en": 0.07}, abs=0.05)
    assert 1300 < result.speech_seconds < 2580


@pytest.mark.parametrize("other", ["silence", "noise", "out of phase", "late"])
@pytest.mark.parametrize("order", [1, -1])
def test_the_other_channel_does_no_harm(tmp_path, german, other, order):
    beside = {"out of phase": -german, "late": np.roll(-german, 40)}.get(other)
    if beside is None:
        beside = 3 * not_speech(other, len(german) / RATE + 1)[: len(german)]
    result = ulimi.identify(write(tmp_path / "a.wav", np.stack([german, beside])[::order]))
    assert result.language == "de"
    assert result.speech_seconds < len(german) / RATE


def test_a_call_with_a_language_on_each_channel(tmp_path, german, french):
    path = write(tmp_path / "call.wav", np.stack([lasting(german, 12), lasting(french, 12)]))
    each = ulimi.load().identify_many([path], channel="each")
    assert [(result.channel, result.language) for result in each] == [(0, "de"), (1, "fr")]
    assert ulimi.identify(path, channel=1).language == "fr"
    assert set(ulimi.identify(path).shares) == {"de", "fr"}
    with pytest.raises(AudioError, match="no channel 2: it has 2"):
        ulimi.identify(path, channel=2)


def test_a_video_with_a_language_on_each_track(tmp_path, german, french):
    path = write(tmp_path / "film.mkv", [german, french], "flac", video=True)
    assert [ulimi.identify(path, track=track).language for track in (0, 1)] == ["de", "fr"]
    with pytest.raises(AudioError, match="no audio track 2: it has 2"):
        ulimi.identify(path, track=2)


@pytest.mark.parametrize(
    ("name", "gain", "options"),
    [
        ("telephone.wav", 1, {"codec": "pcm_mulaw", "rate": 8000}),
        ("thin.mp3", 1, {"codec": "libmp3lame", "bit_rate": 16_000}),
        ("quiet.wav", 0.01, {}),
        ("clipped.wav", 8, {}),
        ("misnamed.wav", 1, {"codec": "libmp3lame", "container": "mp3"}),
    ],
)
def test_degraded_speech_gets_the_clean_answer(tmp_path, german, french, name, gain, options):
    for language, samples in (("de", german), ("fr", french)):
        assert (
            ulimi.identify(write(tmp_path / name, gain * samples, **options)).language == language
        )


def test_one_second_of_speech_gets_an_answer(common_voice):
    for utterance in common_voice("dev", "de fr en es ru", 2):
        (samples,) = read(utterance.path)
        loudest = np.convolve(samples[::160] ** 2, np.ones(100), "valid").argmax() * 160
        assert ulimi.identify(samples[loudest : loudest + RATE], RATE).status == "ok"


def test_telephone_prompts(prompts):
    voices = sorted(prompts.glob("*_*_*"))
    found = [ulimi.identify(voice / "vm-intro.wav").language for voice in voices]
    assert found == [voice.name[:2] for voice in voices]
    assert ulimi.identify(prompts / "en_US_f_Allison/vm-intro.gsm").language == "en"


def test_every_kind_of_input_gives_the_same_answer(tmp_path, examples):
    (samples,) = read(examples / "synthetic-german.opus")
    path = write(tmp_path / "a.wav", samples)
    expected = ulimi.identify(path)
    integers = np.rint(samples * 32767).astype(np.int16)
    content = path.read_bytes()
    for audio in (str(path), content, io.BytesIO(content), integers, np.stack([samples] * 2, 1)):
        result = ulimi.identify(audio, RATE)
        assert result.language == expected.language == "de"
        assert result.probability == pytest.approx(expected.probability, abs=0.1)
    assert ulimi.identify(np.repeat(samples, 3), 3 * RATE).language == "de"


def test_bad_arrays_are_refused():
    with pytest.raises(UsageError, match="sample_rate"):
        ulimi.identify(np.zeros(RATE))
    with pytest.raises(AudioError, match="finite"):
        ulimi.identify(np.full(RATE, np.nan), RATE)
    for rate in (RATE, 44_100):
        with pytest.raises(AudioError, match="no audio samples"):
            ulimi.identify(np.zeros(0), rate)
