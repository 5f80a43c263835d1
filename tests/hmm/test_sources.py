import shutil
from pathlib import Path
from string import ascii_lowercase

import pytest

from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError, UsageError
from ulimi.hmm.settings import Settings
from ulimi.hmm.sources import Sources
from ulimi.hmm.units import units_of
from ulimi.systems.phonotactic.recognizers import Shelf


def check(text, **settings):
    Sources(Settings(**settings)).check([Utterance(Path("a.wav"), "zu", text=text)])


def arpa(folder, words, end="\\end\\\n"):
    grams = "".join(f"-1 {word}\n" for word in ["</s>", *words])
    (path := folder / "a.arpa").write_text(
        f"\\data\\\nngram 1={len(words) + 1}\n\\1-grams:\n{grams}{end}"
    )
    return str(path)


@pytest.mark.parametrize(
    "words", [["cat"], ["a", "cat"], [*ascii_lowercase, *(f"word{n}" for n in range(300))]]
)
def test_a_model_of_words_needs_tokens_of_words(tmp_path, words):
    with pytest.raises(CorpusError, match=r"a\.arpa: not a model of the units.*tokens=words"):
        check("a cat", arpa=arpa(tmp_path, words))
    check("a cat", arpa=arpa(tmp_path, words), tokens="words")


def test_units_that_a_model_lacks_are_reported(tmp_path, caplog):
    check("a cat <unk>", arpa=arpa(tmp_path, ["A", "C", "X"]))
    assert caplog.text.rstrip().endswith("never decoded: t")


@pytest.mark.parametrize("tokens", ["units", "words"])
def test_a_truncated_model_is_refused_before_training(tmp_path, tokens):
    with pytest.raises(CorpusError, match="the file ends"):
        check("a", arpa=arpa(tmp_path, ["a"], end=""), tokens=tokens)


def test_marks_in_a_model_are_not_words(tmp_path):
    path = arpa(tmp_path, ["[noise]", "!SIL", "<SPOKEN_NOISE>", "{NS}", "ewe"])
    sources = Sources(Settings(tokens="words", arpa=path))
    assert sources.vocabulary("zu", [units_of("ewe")], ascii_lowercase).ngrams.words == ("ewe",)


def test_questions_must_name_a_unit(tmp_path):
    (path := tmp_path / "questions").write_text("1 2 3\nsil\n")
    with pytest.raises(CorpusError, match="questions: it holds no questions about these units"):
        check("ewe", questions=str(path))
    path.write_text("e_B a_B\n")
    check("ewe", questions=str(path))


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        (["sawubona", "mngani"], None),
        (["THE", "CAT", "SAT"], "The cat sat."),
        ([chr(0x4E00 + n) * 2 for n in range(300)], None),
    ],
)
def test_labels_that_are_words_are_refused(tmp_path, labels, text):
    (tmp_path / "a.lab").write_text("\n".join(labels), "utf-8")
    with pytest.raises(CorpusError, match="labels of 'zu' are words"):
        check(text, transcripts=str(tmp_path))


@pytest.mark.parametrize("phones", ["a", "sh iy hh ae d", "ntsh a t͡ʃʰ e"])
def test_a_few_phones_are_not_taken_for_words(tmp_path, phones):
    (tmp_path / "a.lab").write_text(phones.replace(" ", "\n"), "utf-8")
    check(phones, transcripts=str(tmp_path))


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
@pytest.mark.parametrize(
    ("language", "text", "phones"),
    [
        ("af", "'n ’n ‘n ŉ", "əəəə"),
        ("en", "10,000", "tɛnθaʊzənd"),
        ("en", "3.5.", "θɹiːpɔɪntfaɪv"),
        ("en", "(2%) 2 %", "tuːpəsɛnt" * 2),
    ],
)
def test_espeak_is_given_the_punctuation_that_is_said(language, text, phones):
    row = Utterance(Path("a.wav"), language, text=text)
    words = Sources(Settings(units="espeak")).transcripts([row])[row]
    assert "".join(unit for word in words for unit in word.units) == phones


@pytest.mark.parametrize(
    ("name", "cause"), [("sounds", "put words for sounds"), ("words+pitch", r"take \+pitch off")]
)
def test_a_tokenizer_without_a_lattice_says_why(name, cause):
    with pytest.raises(UsageError, match=cause):
        Shelf().tokenizer(name)
