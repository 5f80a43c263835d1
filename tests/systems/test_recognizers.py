"""The systems that are built on HMMs and their Gaussians: `gmm`, `pwrlm` and the tokenizers."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hmm_oracles import densities

import ulimi
from ulimi.audio.excerpt import Excerpt
from ulimi.corpus.utterance import Utterance
from ulimi.errors import ModelError, UsageError
from ulimi.frontends.base import Clip
from ulimi.frontends.gather import gather
from ulimi.frontends.recording import Listening, Recording
from ulimi.lattice.formats.file import read_lattice
from ulimi.lattice.paths import best_path, spoken_words
from ulimi.systems.gmm import GmmSystem
from ulimi.systems.hmm import HmmSystem
from ulimi.systems.phonotactic.recognizers import Shelf
from ulimi.systems.registry import system_class


@pytest.fixture(scope="module")
def corpus(common_voice):
    return common_voice("train", "en pl", 20)


@pytest.fixture(scope="module")
def recognizer(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recognizer") / "words"
    options = {"pwrlm.scale": "6", "pwrlm.penalty": "0"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HmmSystem, "enough_held_out", 1)
        ulimi.train(corpus, systems="pwrlm", options=options, jobs=1).save(folder)
    return folder


def clips_of(utterances, system):
    return [clip for one in gather(utterances, system.frontends, jobs=1) for clip in one.clips]


def test_pwrlm_scores_each_language_as_a_recognizer_of_it_alone(recognizer, common_voice):
    (system,) = ulimi.load(recognizer).model.systems
    clips = clips_of(common_voice("dev", "en pl", 3), system)
    alone = [system.recognizer.build([language]) for language in range(2)]
    for clip, scores in zip(clips, system.score(clips), strict=True):
        frames = clip.evidence[system.frontend]["frames"]
        expected = np.array([decoder.decode(frames).score for decoder in alone]) / len(frames)
        assert scores == pytest.approx(expected - expected.max(), abs=1e-4)
    short = Clip(0.02, {system.frontend: {"frames": frames[:1]}})
    assert np.isfinite(system.score([short])).all()


def test_a_model_keeps_its_tokenizers_when_their_folder_is_gone(
    recognizer, common_voice, tmp_path, caplog
):
    borrowed = shutil.copytree(recognizer, tmp_path / "borrowed")
    options = {
        "pprlm.tokenizers": f"hmm-phones:{borrowed}",
        "word-svm.tokenizers": f"hmm-words@en:{borrowed}+adapt+length, hmm-sounds@en:{borrowed}",
        "stt-likelihood.tokenizer": f"hmm@en:{borrowed}",
    }
    systems = [option.partition(".")[0] for option in options]
    new = [u for language in ("en", "pl") for u in common_voice("train", language)[-6:]]
    trained = ulimi.train(new, systems=systems, options=options, jobs=1)
    assert "too hopeful" not in caplog.text
    trained.save(tmp_path / "model")
    shutil.rmtree(borrowed)
    assert "borrowed" not in (tmp_path / "model/model.json").read_text()

    loaded = ulimi.load(tmp_path / "model", jobs=1).model
    assert list(loaded.systems[0].streams) == ["hmm-phones@en:0", "hmm-phones@pl:0"]
    assert loaded.frontends == trained.model.frontends
    clips = clips_of(common_voice("dev", "en pl", 3), loaded)
    assert loaded.log_likelihoods(clips) == pytest.approx(trained.model.log_likelihoods(clips))
    found = [loaded.languages[n] for n in loaded.systems[0].score(clips).argmax(axis=1)]
    assert sum(name == clip.language for name, clip in zip(found, clips, strict=True)) >= 5

    manifest = json.loads((tmp_path / "model/model.json").read_text())
    manifest["systems"][0]["settings"]["options"]["tokenizers"] = f"hmm-phones:{recognizer}"
    (tmp_path / "model/model.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match="damaged"):
        ulimi.load(tmp_path / "model")


def test_clips_that_trained_the_tokenizer_are_warned_of(recognizer, corpus, caplog):
    system_class("prlm").configure({"tokenizers": f"hmm-phones:{recognizer}"}).check(corpus[:3])
    assert "was trained on 3 of these clips" in caplog.text


def test_the_lattice_file_holds_the_recognizers_answer(recognizer, corpus, command, tmp_path):
    call = ("lattice", "decode", corpus[0].path, tmp_path, "--tokenizer", f"hmm@en:{recognizer}")
    code, output, _ = command(*call)
    scales = Shelf().tokenizer(call[-1]).decoding
    tokens = ulimi.transcribe(corpus[0].path, model=recognizer, languages="en").tokens
    assert (code, len(tokens) > 2) == (0, True)
    lattice = read_lattice(Path(output.strip()))
    assert spoken_words(best_path(lattice, scales)) == [token.token for token in tokens]
    code, _, message = command(*call)
    assert (code, "overwrite" in message) == (2, True)


def test_the_adapted_pass_fits_better_and_adds_no_arc(recognizer, common_voice):
    recording = Recording(Excerpt(common_voice("dev", "nl", 1)[0].path), Listening())
    first = Shelf().tokenizer(f"hmm-phones@en:{recognizer}")
    lattices = [one.lattices(recording)[0] for one in (first, replace(first, adapted=True))]
    before, after = (
        set(zip(np.array([*x.words, ""])[x.label], *x.times[[x.source, x.target]], strict=True))
        for x in lattices
    )
    assert after <= before
    assert len(after) > 10
    plain, adapted = (best_path(x, first.decoding).weights(first.decoding).sum() for x in lattices)
    assert adapted > plain


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hmm-phones@zu:{}", "zu"),
        ("hmm-sounds:{}+pitch", "take no marks"),
        ("hmm-phones:{}/absent", "not a model folder"),
        ("hmm-phones:" + str(Path(ulimi.__file__).parent / "models/base"), "has no recognizer"),
    ],
)
def test_a_wrong_tokenizer_is_named(recognizer, name, message):
    with pytest.raises((UsageError, ModelError), match=message):
        system_class("pprlm").configure({"tokenizers": name.format(recognizer)})


def test_gmm_learns_without_text_and_scores_by_its_formula():
    random, system = np.random.default_rng(0), GmmSystem.configure({"gaussians": "4"})

    def clip(language, shift):
        frames = random.normal(random.choice([-4, 4], (150, 1)) + shift, 1, (150, 3))
        evidence = {system.frontends[0]: {"frames": frames}}
        return Clip(1.5, evidence, Utterance(Path("a.wav"), language))

    shifts = {"xh": 0.3, "af": -0.3}
    settings, arrays = system.fit([clip(*pair) for pair in [*shifts.items()] * 5]).save()
    loaded, tests = GmmSystem.load(settings, arrays), [clip(*pair) for pair in shifts.items()]
    scores = loaded.score(tests)
    assert [loaded.languages[n] for n in scores.argmax(axis=1)] == list(shifts)
    assert arrays["means"].shape == (2, 4, 3)
    frames = (tests[0].evidence[system.frontends[0]]["frames"] - arrays["centre"]) @ arrays[
        "matrix"
    ]
    own = [densities(replace(loaded._shared, means=m), frames).mean() for m in arrays["means"]]
    assert scores[0, 0] - scores[0, 1] == pytest.approx(own[0] - own[1], abs=1e-4)


def test_gmm_trains_and_identifies_from_the_command_line(corpus, command, tmp_path):
    rows = [f"{u.path}\t{u.language}\t{u.speaker}" for u in corpus]
    (tmp_path / "a.tsv").write_text("\n".join(["path\tlanguage\tspeaker", *rows]))
    options = ["--option", "gmm.features=whisper", "--option", "gmm.gaussians=32", "--jobs", "1"]
    code, *_ = command(
        "train", tmp_path / "a.tsv", "--out", tmp_path / "m", "--system", "gmm", *options
    )
    assert code == 0
    assert ulimi.identify(corpus[-1].path, model=tmp_path / "m").ranking[0].language == "pl"
    with pytest.raises(UsageError, match="gmm: gaussians must be from 1"):
        GmmSystem.configure({"gaussians": "0"})
