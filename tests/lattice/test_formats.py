import gzip
import math

import lattice_oracles as oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulimi.corpus.paths import is_lattice
from ulimi.errors import LatticeError
from ulimi.lattice.counts import expected_counts
from ulimi.lattice.formats import source as sources
from ulimi.lattice.formats.fields import Fields
from ulimi.lattice.formats.file import LatticeFile, read_lattice, write_slf
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import best_path, spoken_words
from ulimi.lattice.scales import Scales

# Each of these says "go left" with probability 0.75 and "go right" with 0.25.
SLF = """VERSION=1.0
N=3 L=3
I=0 t=0.0
I=1 t=0.3
I=2 t=0.8
J=0 S=0 E=1 W=go a=-7.0 l=-1.0
J=1 S=1 E=2 W=left a=-2.0 l=-1.0
J=2 S=1 E=2 W=right a=-2.0 l=-2.0986123
"""
SPHINX = """# -logbase 1.000300e+00
Frames 80
Nodes 5 (NODEID WORD STARTFRAME FIRST-ENDFRAME LAST-ENDFRAME)
0 </s> 80 80 80
1 right 30 79 79
2 left(2) 30 79 79
3 go 1 29 29
4 <s> 0 0 0
Initial 4
Final 0
Edges (FROM-NODEID TO-NODEID ASCORE)
1 0 -4663
2 0 -1000
3 1 -50
3 2 -50
4 3 0
End
"""
KALDI = "utt \n0 1 go 1,7,4_4_9\n1 2 left 1,2,5_5\n1 2 right 2.0986123,2,6_6\n2 0,0,7\n\n"
CTM = """;; a comment
call A 0.0 0.3 go 0.9
call A * * <ALT_BEGIN>
call A 0.3 0.5 left
call A * * <ALT>
call A 0.3 0.2 right
call A 0.5 0.3 now
call A * * <ALT>
call A 0.3 0.5 @
call A * * <ALT_END>
"""
SAMPLES = {"a.slf": SLF, "a.lat": SPHINX, "a.ark": KALDI}
GO = {"<s>": 1, "go": 1, "left": 0.75, "right": 0.25, "</s>": 1}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def unigrams(path, **options):
    return expected_counts(read_lattice(path, **options), 1, Scales()).named()


SAVED_AS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "padded": lambda text: ("\n\n" + text.replace("\n", "  \n") + "\n\n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("sample", SAMPLES)
def test_each_format_is_told_by_its_contents_however_it_was_saved(save, sample, saved_as):
    path = save("lattice", SAVED_AS[saved_as](SAMPLES[sample]))
    assert unigrams(path) == pytest.approx(GO, abs=1e-3)


@pytest.mark.parametrize(
    ("file", "entries", "begins"),
    [
        ("slf/ami_134465.lat.gz", 1, "OKAY"),
        ("slf/babel_cued.lat.gz", 1, "მმ"),
        ("slf/theanolm.slf", 1, "it didn't elaborate"),
        ("sphinx/goforward.lat", 1, "go forward ten meters"),
        ("sphinx/goforward.slf", 1, "go forward ten meters"),
        ("sphinx/sphinx3_pittsburgh.lat.gz", 1, "P I T T S B U R G H"),
        ("sphinx/sphinx3_pittsburgh.slf", 1, "P I T T S B U R G H"),
        ("sphinx/sphinx4_correct.slf", 1, "third green on right in the middle"),
        ("kaldi/ami_134465.compact.ark", 1, "28"),
        ("kaldi/ami_134465.compact.txt", 1, "28"),
        ("ctm/lhotse_scores.ctm", 1, "transcript of the first segment"),
        ("ctm/lvc_hypc.ctm", 4, "THEY PRIDE ABOUT"),
        ("ctm/rover.ctm", 6, "b c d e f"),
        ("ctm/test.cantonese.ctm", 1, "食 左 左左"),
    ],
)
def test_files_that_other_tools_wrote_are_read(formats, file, entries, begins):
    lattices = list(LatticeFile(formats / file).values())
    assert is_lattice(formats / file)
    assert len(lattices) == entries
    assert " ".join(spoken_words(best_path(lattices[0], Scales()))).startswith(begins)


def test_pocketsphinxs_two_files_give_the_same_words_scores_and_times(formats):
    native, htk = (read_lattice(formats / f"sphinx/goforward.{kind}") for kind in ("lat", "slf"))
    expected = expected_counts(native, 3, Scales(0.05)).named()
    assert expected_counts(htk, 3, Scales(0.05)).named() == pytest.approx(expected, rel=1e-5)
    ours, theirs = best_path(native, Scales()), best_path(htk, Scales())
    spans = [
        {path.words[n]: path.times[at] for at, n in enumerate(path.label) if n >= 0}
        for path in (ours, theirs)
    ]
    assert spans[0]["forward"] == spans[1]["forward"] == 0.64


@pytest.mark.parametrize("compact", ["true", "false"])
@pytest.mark.parametrize("mode", ["ark", "ark,t"])
def test_every_form_of_archive_that_kaldi_writes_is_read(save, tmp_path, compact, mode):
    numbered = KALDI.replace("go", "1").replace("left", "2").replace("right", "3")
    archive, copy = save("in.ark", numbered + "other \n0 1 3\n1\n\n"), tmp_path / "lat.1"
    oracle.tool("lattice-copy", f"--write-compact={compact}", f"ark,t:{archive}", f"{mode}:{copy}")
    save("words.txt", "<eps> 0\ngo 1\nleft 2\nright 3\n")
    assert list(LatticeFile(copy)) == ["utt", "other"]
    assert unigrams(copy, key="utt") == pytest.approx(GO, rel=1e-4)
    assert read_lattice(copy, key="utt").seconds == pytest.approx(0.06)
    assert spoken_words(read_lattice(copy, key="other")) == ["right"]


def test_kaldis_final_weights_count(save):
    path = save("a.ark", f"u\n0 1 left\n0 2 right\n1\n2 {math.log(3)},0,\n\nfailed\n\n")
    assert unigrams(path, key="u")["left"] == pytest.approx(0.75)
    assert unigrams(path, key="failed") == {"<s>": 1, "</s>": 1}


@pytest.mark.parametrize(("base", "score"), [(10, -0.4771213), (0, 1 / 3)])
def test_slf_long_names_log_bases_and_words_on_nodes(save, base, score):
    text = (
        f"base={base}\nNODES=4 LINKS=4\nI=30 WORD=go\nI=7 WORD=left\nI=8 WORD=right\nI=2\n"
        f"J=0 START=30 END=7\nJ=1 START=30 END=8 acoustic={score}\nJ=2 S=7 E=2\nJ=3 S=8 E=2\n"
    )
    assert unigrams(save("a.slf", text)) == pytest.approx(GO)


@pytest.mark.parametrize(
    ("written", "word"),
    [(r"\'KAY", "'KAY"), ("'em", "'em"), ('"new york"', "new_york"), (r"caf\303\251", "café")],
)
def test_slf_quotes_and_escapes(save, written, word):
    assert unigrams(save("a.slf", SLF.replace("=go", f"={written}")))[word] == pytest.approx(1)


@given(oracle.graphs())
def test_a_written_lattice_reads_back(tmp_path_factory, graph):
    path = tmp_path_factory.getbasetemp() / "copy.slf.gz"
    write_slf(oracle.build(*graph), path, "a name")
    expected = oracle.brute_force_counts(graph, 3, Scales(0.5))
    assert expected_counts(read_lattice(path), 3, Scales(0.5)).named() == pytest.approx(expected)


@given(st.lists(st.text("a'\"\\=#07é", min_size=1, max_size=5), max_size=5))
def test_any_word_is_written_so_that_it_reads_back(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "words.slf"
    write_slf(Lattice.chain(words), path)
    assert spoken_words(read_lattice(path)) == words


@given(st.floats(allow_nan=False), st.sampled_from(["{!r}", "{:.3f}", "{:+E}", "{:.0f}."]))
def test_numbers_are_read_as_python_reads_them(number, form):
    text = form.format(number).replace("inf.", "inf")
    fields, _ = Fields.scan(sources.Source("", text.encode()))
    assert fields.numbers()[0] == pytest.approx(float(text), rel=1e-14, abs=0)


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_ctm_alternatives_share_a_place_equally(save, saved_as):
    lattice = read_lattice(save("a.ctm", SAVED_AS[saved_as](CTM)))
    counts = expected_counts(lattice, 2, Scales()).named()
    assert [counts[gram] for gram in ("go left", "right now", "go </s>")] == pytest.approx(
        [1 / 3] * 3
    )
    assert lattice.seconds == pytest.approx(0.8)


def test_ctm_words_are_put_in_order_of_time_on_each_channel(save):
    file = LatticeFile(save("a.ctm", "c A 2 1 two\nc B 0 1 other\nc A 0 1 one\nd 1 0 1 alone\n"))
    words = {key: spoken_words(lattice) for key, lattice in file.items()}
    assert words == {"c-A": ["one", "two"], "c-B": ["other"], "d": ["alone"]}


@pytest.mark.parametrize(
    ("name", "text", "keys"),
    [
        ("a.txt", "a b\n\nc\n", ["1", "3"]),
        ("text", "u1 a b\nu2 c\n", ["u1", "u2"]),
        ("A.TRN", "a b (u1)\nc (u2)\n", ["u1", "u2"]),
    ],
)
def test_token_strings_are_an_entry_a_line(save, name, text, keys):
    words = {key: spoken_words(lattice) for key, lattice in LatticeFile(save(name, text)).items()}
    assert words == dict(zip(keys, [["a", "b"], ["c"]], strict=True))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.slf", SLF.replace("L=3", "L=4") + "J=3 S=2 E=1\n", "line 9: this arc closes a cycle"),
        ("a.slf", SLF.replace("S=0 E=1", "S=1 E=1"), "line 6: this arc closes a cycle"),
        ("a.slf", "end=9\n" + SLF, "line 1: node '9' is not defined"),
        ("a.slf", SLF.replace("S=1 E=2", "S=0 E=1"), "line 8: no path leads"),
        ("a.slf", SLF.replace("-7.0", "NaN"), "line 6: 'NaN' is not a number"),
        ("a.slf", SLF.replace("-7.0", "inf"), "line 6: a score is NaN or infinite"),
        ("a.slf", SLF.replace("-7.0", "-7,5"), "line 6: '-7,5' is not a number"),
        ("a.slf", SLF[: SLF.index("J=2")], "line 7: L=3, but there are 2 links: the file is cut"),
        ("a.slf", SLF[: SLF.rindex(" l=")], "line 8: the file is cut off"),
        ("a.slf", SLF.replace("S=0 ", ""), "line 6: link '0' needs one S="),
        ("a.slf", SLF.replace("I=2", "I=1"), "line 5: node '1' is defined twice"),
        ("a.slf", SLF + SLF, "line 10: a second lattice"),
        ("a.slf", "N=3 L=2\nI=0\nI=1\nI=2\nJ=0 S=0 E=1\nJ=1 S=0 E=2\n", "line 4: several nodes"),
        ("a.slf", SLF.replace("go", "gó").encode("latin-1"), "line 6: not UTF-8"),
        ("a.slf", SLF.encode("utf-16"), "line 1: neither UTF-8"),
        ("a.slf", gzip.compress(SLF.encode())[:-6], "line 9: the gzip stream is cut off"),
        ("a.slf", "", "line 1: the file is empty"),
        ("a.slf", "dear reader\n", "line 1: not an SLF"),
        ("a.lat", SPHINX.replace("End", "0 3 -5\nEnd"), "line 17: this arc closes a cycle"),
        ("a.lat", SPHINX.replace("Final 0\n", ""), "line 16: there is no Final line"),
        ("a.lat", SPHINX.replace("-50", "nan"), "line 14: 'nan' is not a number"),
        ("a.lat", SPHINX[:-9], "line 16: there is no End line"),
        ("a.ark", "x\n0\n\n" + KALDI.replace("2 0,", "2 1 go\n2 0,"), "line 8: this arc closes"),
        ("a.ark", KALDI.replace("2 0,0,7\n", ""), "line 4: the lattice has no final state"),
        ("a.ark", KALDI.replace("1,7", "nan,7"), "line 2: 'nan' is not a number"),
        ("a.ark", KALDI[: KALDI.index("1 2 right")], "line 3: the file is cut off"),
        ("a.ark", KALDI + KALDI, "line 7: the key utt is used twice"),
        ("a.ctm", CTM.replace("0.0 0.3", "nan 0.3"), "line 2: 'nan 0.3' is not a start"),
        ("a.ctm", CTM[: CTM.rindex("call")], "line 9: <ALT_END> is missing"),
        ("a.ctm", CTM[:-20], "line 10: a CTM line is"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_is_reported_with_its_file_and_line(save, name, text, message):
    path = save(name, text)
    with pytest.raises(LatticeError) as raised:
        list(LatticeFile(path).values())
    assert str(raised.value).startswith(f"{path}, {message}")


def test_a_word_that_the_table_lacks_is_reported(save):
    archive = save("a.ark", "u\n0 1 1\n1 2 5\n2\n\n")
    with pytest.raises(LatticeError, match="line 3: word 5 is not in the word table"):
        read_lattice(archive, save("table", "<eps> 0\ngo 1\n"))


def test_a_binary_archive_cut_anywhere_is_refused(formats, save):
    whole = (formats / "kaldi/ami_134465.compact.ark").read_bytes()
    for length in (*range(15, 200), 25_000, *range(len(whole) - 30, len(whole))):
        with pytest.raises(LatticeError, match=r"entry ami_134465 at byte 0: the file is cut off"):
            read_lattice(save("cut.ark", whole[:length]))


def test_numbered_tokens_are_not_taken_for_a_kaldi_archive(save):
    assert spoken_words(read_lattice(save("a.tok", "7\n0 1 2\n"), key="2")) == ["0", "1", "2"]
