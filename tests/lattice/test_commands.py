import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from ulimi.cli import main

WORDS = {"af": ["baie", "dankie", "goed"], "zu": ["yebo", "cha", "kahle"]}


@pytest.fixture
def ulimi(monkeypatch, capsys, tmp_path):
    """Runs the command in a folder of its own, and gives its exit status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ULIMI_CACHE", str(tmp_path / "cache"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ulimi", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def table(text):
    return {gram: float(count) for gram, count in (line.split("\t") for line in text.splitlines())}


def test_counts_print_as_opengrms_do_before_and_after_conversion(ulimi, formats):
    expected = table((formats / "slf/expected/ami_134465.ngramcount3.tsv").read_text())
    archive = (
        formats / "kaldi/ami_134465.compact.ark",
        "--words",
        formats / "kaldi/ami_134465.words.txt",
    )
    assert ulimi("lattice", "convert", *archive, "a.slf.gz")[0] == 0
    for file in (archive, ["a.slf.gz"]):
        status, out, _ = ulimi(
            "lattice", "counts", *file, "--alpha", "1/7", "--beta", 2, "--gamma", 2
        )
        assert (status, table(out)) == (0, pytest.approx(expected, rel=1e-4, abs=0))


def test_counts_are_summed_over_entries_unless_one_is_named(ulimi, tmp_path):
    (tmp_path / "text").write_text("u1 a b\nu2 a\n")
    assert table(ulimi("lattice", "counts", "text", "--order", 1)[1])["a"] == 2
    assert table(ulimi("lattice", "counts", "text", "--order", 1, "--key", "u2")[1])["a"] == 1
    assert ulimi("lattice", "best", "text")[1] == "u1\ta b\nu2\ta\n"


def test_a_beam_of_nothing_leaves_the_best_path(ulimi, formats, tmp_path):
    ulimi("lattice", "convert", formats / "sphinx/goforward.lat", "a.slf", "--beam", 0)
    counts = table(ulimi("lattice", "counts", "a.slf", "--order", 1)[1])
    assert counts == dict.fromkeys(["<s>", "go", "forward", "ten", "meters", "</s>"], 1)
    assert ulimi("lattice", "picture", "a.slf", "a.png")[0] == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert ulimi("lattice", "convert", "a.slf", "a.slf")[0] == 2


def test_convert_replaces_only_an_slf_lattice(ulimi, tmp_path):
    (tmp_path / "a.tok").write_text("a b\n")
    others = {"thesis.txt": "years of work", "b.slf": "u\n0 1 1\n1\n\n", "env": "N=2\nL=1\nX=3\n"}
    for name, text in others.items():
        (tmp_path / name).write_text(text)
        status, _, messages = ulimi("lattice", "convert", "a.tok", name)
        assert (status, (tmp_path / name).read_text()) == (2, text)
        assert "not an SLF lattice" in messages
    for name in ["a.slf", "a.slf.gz"] * 2:
        assert ulimi("lattice", "convert", "a.tok", name)[0] == 0


def test_a_bad_file_and_a_bad_call_have_their_own_exit_codes(ulimi, tmp_path):
    (tmp_path / "a.ark").write_text("u\n0 1 a nan,0,\n1\n\n")
    assert ulimi("lattice", "counts", "a.ark") == (
        1,
        "",
        "Error: a.ark, line 2: 'nan' is not a number\n",
    )
    assert ulimi("lattice", "counts", "missing.slf")[0] == 1
    assert ulimi("lattice", "counts", "a.ark", "--gamma", 0)[0] == 2
    assert ulimi("lattice", "counts", "a.ark", "--alpha", "much")[0] == 2


def write_corpus(folder, name, seed):
    """A Kaldi archive of made-up lattices, in which each word has a rival that says nothing."""
    random, entries, rows = np.random.default_rng(seed), [], ["path\tkey\tlanguage"]
    for number, language in enumerate(list(WORDS) * 10):
        words = random.choice([*WORDS[language], "okay"], 15)
        arcs = [f"{n} {n + 1} {word} 1,3,\n{n} {n + 1} um 1,9,\n" for n, word in enumerate(words)]
        entries.append(f"{language}{number}\n{''.join(arcs)}15\n\n")
        rows.append(f"{name}.ark\t{language}{number}\t{language}")
    (folder / f"{name}.ark").write_text("".join(entries))
    (folder / f"{name}.tsv").write_text("\n".join(rows))


def test_lattices_stand_in_for_audio_from_training_to_explaining(ulimi, tmp_path):
    write_corpus(tmp_path, "train", seed=0)
    write_corpus(tmp_path, "test", seed=1)
    systems = "--system", "word-svm", "--system", "phone-svm", "--system", "pprlm"
    assert ulimi("train", "train.tsv", "--out", "model", *systems, "--jobs", 1)[0] == 0
    model = "--model", "model", "--jobs", 1

    report = json.loads(ulimi("evaluate", "test.tsv", *model, "--format", "json")[1])
    assert report["accuracy"] == 1

    (tmp_path / "more").mkdir()
    (tmp_path / "more/a.ctm").write_text("call 1 0.0 0.5 YEBO\ncall 1 0.5 0.5 KAHLE\n")
    (tmp_path / "more/b.tok").write_text("[noise]\n")
    (tmp_path / "more/c.slf").write_text("N=2 L=1\n")
    status, out, _ = ulimi(
        "identify", "test.ark", "more", *model, "--closed-set", "--format", "jsonl"
    )
    *entries, call, noise, cut = map(json.loads, out.splitlines())
    assert [(e["key"], e["language"]) for e in entries] == [
        (f"{language}{number}", language) for number, language in enumerate(list(WORDS) * 10)
    ]
    assert (call["language"], noise["status"], cut["status"]) == ("zu", "no_speech", "error")
    assert status == 1

    for asked in (["--language", "Zulu"], ["test.ark", "--key", "zu1"]):
        _, *rows = ulimi("explain", *asked, "--model", "model", "--top", 1)[1].splitlines()
        assert len(rows) == 3
        for language, _, _, ngram, _ in (row.split("\t") for row in rows):
            assert language == "zu"
            assert set(ngram.split()) & set(WORDS["zu"])


def test_the_recipe_runs_on_a_corpus_of_lattices(tmp_path, monkeypatch, capsys):
    write_corpus(tmp_path, "train", seed=0)
    write_corpus(tmp_path, "test", seed=1)
    monkeypatch.chdir(tmp_path)
    recipe = runpy.run_path(Path(__file__).parents[2] / "recipes/word_lattices.py")
    options = ["--tables", "2", "3", "4", "--jobs", "1", "--det", "det.svg"]
    monkeypatch.setattr(sys, "argv", ["recipe", "train.tsv", "test.tsv", *options])
    recipe["main"]()
    out = capsys.readouterr().out
    assert "| word-svm + phone-svm | 0.0 | 0.0 |" in out
    assert out.count("| α ") == 7
    assert (tmp_path / "det.svg").exists()

    monkeypatch.setattr(sys, "argv", ["recipe", "train.tsv", "train.tsv"])
    with pytest.raises(SystemExit):
        recipe["main"]()
    assert "share speakers or recordings" in capsys.readouterr().err
