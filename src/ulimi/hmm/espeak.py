"""Pronunciations from espeak-ng, for the languages that it has."""

import re
import subprocess
import unicodedata
from collections.abc import Iterable

from ulimi.errors import UsageError
from ulimi.hmm.units import SIGNS, Lexicon

_LONGEST = 100  # characters: a longer run of text is not a word, and espeak-ng would break it up
_NOT_PHONES = re.compile(r"\([^)]*\)|[ˈˌ-]")  # changes of language, and marks of stress


def espeak_lexicon(words: Iterable[str], language: str) -> Lexicon:
    """Each word's phones in IPA, without stress. A word that gives none is left out."""
    # A voice may also be a path, and a corpus's label must not choose a file.
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]+)*", language):
        raise UsageError(f"espeak-ng needs a language code such as en or pt-BR, not {language!r}")
    wanted = sorted({word for word in words if len(word) <= _LONGEST})
    lines = _speak([_plain(word) for word in wanted], language.replace("_", "-").lower())
    found = (tuple(_NOT_PHONES.sub("", line).replace("_", " ").split()) for line in lines)
    return {word: phones for word, phones in zip(wanted, found, strict=True) if phones}


def _plain(word: str) -> str:
    """With only the punctuation that is said. The rest would end a clause or open markup."""
    word = re.sub(r"[-.,:](?!\d)", " ", word.replace("ŉ", "'n").replace("ʼn", "'n"))
    kept = f"'-.,:{SIGNS}"
    return "".join(c if c in kept or unicodedata.category(c)[0] in "LMN" else " " for c in word)


def _speak(words: list[str], voice: str) -> list[str]:
    """A line of phones for each word."""
    command = ["espeak-ng", "-q", "-b", "1", "--ipa", "--sep=_", "-v", voice]
    text = "".join(f"{word}\n" for word in words)
    try:
        run = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    except OSError as error:
        raise UsageError(f"espeak-ng cannot be run ({error.strerror}): install it") from error
    if run.returncode:
        cause = run.stderr.decode(errors="replace").strip() or f"exit status {run.returncode}"
        raise UsageError(f"espeak-ng cannot pronounce {voice!r} ({cause}): use the spelling")
    lines = run.stdout.decode(errors="replace").splitlines()
    if len(words) <= 1:
        return [" ".join(lines)] * len(words)
    if len(lines) == len(words):
        return lines
    half = len(words) // 2  # some word took several lines
    return _speak(words[:half], voice) + _speak(words[half:], voice)
