import pytest


@pytest.fixture
def evaluate(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "key.tsv").write_text("segmentid\tlanguage\na\ten\nb\tid\n")
    (tmp_path / "scores.tsv").write_text("segmentid\ten\tid\na\t-0.5\t-inf\nb\t-3.0\t-0.25\n")
    return lambda *arguments: command("evaluate", "key.tsv", "--scores", "scores.tsv", *arguments)[
        0
    ]


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("--export-scores", "segmentid\tlanguage\tspeaker\na\ten\t1\n"),
        ("--export-scores", "segmentid\ten\tzu\na\t1\t0\n"),
        ("--export-scores", "segmentid\ten\tzu\na\t1.5\t0.5\nmy notes\n"),
        ("--export-scores", "seg"),
        ("--report", "<!doctype html><title>My page</title>"),
    ],
)
def test_a_file_that_evaluate_did_not_write_is_kept(evaluate, tmp_path, option, text):
    (tmp_path / "mine").write_text(text)
    assert evaluate(option, "mine") == 2
    assert (tmp_path / "mine").read_text() == text


def test_earlier_outputs_are_replaced_but_not_inputs_or_each_other(evaluate, tmp_path):
    for _ in range(2):
        assert evaluate("--export-scores", "out.tsv", "--report", "out.html") == 0
    assert evaluate("--export-scores", "scores.tsv") == 2
    assert evaluate("--export-scores", "both", "--report", tmp_path / "both") == 2
    assert not (tmp_path / "both").exists()
