"""From a transcript to the units that are modelled: letters, or a lexicon's phones."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ulimi.corpus.textfiles import numbered_lines, read_text
from ulimi.errors import CorpusError
from ulimi.lattice.tokens import is_filler

SILENCE = "<sil>"
NOISE = "<noise>"
SHARED = -1
"""The language of silence and noise."""


class Word(NamedTuple):
    """`text` is empty where only the phones are known."""

    text: str
    units: tuple[str, ...]


Transcript: TypeAlias = tuple[Word, ...]
Lexicon: TypeAlias = Mapping[str, tuple[str, ...]]

_TOKEN = re.compile(r"\[[^\]]*\]|[^\s\[]+")
_SEPARATORS = re.compile(r"[-‐–—/,;:.…]")


def words_of(text: str, lexicon: Lexicon | None = None) -> list[str]:
    """The words in lower case, and `NOISE` for its marks. A compound in the lexicon stays whole."""
    words = []
    for token in _TOKEN.findall(text):
        # Only marks in brackets: a bare "sil" is a word in several languages.
        if not token[0].isalpha() and is_filler(token):
            words += [NOISE] * bool(re.match(r"(?!.*sil)(\[|\+|<.*noise)", token.lower()))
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
    if word not in lexicon:
        raise ValueError(f"{word!r} is not in the lexicon")
    return lexicon[word]


def units_of(text: str, lexicon: Lexicon | None = None) -> Transcript:
    """Each word with its units. Raises `ValueError` where they cannot be known."""
    words = [Word(word, pronounce(word, lexicon)) for word in words_of(text, lexicon)]
    if all(word.units in ((), (NOISE,)) for word in words):
        raise ValueError("its transcript has no words")
    return tuple(word for word in words if word.units)


def _fold(word: str) -> str:
    return unicodedata.normalize("NFC", word.replace("İ", "i").replace("’", "'").lower())


def _spell(word: str) -> tuple[str, ...]:
    if any(character.isnumeric() and not character.isalpha() for character in word):
        raise ValueError(f"{word!r} is not spelt as it is said")
    # A Hangul syllable is two or three letters, and there are thousands of syllables.
    letters = re.sub("[가-힣]+", lambda run: unicodedata.normalize("NFD", run[0]), _fold(word))
    return tuple(letter for letter in letters if unicodedata.category(letter)[0] in "LM")


def headword(word: str) -> str:
    """A word in lower case, without the punctuation around it."""
    folded = _fold(word)
    return folded.strip("".join(c for c in folded if unicodedata.category(c)[0] in "PS"))


def read_lexicon(path: Path) -> Lexicon:
    """Each word's first pronunciation, from lines of a word and its phones.

    This is Kaldi's `lexicon.txt` and `lexiconp.txt`, and CMUdict, whose stress digits are dropped.
    """
    lexicon: dict[str, tuple[str, ...]] = {}
    marked: dict[str, tuple[str, ...]] = {}
    for number, line in numbered_lines(read_text(path)):
        if line.lstrip().startswith((";;;", "#")):
            continue
        word, *phones = line.partition(" #")[0].split()
        while phones and re.fullmatch(r"\d+\.\d*(e-?\d+)?|1", phones[0]):
            del phones[0]
        if not phones or re.search(r"\w[,;|]\w", word) or phones[0].startswith('"'):
            raise CorpusError(
                f"{path}, line {number}: expected a word and its phones, with only spaces or "
                "tabs between them"
            )
        bare = re.sub(r"\(\d+\)$", "", word)
        # "'em" and "em" share a headword, and the plain spelling should have it.
        entries = lexicon if headword(bare) == _fold(bare) else marked
        entries.setdefault(headword(bare), tuple(map(plain_phone, phones)))
    marked.pop("", None)
    if not lexicon and not marked:
        raise CorpusError(f"{path}: the lexicon has no words")
    return marked | lexicon


def read_questions(path: Path) -> list[set[str]]:
    """Sets of phones, one a line: Kaldi's `extra_questions.txt`, or HTK's `QS` commands."""
    sets = []
    for _, line in numbered_lines(read_text(path)):
        if listed := re.match(r"\s*QS\s.*?\{(.*)\}", line, re.IGNORECASE):
            patterns = (pattern.strip(" \t\"'") for pattern in listed[1].split(","))
            sets.append({re.sub(r"^\*\+|-\*$", "", pattern) for pattern in patterns})
        elif not line.lstrip().startswith("#"):
            sets.append(set(re.split(r"[\s,;]+", line.strip())))
    plain = [{plain_phone(phone) for phone in phones} for phones in sets]
    return [{SILENCE if p.lower() in ("sil", "sp") else p for p in phones} for phones in plain]


def plain_phone(phone: str) -> str:
    """A phone without CMUdict's stress digit."""
    return re.sub(r"^([A-Z]{2})[012]$", r"\1", phone)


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
