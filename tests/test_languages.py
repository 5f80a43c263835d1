from pathlib import Path

import pytest

import ulimi
from ulimi.corpus.labels import relabel
from ulimi.corpus.utterance import Utterance
from ulimi.errors import UsageError
from ulimi.languages import match, name_of, resolve, resolve_all


@pytest.fixture(scope="module")
def labels():
    return ulimi.load().languages


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        *[(text, "he") for text in ("he", "iw", "HEBREW", "heb")],
        *[(text, "no") for text in ("no", "nb", "nob", "Norwegian", "norwegian bokmål")],
        *[(text, "zu") for text in ("isiZulu", "Zulu", " ZU ", "zu_ZA")],
        ("jw", "jv"),
        ("in", "id"),
        ("fil", "tl"),
        ("Mandarin", "zh"),
        ("ger", "de"),
        ("Lao", "lo"),
        ("Haitian Creole", "ht"),
    ],
)
def test_old_codes_and_names(labels, typed, code):
    assert resolve(typed, labels) == code


def test_every_built_in_language_has_a_name_that_finds_it(labels):
    assert {"zu", "xh"} <= set(labels)
    for label in labels:
        assert name_of(label) != label
        assert resolve(name_of(label).upper(), labels) == label


def test_a_typo_gets_a_suggestion(labels):
    with pytest.raises(UsageError, match=r"'Portgese'; did you mean Portuguese \(pt\)"):
        resolve_all("en, Portgese", labels)


def test_users_labels_are_matched_but_dialects_are_not_merged():
    labels = ["Zulu north", "en-US", "fil", "Afrikaans"]
    found = [match(text, labels) for text in ("zulu NORTH", "en", "tl", "af", "zu", "en-GB")]
    assert found == [*labels, None, None]


@pytest.mark.parametrize("text", ["Hinglish", "Darija", "Englishh", "Zulu north"])
def test_a_name_that_only_begins_like_a_language_is_not_that_language(labels, text):
    assert match(text, labels) is None


def test_nist_tags_mean_the_narrowest_language_that_the_model_has(labels):
    tags = ["zho-yue", "zho-cmn", "ara-arz", "eng-gbr", "Deutsch"]
    assert [match(tag, labels) for tag in tags] == ["yue", "zh", "ar", "en", "de"]


def test_dialect_tags_are_not_merged_into_languages_when_extending(labels):
    utterances = [Utterance(Path("a.wav"), label) for label in ("NOR", "LAV", "en-ZA", "Zulu")]
    found = [u.language for u in relabel(utterances, labels, strict=True)]
    assert found == ["NOR", "LAV", "en-ZA", "zu"]
