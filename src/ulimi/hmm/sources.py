"""Where each language's units and language model come from, as the settings name them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError
from ulimi.hmm.decoding import Vocabulary
from ulimi.hmm.espeak import espeak_lexicon
from ulimi.hmm.lexicons import read_lexicon, read_questions
from ulimi.hmm.ngram import NgramModel, read_arpa, train_ngram
from ulimi.hmm.settings import Settings
from ulimi.hmm.transcripts import phone_transcripts, words_for_phones
from ulimi.hmm.units import (
    NOISE,
    Lexicon,
    Transcript,
    Word,
    headword,
    is_mark,
    plain_phone,
    pronounce,
    units_of,
    words_of,
)

MOST_UNITS = 200
"""In one language. The decoder's network grows with the cube of their number."""

_LONGEST_WORD = 100  # units

_log = logging.getLogger(__name__)


class Sources:
    """Reads each file once, and only when training needs it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lexicons: dict[Path, Lexicon] = {}
        self._labels: dict[Path, Callable[[Utterance], Transcript]] = {}
        self._found: dict[Utterance, Transcript | str] = {}
        self._words: dict[Word, Word] = {}
        self._arpas: dict[object, NgramModel] = {}

    def check(self, utterances: Sequence[Utterance]) -> None:
        """Refuse now what would fail after the long work."""
        found = self.transcripts(utterances)
        for language in sorted({utterance.language for utterance in found}):
            if arpa := self._path(self.settings.arpa, language):
                own = [words for u, words in found.items() if u.language == language]
                if self.settings.tokens == "units":
                    _check_unit_model(arpa, language, _units_in(own))
                else:
                    self.vocabulary(language, own, _units_in(own))
        units = _units_in(found.values())
        if self.settings.questions and not any(units & phones for phones in self.questions):
            raise CorpusError(
                f"{self.settings.questions}: it holds no questions about these units: "
                f"{_some(units)}"
            )

    def transcripts(self, utterances: Iterable[Utterance]) -> dict[Utterance, Transcript]:
        """Those that can be known. The rest are reported, and a language with none is refused."""
        utterances = list(utterances)
        new = defaultdict(list)
        for utterance in utterances:
            if utterance not in self._found:
                new[utterance.language].append(utterance)
        for language, own in new.items():
            transcribe = self._transcriber(language, own)
            for utterance in own:
                try:
                    words = transcribe(utterance)
                    self._found[utterance] = tuple(self._words.setdefault(w, w) for w in words)
                except ValueError as error:
                    self._found[utterance] = f"{utterance.path}: {error}"
        found = {u: said for u in utterances if not isinstance(said := self._found[u], str)}
        for language, own in new.items():
            usable = {u: words for u, words in found.items() if u.language == language}
            if not (units := _units_in(usable.values())):
                raise CorpusError(
                    f"HMMs need transcripts, and {language!r} has none that can be used. "
                    f"For one, {self._found[own[0]]}"
                )
            path = self._path(self.settings.transcripts, language)
            if path and (labels := words_for_phones(usable)):
                raise CorpusError(
                    f"{path}: the labels of {language!r} are words, such as {_some(labels)}, and "
                    "transcripts needs phones. Put words in the corpus's text column."
                )
            if len(units) > MOST_UNITS:
                raise CorpusError(
                    f"{language!r} has {len(units)} different letters or phones, and the limit is "
                    f"{MOST_UNITS}. Give it a lexicon, or the option units=espeak"
                )
        for utterance in (u for own in new.values() for u in own if u not in found):
            _log.warning("The HMMs leave out %s", self._found[utterance])
        return found

    @cached_property
    def questions(self) -> list[set[str]]:
        return read_questions(Path(self.settings.questions)) if self.settings.questions else []

    def vocabulary(
        self, language: str, transcripts: Sequence[Transcript], units: Collection[str]
    ) -> Vocabulary:
        """A language model over these units or over words of them, trained or read."""
        arpa, order = self._path(self.settings.arpa, language), self.settings.order
        sentences = [self.tokens(words) for words in transcripts]
        if self.settings.tokens == "units":
            if not arpa:
                return Vocabulary(train_ngram(sentences, order, units))
            return Vocabulary(read_arpa(arpa, _unit_namer(units)))

        heard = Counter(word for words in transcripts for word in words)
        lexicon = {word.text: word.units for word, _ in reversed(heard.most_common())}
        if "" in lexicon:
            raise CorpusError(f"tokens=words needs words, and {language!r} has only phones")
        if arpa and not self.settings.transcripts:
            lexicon = {}
            words = self._word_model(arpa).words
            given = self._lexicon(language, words)
            for word in words:
                with suppress(ValueError):
                    lexicon[word] = pronounce(word, given)
        known = {
            word: own
            for word, own in lexicon.items()
            if 0 < len(own) <= _LONGEST_WORD and all(unit in units for unit in own)
        }
        if arpa:
            return Vocabulary(self._word_model(arpa, frozenset(known)), known)
        if not known:
            raise CorpusError(f"{language!r} has no word of at most {_LONGEST_WORD} units")
        return Vocabulary(
            train_ngram([[w for w in s if w in known] for s in sentences], order), known
        )

    def tokens(self, transcript: Transcript) -> list[str]:
        """What a perfect decoder would give."""
        if self.settings.tokens == "words":
            return [word.text for word in transcript if word.text != NOISE]
        return [unit for word in transcript for unit in word.units if unit != NOISE]

    def _word_model(self, path: Path, known: frozenset[str] | None = None) -> NgramModel:
        """An ARPA model of the `known` words, or of all."""

        def rename(word: str) -> str | None:
            name = "" if is_mark(word) else headword(word)
            return name if name and (known is None or name in known) else None

        if (path, known) not in self._arpas:
            self._arpas[path, known] = read_arpa(path, rename)
        return self._arpas[path, known]

    def _transcriber(
        self, language: str, utterances: Sequence[Utterance]
    ) -> Callable[[Utterance], Transcript]:
        if path := self._path(self.settings.transcripts, language):
            if path not in self._labels:
                self._labels[path] = phone_transcripts(path)
            return self._labels[path]
        lexicon = self._lexicon(language, (w for u in utterances for w in words_of(u.text or "")))

        def from_text(utterance: Utterance) -> Transcript:
            if not utterance.text:
                raise ValueError("it has no text")
            return units_of(utterance.text, lexicon)

        return from_text

    def _lexicon(self, language: str, words: Iterable[str]) -> Lexicon | None:
        if path := self._path(self.settings.lexicon, language):
            if path not in self._lexicons:
                self._lexicons[path] = read_lexicon(path)
            return self._lexicons[path]
        return espeak_lexicon(words, language) if self.settings.units == "espeak" else None

    def _path(self, pattern: str, language: str) -> Path | None:
        """Where the pattern names a file for each language, some languages may have none."""
        path = Path(pattern.replace("{language}", language)).expanduser()
        if not pattern or path.exists():
            return path if pattern else None
        before, varies, after = pattern.partition("{language}")
        place = Path(f"{before}*{after.replace(varies, '*')}").expanduser().absolute()
        if not varies or not any(Path(place.anchor).glob(str(place.relative_to(place.anchor)))):
            raise CorpusError(f"{path}: no such file or folder")
        warn_once(f"{path} does not exist, so {language!r} does without it.")
        return None


def _units_in(transcripts: Iterable[Transcript]) -> set[str]:
    return {unit for words in transcripts for word in words for unit in word.units} - {NOISE}


def _some(symbols: Collection[str]) -> str:
    return " ".join(sorted(symbols)[:12]) + " …" * (len(symbols) > 12)


def _unit_namer(units: Collection[str]) -> Callable[[str], str | None]:
    """Gives the unit that an ARPA file's symbol stands for."""
    names = {unit.lower(): unit for unit in units} | {unit: unit for unit in units}
    return lambda symbol: names.get(plain_phone(symbol)) or names.get(plain_phone(symbol).lower())


def _check_unit_model(path: Path, language: str, units: set[str]) -> None:
    symbols, unit_of = read_arpa(path).words, _unit_namer(units)
    lacking = units - set(map(unit_of, symbols))
    # A large model of words has every letter as a word too.
    others = sum(len(symbol) > 1 and not unit_of(symbol) for symbol in symbols)
    if 2 * len(lacking) > len(units) or others > MOST_UNITS:
        raise CorpusError(
            f"{path}: not a model of the units of {language!r} ({_some(units)}): only "
            f"{len(units) - len(lacking)} of its {len(symbols)} tokens are among those "
            f"{len(units)}. For a model of words, give the option tokens=words"
        )
    if lacking:
        warn_once(f"{path} lacks units of {language!r}, which are never decoded: {_some(lacking)}")


@cache
def warn_once(message: str) -> None:
    """Cross-validation trains several times on the same corpus."""
    _log.warning("%s", message)
