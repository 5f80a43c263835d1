import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sounds import joined, write

import ulimi
from ulimi.corpus.reading import read_corpus
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError, ModelError, UsageError
from ulimi.frontends.gather import gather
from ulimi.frontends.voice import Voice
from ulimi.training.validation import fold_clips

LANGUAGES = "kab rw yue"
# The shipped world has heard these languages, so accuracy is tested without it.
AFRESH = {"embedding.world": "none"}


@pytest.fixture(scope="module")
def corpus(common_voice):
    return common_voice("train", LANGUAGES, 12)


@pytest.fixture(scope="module")
def trained(corpus):
    return ulimi.train(corpus)


@pytest.fixture(scope="module")
def saved(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "three"
    trained.save(folder)
    return folder


def test_a_minute_of_each_new_language_is_enough(corpus, common_voice):
    found = ulimi.evaluate(common_voice("dev", LANGUAGES, 10), ulimi.train(corpus, options=AFRESH))
    assert found.accuracy >= 0.9
    assert not found.notes


def test_other_languages_are_unknown_unless_the_set_is_closed(trained, common_voice):
    clips = common_voice("dev", f"{LANGUAGES} de ru es", 10)
    found = ulimi.evaluate(clips, trained)
    assert found.out_of_set_unknown_rate >= 0.7
    assert found.unknown_rate <= 0.15
    assert ulimi.evaluate(clips, trained.choosing(threshold=0)).out_of_set_unknown_rate == 0


def test_a_second_run_decodes_nothing(trained, corpus, monkeypatch):
    monkeypatch.setattr("ulimi.frontends.recording.listen", lambda *_, **__: pytest.fail("decoded"))
    np.testing.assert_allclose(ulimi.train(corpus).validation.scores, trained.validation.scores)


def test_a_damaged_cache_costs_only_time(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("ULIMI_CACHE", str(tmp_path))
    (before,) = gather(corpus[:1], [Voice()])
    for path in tmp_path.rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-9])
    (after,) = gather(corpus[:1], [Voice()])
    np.testing.assert_array_equal(
        *(one.clips[0].evidence[Voice()]["print"] for one in (before, after))
    )


def test_testing_on_training_speech_is_noticed(saved, corpus, common_voice, tmp_path):
    renamed = replace(
        corpus[0], path=shutil.copy(corpus[0].path, tmp_path / "x.opus"), speaker=None
    )
    assert "1 of 1 test clips were in" in ulimi.evaluate([renamed], saved).notes[0]
    same_speaker = replace(common_voice("dev", "kab", 1)[0], speaker=corpus[0].speaker)
    assert "1 test speakers" in ulimi.evaluate([same_speaker], saved).notes[0]


def test_folds_keep_hidden_speakers_together(common_voice):
    named = common_voice("dev", "de fr nl pl cs it ru tr")
    speaker = {u.path: u.speaker for u in named}
    heard = [
        one for one in gather([replace(u, speaker=None) for u in named], [Voice()]) if one.clips
    ]
    clips, folds = fold_clips(heard)
    speakers = np.array([speaker[clip.utterance.path] for clip in clips])
    pairs = np.triu(speakers == speakers[:, None], 1)
    assert (folds == folds[:, None])[pairs].mean() > 0.5  # by chance, 0.2


def test_one_long_file_for_each_language(corpus, common_voice, tmp_path):
    rows = [
        Utterance(
            write(tmp_path / f"{name}.wav", joined(u for u in corpus if u.language == name)), name
        )
        for name in LANGUAGES.split()
    ]
    model = ulimi.train(rows, options=AFRESH)
    assert ulimi.evaluate(common_voice("dev", LANGUAGES, 10), model).accuracy >= 0.8


def test_corpora_that_cannot_teach_say_why(corpus):
    with pytest.raises(CorpusError, match=r"only 'kab'.*--extend"):
        ulimi.train(corpus, languages="kab")
    with pytest.raises(CorpusError, match="too little speech in yue"):
        ulimi.train(corpus[:25])


def test_extending_learns_a_language_and_forgets_none(speech, common_voice, tmp_path):
    kichwa, unheard = (read_corpus(speech / f"kichwa/{part}.tsv") for part in ("train", "dev"))
    ulimi.extend(kichwa[::5]).save(tmp_path / "more")
    assert set(ulimi.load(tmp_path / "more").languages) == {*ulimi.load().languages, "qu"}
    # Voices recur across this corpus's parts, so this shows the mechanism and not an accuracy.
    assert ulimi.evaluate(unheard[::8], tmp_path / "more").accuracy > 0.6
    old = common_voice("dev", f"{LANGUAGES} de ru es", 10)
    before, after = (ulimi.evaluate(old, model).accuracy for model in ("base", tmp_path / "more"))
    assert after >= before - 0.02


def test_recalibration_mends_an_overconfident_model(common_voice, tmp_path):
    model = ulimi.load().model
    rash = ulimi.Identifier.of(
        replace(model, fusion=replace(model.fusion, gains=8 * model.fusion.gains))
    )
    rash.save(tmp_path / "rash")
    mended = ulimi.calibrate(common_voice("dev", "de ru es", 10), model=tmp_path / "rash")
    others = common_voice("dev", LANGUAGES, 10)
    assert ulimi.evaluate(others, mended).cllr < ulimi.evaluate(others, rash).cllr


def test_recalibrating_on_some_languages_does_not_turn_the_others_away(
    trained, saved, common_voice
):
    mended = ulimi.calibrate(common_voice("dev", "yue", 12), model=saved)
    for path in [u.path for u in common_voice("dev", "kab rw", 3)]:
        assert mended.identify(path).familiarity == trained.identify(path).familiarity


def test_a_corpus_that_a_system_cannot_use_says_why(corpus, tmp_path, monkeypatch):
    for name in ("a1", "a2", "b1", "b2"):
        (tmp_path / f"{name}.tok").write_text(f"the words of {name}")
    with pytest.raises(CorpusError, match="needs audio"):
        ulimi.train([Utterance(path, path.name[0]) for path in tmp_path.iterdir()])
    monkeypatch.setattr("ulimi.training.train.gather", lambda *_, **__: pytest.fail("heard"))
    with pytest.raises(UsageError, match="Whisper has no language"):
        ulimi.train(corpus, systems="whisper")


def test_a_damaged_model_can_be_replaced(trained, saved, tmp_path):
    (shutil.copytree(saved, tmp_path / "m") / "model.json").write_text("{")
    trained.save(tmp_path / "m", overwrite=True)
    assert ulimi.load(tmp_path / "m").languages == trained.languages


def test_a_saved_model_gives_the_same_answers(trained, saved, common_voice):
    for utterance in common_voice("dev", "kab de", 1):
        assert ulimi.load(saved).identify(utterance.path) == trained.identify(utterance.path)


def test_saving_replaces_only_a_model_and_only_on_request(trained, saved, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    for target in (tmp_path, tmp_path / "thesis.txt"):
        with pytest.raises(UsageError):
            trained.save(target, overwrite=True)
    with pytest.raises(UsageError, match="already there"):
        trained.save(saved)
    copy = shutil.copytree(saved, tmp_path / "copy")
    (copy / "notes.txt").write_text("mine")
    ulimi.load().save(copy, overwrite=True)
    assert ulimi.load(copy).languages == ulimi.load().languages
    assert sorted(path.suffix for path in copy.iterdir()) == [".json", ".safetensors", ".txt"]


@pytest.mark.parametrize("failing", [1, 2])
def test_a_failed_save_leaves_the_old_model_or_nothing(saved, tmp_path, monkeypatch, failing):
    old = shutil.copytree(saved, tmp_path / "old")
    for target in (old, tmp_path / "new"):
        calls = iter(range(1, 3))

        def fsync(_, calls=calls):
            if next(calls) == failing:
                raise OSError(28, "No space left on device")

        monkeypatch.setattr("os.fsync", fsync)
        with pytest.raises(ModelError, match="No space"):
            ulimi.load().save(target, overwrite=True)
    assert list(tmp_path.iterdir()) == [old]
    assert ulimi.load(old).languages == ulimi.load(saved).languages


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer Ulimi"),
        ({"arrays": "../../elsewhere"}, "damaged"),
        ({"languages": ["a"]}, "damaged"),
        ({"systems": []}, "damaged"),
        ({"fusion": None}, "damaged"),
        ({"format": "other"}, "not a Ulimi model"),
    ],
)
def test_a_changed_manifest_is_a_clear_error(saved, tmp_path, change, message):
    manifest = shutil.copytree(saved, tmp_path / "m") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        ulimi.load(manifest.parent)


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
def test_a_cut_or_missing_file_is_a_clear_error(saved, tmp_path, pattern):
    (path,) = shutil.copytree(saved, tmp_path / "m").glob(pattern)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ModelError, match="damaged"):
        ulimi.load(path.parent)
    path.unlink()
    with pytest.raises(ModelError, match="No such file"):
        ulimi.load(path.parent)
