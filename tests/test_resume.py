from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.errors import UsageError
from ulimi.resume import open_results

TEXTS = {"a": "a\t1\n", "none": "", "b": "b\t1\nb\t2\n", "bad": "bad\tpaß\n", "c": 'c\t"x\ny"\n'}
NAMES = ["a", "none", "b", "a", "bad", "c"]
WHOLE = "".join(TEXTS[name] for name in NAMES).encode()


def run(path, names=NAMES, model="tiny"):
    with open_results(path, {"model": model, "format": "tsv"}) as file:
        left = file.remaining(names, str)
        for name in left:
            file.append(name, TEXTS[name], name == "bad")
        return left, file.failures


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_kill_after_any_byte_loses_and_doubles_nothing(tmp_path):
    run(out := tmp_path / "out")
    journal = Path(f"{out}.progress")
    head, *records = journal.read_bytes().splitlines(keepends=True)
    writes = [(journal, head)]
    for record, name in zip(records, NAMES, strict=True):
        writes += [(journal, record), (out, TEXTS[name].encode())]
    state = {journal: b"", out: b""}
    for index, (path, content) in enumerate(writes):
        for byte in content:
            state[path] += bytes([byte])
            for file, written in state.items():
                file.write_bytes(written)
            left, _ = run(out)
            assert out.read_bytes() == WHOLE
            assert len(left) <= len(NAMES) - max(0, index - 1) // 2
            assert run(out) == ([], 1)


@given(st.integers(0, len(WHOLE)))
def test_a_file_that_was_cut_short_is_made_whole(tmp_path_factory, size):
    run(out := tmp_path_factory.mktemp("cut") / "out")
    out.write_bytes(WHOLE[:size])
    run(out)
    assert out.read_bytes() == WHOLE


def test_new_inputs_are_added_and_a_bad_one_may_have_gone(tmp_path):
    run(out := tmp_path / "out", ["a", "bad", "c"])
    assert run(out, ["a", "b", "c"]) == (["b"], 1)
    assert out.read_text() == "".join(TEXTS[name] for name in ["a", "bad", "c", "b"])


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda out: None, {"model": "base"}, "other settings: model\\."),
        (lambda out: None, {"names": ["a", "c"]}, "3 recordings that are not among"),
        (lambda out: Path(f"{out}.progress").unlink(), {}, "no out.progress"),
        (lambda out: Path(f"{out}.progress").write_text("my notes"), {}, "another kind"),
        (lambda out: out.write_text("my"), {}, "no longer begins"),
        (lambda out: out.write_text("my notes\n" * 9), {}, "no longer begins"),
        (lambda out: out.write_bytes(WHOLE.replace(b"2", b"3")), {}, "after line 1"),
        (lambda out: out.write_bytes(WHOLE + b"my note"), {}, "after line 7"),
        (lambda out: out.write_bytes(WHOLE[:4] + b"note\n"), {}, "after line 1"),
    ],
)
def test_anything_else_is_refused_and_left_as_it_is(tmp_path, change, arguments, message):
    run(out := tmp_path / "out")
    change(out)
    before = contents(tmp_path)
    with pytest.raises(UsageError, match=message):
        run(out, **arguments)
    assert contents(tmp_path) == before


def test_deleting_the_file_starts_anew(tmp_path):
    run(out := tmp_path / "out")
    out.unlink()
    assert run(out, model="base") == (NAMES, 0)
    assert set(contents(tmp_path)) == {"out", "out.progress"}


def test_two_runs_cannot_share_a_file(tmp_path):
    with open_results(tmp_path / "out", {}), pytest.raises(UsageError, match="another run"):
        run(tmp_path / "out")
