import csv
import json
from itertools import groupby, pairwise

import numpy as np
import pytest

import ulimi
from ulimi.audio.decode import open_audio
from ulimi.errors import CorpusError, UsageError
from ulimi.hmm.accuracy import error_rate
from ulimi.hmm.units import units_of
from ulimi.systems.hmm import HmmSystem


@pytest.fixture(scope="module")
def model(common_voice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hmm") / "model"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HmmSystem, "enough_held_out", 10)
        ulimi.train(common_voice("train", "en pl", 40), systems="hmm").save(folder)
    return folder


@pytest.fixture(scope="module")
def unheard(common_voice):
    return common_voice("dev", "en pl", 8)


def samples_of(utterance):
    with open_audio(utterance.excerpt) as audio:
        return audio.read(0, audio.duration)[0]


def test_new_speakers_are_identified_and_transcribed(model, unheard, command, examples):
    paths = [*(u.path for u in unheard), examples / "synthetic-ring-tone.opus", "absent.wav"]
    code, output, _ = command("transcribe", *paths, "--model", model, "--format", "jsonl")
    *lines, tone, absent = map(json.loads, output.splitlines())
    assert (code, absent["status"], tone["language"], tone["tokens"]) == (1, "error", None, [])
    pairs = list(zip(unheard, lines, strict=True))
    assert sum(u.language == line["language"] for u, line in pairs) >= 14
    letters = [
        ([s for w in units_of(u.text) for s in w.units], x["text"].split()) for u, x in pairs
    ]
    assert error_rate(letters) < 0.6
    for utterance, line in pairs:
        assert {token["language"] for token in line["tokens"]} == {line["language"]}
        times = [time for token in line["tokens"] for time in (token["start"], token["end"])]
        assert times == sorted(times)
        assert 0 <= times[0] < times[-1] <= float(utterance.columns["duration"]) + 0.05
    assert ulimi.evaluate(unheard, model).to_json()["accuracy"] >= 14 / 16


def test_ctm_has_five_columns_and_the_language_in_a_comment(model, unheard, command):
    path = unheard[0].path
    _, output, _ = command("transcribe", path, "-m", model, "--format", "ctm", "-l", "pl")
    comment, *rows = (line.split() for line in output.splitlines())
    assert comment == [";;", path.stem, "pl"]
    tokens = ulimi.transcribe(path, model=model, languages="pl").tokens
    assert [(r[0], r[1], float(r[2]), r[4]) for r in rows] == [
        (path.stem, "1", t.start, t.token) for t in tokens
    ]


def test_times_count_the_silence_and_languages_switch_only_on_request(model, unheard):
    english, polish = samples_of(unheard[0]), samples_of(unheard[-1])
    joined = np.concatenate([np.zeros(20 * 16000), english, np.zeros(16000), polish])
    change = 21 + len(english) / 16000
    tokens = ulimi.transcribe(joined, 16000, model=model, switch_cost=250).tokens
    assert [name for name, _ in groupby(token.language for token in tokens)] == ["en", "pl"]
    assert tokens[0].start > 19.9
    assert np.mean([(t.language == "pl") == (t.start > change - 0.5) for t in tokens]) > 0.9

    far = np.concatenate([english, np.zeros(30 * 16000), polish])
    tokens = ulimi.transcribe(far, 16000, model=model).tokens
    assert len({token.language for token in tokens}) == 1
    assert max(b.start - a.end for a, b in pairwise(tokens)) > 29


def test_a_lexicon_and_an_arpa_model_give_words_that_training_lacks(
    common_voice, tmp_path, command
):
    rows = common_voice("train", "en pl", 8)
    with (corpus := tmp_path / "corpus.csv").open("w", newline="", encoding="utf-8") as file:
        table = [(u.path, u.language, u.speaker, u.text) for u in rows]
        csv.writer(file).writerows([("path", "language", "speaker", "text"), *table])
    words = {word for u in rows[:8] for word in units_of(u.text)}
    entries = [f"{word.text} {' '.join(word.units).upper()}" for word in words]
    (tmp_path / "en.txt").write_text("\n".join([*entries, "novel T E A"]), "utf-8")
    arpa = "\\data\\\nngram 1=3\n\\1-grams:\n-0.3 NOVEL\n-0.3 unsayable\n-1 </s>\n\\end\\\n"
    (tmp_path / "en.arpa").write_text(arpa)
    options = [
        "features=mfcc",
        "rate=8000",
        "gaussians=1",
        "tokens=words",
        "penalty=-20",
        "scale=5",
    ]
    options += [f"lexicon={tmp_path}/{{language}}.txt", f"arpa={tmp_path}/{{language}}.arpa"]
    flags = [f"--option=hmm.{option}" for option in options]
    code, _, messages = command("train", corpus, "--system", "hmm", "--out", tmp_path / "m", *flags)
    assert code == 0
    assert "'pl' does without it" in messages
    (tmp_path / "en.txt").unlink()
    said = ulimi.transcribe(rows[0].path, model=tmp_path / "m", languages="en").text.split()
    assert set(said) == {"novel"}


def test_a_unit_has_three_states_of_mfccs_whichever_preset_was_changed():
    options = [
        {"features": "mfcc"},
        {"preset": "paper"},
        {"preset": "paper", "features": "whisper"},
    ]
    assert [HmmSystem.configure(one).settings.unit_states for one in options] == [3, 3, 2]


def test_what_cannot_work_is_refused_before_anything_is_heard(tmp_path, command, examples):
    from ulimi.corpus.utterance import Utterance

    def train(text, **options):
        rows = [Utterance(examples / "synthetic-english.opus", name, text=text) for name in "xy"]
        HmmSystem.configure(options).check(rows)

    with pytest.raises(CorpusError, match=r"need transcripts.*it has no text"):
        train(None)
    with pytest.raises(CorpusError, match="limit is 200"):
        train("".join(map(chr, range(0x4E00, 0x5000))))
    with pytest.raises(CorpusError, match="no such file"):
        train("a", lexicon=f"{tmp_path}/{{language}}.txt")
    with pytest.raises(UsageError, match="gaussians must be from 1 to 64"):
        train("a", gaussians="0")
    code, _, message = command("transcribe", examples, "--model", "base")
    assert (code, "cannot transcribe" in message) == (2, True)
