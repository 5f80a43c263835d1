"""Pronouncing dictionaries, and the sets of phones that decision trees ask about."""

import re
from itertools import takewhile
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from ulimi.corpus.textfiles import numbered_lines, read_text
from ulimi.errors import CorpusError
from ulimi.hmm.units import SILENCE, STRESS, Lexicon, fold, headword, is_mark, plain_phone

_CHANCE = re.compile(r"(?i)[01]|-?(\d+\.\d*|\d*[.,]\d+|\d+(?=e))(e[-+]?\d+)?")
_OUTPUT = re.compile(r"\[\S*\]")  # what HTK prints for a word
_ENCLOSED = re.compile(r'/([^/]+)/|\[([^\]]+)\]|"(.+)"$')
_OTHER_FORMAT = re.compile(r'.[,;|].|^\("')  # CSV, and Festival's lists
_QUESTION = re.compile(r"(?ims)^[ \t]*QS\s[^{]*\{((?:(?!^\s*QS\s).)*?)\}[ \t]*(?:#[^\n]*)?$")
_CONTEXT = re.compile(r"^\*[-+^=]|[-+^=@]\*$")


class _Entry(NamedTuple):
    line: int
    word: str
    fields: list[str]

    @property
    def numbers(self) -> list[str]:
        return list(takewhile(_CHANCE.fullmatch, self.fields))


def read_lexicon(path: Path) -> Lexicon:
    """Each word's first pronunciation without stress, from lines of a word and its phones.

    This is Kaldi's `lexicon.txt` and `lexiconp.txt`, HTK's dictionary, and CMUdict.
    """
    if not (entries := _entries(path)):
        raise CorpusError(f"{path}: the lexicon has no words")
    # One line cannot show whether a comma parts columns, or whether 1 is X-SAMPA's vowel.
    odd = [entry for entry in entries if _OTHER_FORMAT.search(entry.word)]
    if 2 * len(odd) > len(entries):
        raise _malformed(path, odd[0].line)
    columns = median_low(len(entry.numbers) for entry in entries)
    lexicon: dict[str, tuple[str, ...]] = {}
    marked: dict[str, tuple[str, ...]] = {}
    for entry in entries:
        if not (phones := _phones(entry, columns)):
            raise _malformed(path, entry.line)
        bare = re.sub(r"\(\d+\)$", "", entry.word)
        # "'em" and "em" share a headword, and the plain spelling should have it.
        (lexicon if headword(bare) == fold(bare) else marked).setdefault(headword(bare), phones)
    lexicon = {word: phones for word, phones in {**marked, **lexicon}.items() if word}
    long = [word for word in lexicon if len(word) > 2]
    joined = [word for word in long if len(lexicon[word]) == 1 and len(lexicon[word][0]) > 2]
    if 2 * len(joined) > len(long):
        raise CorpusError(
            f"{path}: phones need spaces between them, and {joined[0]!r} has only "
            f"{lexicon[joined[0]][0]!r}"
        )
    return lexicon


def _entries(path: Path) -> list[_Entry]:
    """Without marks such as `<UNK>`, and without phrases: text is looked up word by word."""
    entries = []
    for number, line in numbered_lines(read_text(path)):
        if line.lstrip().startswith((";;;", "#")):
            continue
        line = re.split(r"\s#", line)[0].strip()
        word, *fields = line.split()
        before_tab = line.partition("\t")[0].split()[1:] if "\t" in line else []
        phrase = any(not (_CHANCE.fullmatch(f) or _OUTPUT.fullmatch(f)) for f in before_tab)
        if len(fields) > 1 and _OUTPUT.fullmatch(fields[0]):
            del fields[0]
        if not phrase and not is_mark(word):
            entries.append(_Entry(number, word, fields))
    return entries


def _phones(entry: _Entry, columns: int) -> tuple[str, ...]:
    """What follows the probabilities, of which most lines have `columns`."""
    ends = [n for n, field in enumerate(entry.numbers, 1) if n <= columns or not field.isdigit()]
    said = " ".join(entry.fields[max(ends, default=0) :])
    if enclosed := _ENCLOSED.match(said):
        said = "".join(enclosed.groups(""))
    return tuple(plain_phone(phone) for phone in said.split() if phone.strip(STRESS))


def _malformed(path: Path, line: int) -> CorpusError:
    return CorpusError(
        f"{path}, line {line}: expected a word and its phones, with only spaces or tabs between "
        "them"
    )


def read_questions(path: Path) -> list[set[str]]:
    """Sets of phones: the lines of Kaldi's `extra_questions.txt`, or HTK's `QS` commands."""
    text = _QUESTION.sub(lambda found: found[0].replace("\n", " "), read_text(path))
    script = _QUESTION.search(text)
    sets = []
    for _, line in numbered_lines(text):
        if listed := _QUESTION.match(line):
            patterns = (pattern.strip(" \t\"'") for pattern in listed[1].split(","))
            sets.append({_CONTEXT.sub("", pattern) for pattern in patterns})
        elif re.match(r"(?i)\s*QS\s.*\{", line):
            raise CorpusError(f"{path}: no closing brace ends {line.strip()[:40]!r}")
        elif not re.match(r"\s*(#|(RO|TR|TB|AU|CO|ST)\s)" if script else r"\s*#", line):
            sets.append(set(re.split(r"[\s,;]+", line.strip())))
    plain = [{plain_phone(phone) for phone in phones} for phones in sets]
    return [{SILENCE if p.lower() in ("sil", "sp") else p for p in phones} for phones in plain]
