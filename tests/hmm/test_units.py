import numpy as np
import pytest

from ulimi.errors import CorpusError
from ulimi.hmm.features import differentials, mfcc
from ulimi.hmm.lexicons import read_lexicon, read_questions
from ulimi.hmm.units import NOISE, SILENCE, units_of, words_of


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Isikhathi manje u-five past ten.", "isikhathi manje u five past ten"),
        ("“Ndiyaqonda,” watsho uXolani!", "ndiyaqonda watsho uxolani"),
        ("ng’ombe ’n Ce\u0301ské", "ngombe n céské"),
        ("sil [sil] <s> a", "sil a"),
        ("<<oui>> a < b > c & d%", "oui a b c d"),
    ],
)
def test_spelling(text, words):
    assert ["".join(word.units) for word in units_of(text)] == words.split()


def test_noise_is_a_unit_and_not_a_transcript():
    assert [word.units for word in units_of("[door slam] a <noise>")] == [
        (NOISE,),
        ("a",),
        (NOISE,),
    ]
    with pytest.raises(ValueError, match="no words"):
        units_of("[noise] ...")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_lexicon_gives_first_pronunciations_without_stress(tmp_path, encoding):
    lines = [
        ";;; note",
        "READ  R IY1 D",
        "READ(2) R EH1 D",
        "",
        "x-ray\t0.5\tEH1 K S",
        "it's IH1 T S",
    ]
    (path := tmp_path / "lexicon").write_bytes("\r\n".join(lines).encode(encoding))
    spoken = [" ".join(word.units) for word in units_of("Read, it’s X-ray.", read_lexicon(path))]
    assert spoken == ["R IY D", "IH T S", "EH K S"]
    with pytest.raises(ValueError, match="'red' is not in the lexicon"):
        units_of("red", read_lexicon(path))


@pytest.mark.parametrize(
    "text", ['word,"W ER D"', '("word" nil (w er d))', "word,W ER D", "word;W ER D", "word"]
)
def test_a_lexicon_with_other_separators_is_refused(tmp_path, text):
    (path := tmp_path / "lexicon").write_text(text)
    with pytest.raises(CorpusError, match="line 1: expected a word and its phones"):
        read_lexicon(path)


def test_questions_from_kaldi_and_htk(tmp_path):
    lines = ["AA1 AE0 sil", 'QS "L_Nasal" { m-*,n-* }', "QS 'R_Stop' {\"*+p\", *+t}", "# note"]
    (path := tmp_path / "questions").write_text("\n".join(lines))
    assert read_questions(path) == [{"AA", "AE", SILENCE}, {"m", "n"}, {"p", "t"}]


@pytest.mark.parametrize("mark", ["<unk>", "<UNK>", "<SPN>", "<door slam>", "{NS}", "++UM++"])
def test_a_mark_is_noise(mark):
    assert words_of(f"ewe {mark} hayi") == ["ewe", NOISE, "hayi"]


def test_paired_tags_leave_their_words():
    text = "<s><zu>yebo</zu><lang:en>yes</lang:en> no<LAUGH>, !SIL</s>"
    assert words_of(text) == ["yebo", "yes", "no", NOISE]


@pytest.mark.parametrize("number", ["10,000", "3.5", "32%", "$5", "-5", "12:30"])
def test_a_number_stays_whole_and_cannot_be_spelt(number):
    assert words_of(f"is {number}.") == ["is", number]
    with pytest.raises(ValueError, match="not spelt as it is said"):
        units_of(f"is {number}.")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("!SIL SIL\n<UNK> SPN\n[laughter] LAU", {}),
        ("new york\tn u j O k\nnew\tn u", {"new": "n u"}),
        ("hello [hello] hh ax l ow\n<s> [] sil", {"hello": "hh ax l ow"}),
        ("cat\t/k æ t/, /k a t/\nat [ˈæ t]", {"cat": "k æ t", "at": "æ t"}),
        ("is\t1 s", {"is": "1 s"}),
        ("a 5E-01 x\nb 0,5\ty\nc 1 z\nis 1.0 1 s", {"a": "x", "b": "y", "c": "z", "is": "1 s"}),
        ("a\t1\t0.2\t1.0\t1.1\tx", {"a": "x"}),
        ("SPOED,OM S P O E D O M", {"spoed,om": "S P O E D O M"}),
        ('ab\t"{ b\nba\t" b %a', {"ab": "{ b", "ba": "b a"}),
        ("at AE1_B T_E", {"at": "AE T"}),
    ],
)
def test_lexicons_of_other_tools(tmp_path, lines, expected):
    (path := tmp_path / "lexicon").write_text(f"{lines}\nsy s @i\n", "utf-8")
    found = {word: " ".join(phones) for word, phones in read_lexicon(path).items()}
    assert found == expected | {"sy": "s @i"}


@pytest.mark.parametrize("said", ["/kæt/", "[kæt]", "kæt"])
def test_phones_without_spaces_are_refused(tmp_path, said):
    (path := tmp_path / "lexicon").write_text(f"cat\t{said}\na\tə\n", "utf-8")
    with pytest.raises(CorpusError, match=r"lexicon: phones need spaces.*'kæt'"):
        read_lexicon(path)


def test_an_apostrophe_chooses_between_entries_but_is_not_needed():
    lexicon = {"'n": ("@",), "n": ("E", "n"), "'t": ("@", "t"), "s": ("s",)}
    said = [" ".join(word.units) for word in units_of("’n n t 's", lexicon)]
    assert said == ["@", "E n", "@ t", "s"]


@pytest.mark.parametrize(
    "text",
    [
        "a_B a_E e_I e_S",
        'QS "C" {*-a+*,*-e+*}',
        'QS "L" {*^a-*,e^*,*+a=*,*=e@*}',
        'RO 100 stats\nQS "L" {a-*,\n  e-*\n}\nTB 350 "a" {("a","*-a+*").state[2]}',
    ],
)
def test_questions_lose_their_contexts(tmp_path, text):
    (path := tmp_path / "questions").write_text(text)
    assert read_questions(path) == [{"a", "e"}]


def test_an_unclosed_question_is_refused(tmp_path):
    (path := tmp_path / "questions").write_text('QS "L" {a-*,\nQS "R" {*+a}\n')
    with pytest.raises(CorpusError, match="no closing brace"):
        read_questions(path)


def test_cepstra_do_not_depend_on_gain_and_have_no_mean():
    samples = np.random.default_rng(0).normal(size=8000) * np.linspace(0.1, 1, 8000)
    found = mfcc(samples)
    assert found.shape == (50, 39)
    np.testing.assert_allclose(found, mfcc(samples / 100), atol=1e-3)
    np.testing.assert_allclose(found[:, :13].mean(axis=0), 0, atol=1e-4)


def test_the_telephone_band_does_not_hear_what_is_above_it():
    time = np.arange(8000) / 16000
    noise = np.random.default_rng(0).normal(size=8000)
    whistled = noise + np.sin(2 * np.pi * 6000 * time) * np.hanning(8000)
    assert np.abs(mfcc(whistled, 4000) - mfcc(noise, 4000)).max() < 0.2
    assert np.abs(mfcc(whistled) - mfcc(noise)).max() > 0.5


def test_the_differential_of_a_line_is_its_slope():
    np.testing.assert_allclose(differentials(3.0 * np.arange(9)[:, None])[2:-2], 3)
