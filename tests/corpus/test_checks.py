import pytest

from ulimi.corpus.checks import check_corpus
from ulimi.corpus.reading import read_corpus
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError


def test_every_error_is_reported_at_once(write, tmp_path):
    findings = check_corpus(
        [
            Utterance(tmp_path / "gone.wav", "en"),
            Utterance(tmp_path / "gone.wav", "en", start=1),
            Utterance(tmp_path / "lost.wav", "en"),
            Utterance(write("empty.wav", ""), "en"),
            Utterance(tmp_path, "en"),
            Utterance(write("a.wav"), "EN", start=3, end=2),
            Utterance(write("b.wav", "same"), "zu"),
            Utterance(write("c.wav", "same"), "xh"),
        ]
    )
    expected = [
        "gone.wav: the file is missing",
        "lost.wav: the file is missing",
        "empty.wav: the file is empty",
        "not a file",
        "'en' and 'EN' differ only",
        "a.wav (3 s to 2 s): the start must be",
        "c.wav is labelled 'xh', but is the same clip as",
    ]
    with pytest.raises(CorpusError, match="7 problems") as caught:
        findings.raise_errors()
    assert [text for text in expected if text not in str(caught.value)] == []


def test_copies_are_dropped_and_other_parts_of_a_file_are_kept(write):
    original, copy, other = write("a.wav", "same"), write("b.wav", "same"), write("c.wav", "diff")
    distinct = [
        Utterance(original, "zu"),
        Utterance(other, "zu"),
        Utterance(original, "en", start=1, end=2),
        Utterance(original, "en", channel=1),
        Utterance(original, "en", key="u2"),
    ]
    findings = check_corpus([*distinct, Utterance(copy, "zu"), Utterance(other, "zu")])
    findings.raise_errors()
    assert findings.utterances == distinct
    assert findings.warnings == [
        f"{copy} is a duplicate of {original}, and is left out",
        f"{other} is listed more than once, and is used once",
    ]


def test_only_a_language_known_to_have_one_speaker_is_warned_of(write):
    rows = [("zu", "a"), ("zu", "a"), ("en", "a"), ("en", "b"), ("xh", None), ("xh", None)]
    utterances = [Utterance(write(f"{i}.wav"), *row) for i, row in enumerate(rows)]
    (warning,) = check_corpus(utterances).warnings
    assert warning.startswith("'zu' has only one speaker")


def test_a_real_corpus_is_clean(speech):
    findings = check_corpus(read_corpus(speech / "kichwa/dev.tsv"))
    assert (len(findings.utterances), findings.errors, findings.warnings) == (147, [], [])
