import numpy as np
import pytest

from ulimi.errors import CorpusError
from ulimi.hmm.features import differentials, mfcc
from ulimi.hmm.units import NOISE, SILENCE, read_lexicon, read_questions, units_of


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Isikhathi manje u-five past ten.", "isikhathi manje u five past ten"),
        ("“Ndiyaqonda,” watsho uXolani!", "ndiyaqonda watsho uxolani"),
        ("ng’ombe ’n Ce\u0301ské", "ngombe n céské"),
        ("sil [sil] <s> a", "sil a"),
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


@pytest.mark.parametrize("text", ["word,W ER D", "word;W ER D", "word"])
def test_a_lexicon_with_other_separators_is_refused(tmp_path, text):
    (path := tmp_path / "lexicon").write_text(text)
    with pytest.raises(CorpusError, match="line 1: expected a word and its phones"):
        read_lexicon(path)


def test_questions_from_kaldi_and_htk(tmp_path):
    lines = ["AA1 AE0 sil", 'QS "L_Nasal" { m-*,n-* }', "QS 'R_Stop' {\"*+p\", *+t}", "# note"]
    (path := tmp_path / "questions").write_text("\n".join(lines))
    assert read_questions(path) == [{"AA", "AE", SILENCE}, {"m", "n"}, {"p", "t"}]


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
