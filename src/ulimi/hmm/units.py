"""From a transcript to the units that are modelled: letters, or a lexicon's phones."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ulimi.lattice.tokens import is_filler

SILENCE = "<sil>"
NOISE = "<noise>"
SHARED = -1
"""The language of silence and noise."""

SIGNS = "%‰°$€£¥₹"
"""These are said, where they touch a number."""

STRESS = '"%ˈˌ'
"""The marks of X-SAMPA and the IPA."""


class Word(NamedTuple):
    """`text` is empty where only the phones are known."""

    text: str
    units: tuple[str, ...]


Transcript: TypeAlias = tuple[Word, ...]
Lexicon: TypeAlias = Mapping[str, tuple[str, ...]]

_MARK = re.compile(r"\[[^\]]*\]|(?<!<)<[^\s<>][^<>]*>|\{[^{}]*\}")
_PAUSE = re.compile(r"(?i)!|.*sil|.(/?s|sp|eps|blk|pause).$")
_TAG = re.compile(r"</?([\w-]+)[^<>]*>")
_TOKEN = re.compile(rf"{_MARK.pattern}|(?:(?!{_MARK.pattern})[^\s\[])+")
_SEPARATORS = re.compile(r"(?!(?<=\d)[.,:]\d|^-\d)[-‐–—/,;:.…]")  # but not those of a number
_ELIDED = frozenset("kmnrst")  # words after an apostrophe, as in Afrikaans 'n and Dutch 't


def is_mark(token: str) -> bool:
    """Whether it stands for noise or a pause. A bare "sil" is a word in several languages."""
    return bool(_MARK.fullmatch(token)) or (not token[0].isalpha() and is_filler(token))


def words_of(text: str, lexicon: Lexicon | None = None) -> list[str]:
    """The words in lower case, and `NOISE` for its marks. A compound in the lexicon stays whole."""
    paired = re.findall(r"</([\w-]+)", text.lower())
    text = _TAG.sub(lambda tag: " " if tag[1].lower() in paired else tag[0], text)
    text = re.sub(rf"(?<=\d)\s(?=[{SIGNS}](?!\d))", "", text)
    words = []
    for token in _TOKEN.findall(text):
        if is_mark(token):
            words += [] if _PAUSE.match(token) else [NOISE]
        elif lexicon and headword(token) in lexicon:
            words.append(headword(token))
        else:
            words += filter(None, map(headword, _SEPARATORS.split(token)))
    return words


def pronounce(word: str, lexicon: Lexicon | None = None) -> tuple[str, ...]:
    """A word's phones, or with no lexicon its letters. Raises `ValueError` if they are unknown."""
    if word == NOISE:
        return (NOISE,)
    if lexicon is None:
        return _spell(word)
    for spelling in (word, word.removeprefix("'"), f"'{word}"):
        if spelling in lexicon:
            return lexicon[spelling]
    raise ValueError(f"{word!r} is not in the lexicon")


def units_of(text: str, lexicon: Lexicon | None = None) -> Transcript:
    """Each word with its units. Raises `ValueError` where they cannot be known."""
    words = [Word(word, pronounce(word, lexicon)) for word in words_of(text, lexicon)]
    if all(word.units in ((), (NOISE,)) for word in words):
        raise ValueError("its transcript has no words")
    return tuple(word for word in words if word.units)


def fold(word: str) -> str:
    return unicodedata.normalize("NFC", word.replace("İ", "i").replace("’", "'").lower())


def _spell(word: str) -> tuple[str, ...]:
    if any(character.isnumeric() and not character.isalpha() for character in word):
        raise ValueError(f"{word!r} is not spelt as it is said")
    # A Hangul syllable is two or three letters, and there are thousands of syllables.
    letters = re.sub("[가-힣]+", lambda run: unicodedata.normalize("NFD", run[0]), fold(word))
    return tuple(letter for letter in letters if unicodedata.category(letter)[0] in "LM")


def headword(word: str) -> str:
    """A word in lower case, without the punctuation around it unless that changes what is said."""
    folded = fold(word)
    bare = folded.strip("".join(c for c in folded if unicodedata.category(c)[0] in "PS"))
    if bare in ("", folded):
        return bare
    before, _, after = folded.partition(bare)
    if bare in _ELIDED and before.endswith(("'", "‘")) and "'" not in after:
        return f"'{bare}"
    if bare[0].isdigit() and before.endswith(("-", *SIGNS)):
        bare = before[-1] + bare
    return bare + after[0] if bare[-1].isdigit() and after.startswith(tuple(SIGNS)) else bare


def plain_phone(phone: str) -> str:
    """A phone without stress, and without Kaldi's mark of its place in the word."""
    bare = re.sub(r"_[BEIS]$", "", phone).lstrip(STRESS) or phone
    return re.sub(r"^([A-Z]{2})[012]$", r"\1", bare)


@dataclass(frozen=True)
class Inventory:
    """Every unit's symbol and language. Unit 0 is silence. A symbol recurs in each language."""

    symbols: tuple[str, ...]
    languages: tuple[int, ...]

    @classmethod
    def of(cls, transcripts: Iterable[tuple[int, Transcript]]) -> "Inventory":
        found = {_key(n, s) for n, words in transcripts for word in words for s in word.units}
        languages, symbols = zip(
            (SHARED, SILENCE), *sorted(found - {(SHARED, SILENCE)}), strict=True
        )
        return cls(symbols, languages)

    def __len__(self) -> int:
        return len(self.symbols)

    def number(self, language: int, symbol: str) -> int:
        return self._numbers[_key(language, symbol)]

    def usable_in(self, language: int) -> list[int]:
        """Silence, noise and the language's own units."""
        return [unit for unit, owner in enumerate(self.languages) if owner in (SHARED, language)]

    @cached_property
    def _numbers(self) -> dict[tuple[int, str], int]:
        return {key: n for n, key in enumerate(zip(self.languages, self.symbols, strict=True))}


def _key(language: int, symbol: str) -> tuple[int, str]:
    return (SHARED if symbol in (SILENCE, NOISE) else language), symbol
