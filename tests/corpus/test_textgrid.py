from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.corpus.textgrid import read_tiers
from ulimi.errors import CorpusError

SHORT = """File type = "ooTextFile"
Object class = "TextGrid"

-1 2 <exists> 2 ! a comment with 3 and "quotes"
"TextTier" "tones" -1 2 1
0.5 "H*"
"IntervalTier" "words" -1 2 3
-1 5e-05 "a ""quoted""
item [1]"
5e-05 1 " "
1 2 "ɛ!"
"""


def written(folder, text, encoding="utf-8"):
    path = folder / "a.TextGrid"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("name", ["mary", "mary_longfile", "vietnamese"])
def test_other_tools_files_are_read_as_praat_reads_them(formats, name):
    parselmouth = pytest.importorskip("parselmouth")
    path, call = formats / f"textgrid/{name}.TextGrid", parselmouth.praat.call
    grid, expected = parselmouth.read(str(path)), {}
    asks = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        if call(grid, "Is interval tier", tier):
            numbers = range(1, call(grid, "Get number of intervals", tier) + 1)
            intervals = [tuple(call(grid, ask, tier, n) for ask in asks) for n in numbers]
            expected[call(grid, "Get tier name", tier)] = [i for i in intervals if i[2]]
    assert any(expected.values())
    assert read_tiers(path) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_quotes_comments_signs_and_exponents(tmp_path, encoding):
    tiers = read_tiers(written(tmp_path, SHORT.replace("\n", "\r\n"), encoding))
    assert tiers == {"words": [(-1, 5e-05, 'a "quoted"\nitem [1]'), (1, 2, "ɛ!")]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('1 2 "ɛ!"', "", "line 10: the file ends"),
        ('"ɛ!"', '"ɛ!', "line 11: expected a label in double quotes"),
        ('1 2 "ɛ', '2 1 "ɛ', "line 11: the end, 1 s, is before"),
        ("-1 2 3", "-1 2 2", "line 11: there are more"),
        ("0.5", "0,5", "line 6: expected a time"),
        ("ooTextFile", "ooBinaryFile", "line 1: not a TextGrid"),
    ],
)
def test_a_fault_names_its_line(tmp_path, old, new, message):
    with pytest.raises(CorpusError, match=f"a.TextGrid, {message}"):
        read_tiers(written(tmp_path, SHORT.replace(old, new)))


@given(st.integers(0, len(SHORT)), st.integers(0, 9), st.text('"!<>\n -.e019x'))
def test_damage_raises_only_corpus_errors(tmp_path_factory, at, cut, added):
    path = written(tmp_path_factory.getbasetemp(), SHORT[:at] + added + SHORT[at + cut :])
    with suppress(CorpusError):
        assert all(start <= end for tier in read_tiers(path).values() for start, end, _ in tier)
