import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sounds import read, write


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_the_examples(command, examples):
    code, output, _ = command("identify", examples)
    assert code == 0
    starts = [line.split()[0] for line in output.splitlines()]
    assert starts.pop(1) in ("English", "Spanish")  # the example that has both
    assert starts == ["Language", "English", "German", "no", "Spanish"]


def test_bad_files_cost_only_their_own_lines(command, examples, tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "bare").mkdir()
    good = examples / "synthetic-german.opus"
    paths = [tmp_path / "empty.wav", good, tmp_path / "absent.wav", tmp_path / "bare", good]
    code, output, messages = command("identify", *paths, "--format", "jsonl")
    results = lines(output)
    assert code == 1
    assert [result["path"] for result in results] == list(map(str, paths))
    assert [result["language"] for result in results] == [None, "de", None, None, "de"]
    for index, cause in ((0, "empty"), (2, "No such file"), (3, "no recordings")):
        assert results[index]["status"] == "error"
        assert cause in results[index]["error"]
        assert results[index]["error"] in messages
    assert len(results[1]["ranking"]) == 10
    assert results[1]["ranking"][0] == {"language": "de", "probability": results[1]["probability"]}


def test_priors_follow_bayes_rule(command, examples):
    def chances(*options):
        arguments = [examples / "synthetic-spanish.opus", "--languages", "ES,Italian,pt", *options]
        (result,) = lines(command("identify", *arguments, "--format", "jsonl")[1])
        found = {entry["language"]: entry["probability"] for entry in result["ranking"]}
        return np.array([found.pop(code) for code in ("es", "it", "pt")]), found

    (flat, others), (tilted, _) = chances(), chances("--prior", "it=0.6")
    assert (flat.sum(), others) == (pytest.approx(1), {})
    assert tilted == pytest.approx(flat * [0.2, 0.6, 0.2] / (flat @ [0.2, 0.6, 0.2]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--languages", "englsh"], "did you mean English (en)"),
        (["--model", "huge"], "tiny, base, small, turbo"),
        (["--prior", "en"], "name=value"),
        (["--prior", "en=most"], "probabilities"),
        (["--channel", "-1"], "--channel"),
        (["--threshold", "7"], "between 0 and 1"),
        (["--format", "xml"], "xml"),
        (["--jobs", "0"], "at least 1"),
    ],
)
def test_a_wrong_call_exits_with_2(command, examples, options, message):
    code, output, messages = command("identify", examples, *options)
    assert (code, output) == (2, "")
    assert message in messages


def test_names_stay_text(command, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "=1+1\t[red]\x1b[2J.opus"
    shutil.copy(examples / "synthetic-english.opus", name)
    (row,) = csv.DictReader(
        io.StringIO(command("identify", name, "--format", "tsv")[1]), delimiter="\t"
    )
    assert (row["path"], row["language"]) == (f"'{name}", "en")
    table = command("identify", name)[1]
    assert "[red]" in table
    assert "\x1b" not in table


def test_each_channel_of_standard_input(examples, tmp_path):
    sides = [
        read(examples / f"synthetic-{name}.opus")[0, :64_000] for name in ("english", "german")
    ]
    done = subprocess.run(
        [sys.executable, "-m", "ulimi", "identify", "-", "--channel", "each", "--format", "jsonl"],
        input=write(tmp_path / "call.wav", np.stack(sides)).read_bytes(),
        capture_output=True,
        check=True,
    )
    assert [(r["channel"], r["language"]) for r in lines(done.stdout)] == [(0, "en"), (1, "de")]


def test_languages_shows_the_speech_behind_each(command):
    rows = {row["language"]: row for row in lines(command("languages", "--format", "jsonl")[1])}
    assert (rows["zu"]["name"], rows["zu"]["whisper"]) == ("isiZulu", False)
    assert (
        rows["de"]["speech_seconds"]
        > rows["zu"]["speech_seconds"]
        > rows["la"]["speech_seconds"]
        == 0
    )
    assert "isiXhosa" in command("languages")[1]


def test_from_folders_of_clips_to_a_report(command, common_voice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"rw": "Ikinyarwanda (Kigali)", "yue": "廣東話"}
    for split in ("train", "dev"):
        for utterance in common_voice(split, "rw yue", 10):
            folder = tmp_path / split / names[utterance.language]
            folder.mkdir(parents=True, exist_ok=True)
            (folder / utterance.path.name).symlink_to(utterance.path)
    (tmp_path / "train/廣東話/broken.wav").write_text("not audio")

    code, output, messages = command("train", "train", "--out", "model")
    assert code == 0
    assert "Cross-validated accuracy" in output
    assert "broken.wav" in messages
    assert command("train", "train", "--out", "model")[0] == 2

    outputs = ["--report", "report.html", "--export-scores", "scores.tsv", "--format", "json"]
    code, output, _ = command("evaluate", "dev", "--model", "model", *outputs)
    found = json.loads(output)
    assert (code, found["clips"]) == (0, 20)
    assert found["accuracy"] >= 0.9
    assert "廣東話" in (tmp_path / "report.html").read_text()
    again = json.loads(command("evaluate", "dev", "--scores", "scores.tsv", "--format", "json")[1])
    for key in ("accuracy", "eer", "cavg", "cprimary", "cllr"):
        assert again[key] == pytest.approx(found[key])
    assert (
        "training data" in command("evaluate", "train", "--model", "model", "--only", "廣東話")[1]
    )


def test_evaluate_never_writes_over_a_corpus(command, tmp_path):
    (corpus := tmp_path / "corpus.tsv").write_text("path\tlanguage\n")
    assert command("evaluate", tmp_path, "--export-scores", corpus)[0] == 2
    assert corpus.read_text() == "path\tlanguage\n"


def test_help_loads_no_numerical_library():
    script = (
        "import sys, ulimi.cli; ulimi.cli.app(['--help'], standalone_mode=False);"
        "sys.exit(len({'numpy', 'onnxruntime', 'matplotlib', 'av'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
