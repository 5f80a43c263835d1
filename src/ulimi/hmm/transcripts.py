"""Each utterance's phones, from an HTK master label file or a folder of TextGrids and labels."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath

from ulimi.corpus.textgrid import read_tiers
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError
from ulimi.hmm.labels import Label, read_labels, read_mlf
from ulimi.hmm.units import NOISE, Transcript, Word, plain_phone

# HTK's and Kaldi's marks, and those of TIMIT, the Montreal Forced Aligner and MAUS.
_SILENCE = re.compile(r"(?i)[<\[!]?sil[>\]]?|sp|pau|h#|epi|<p:?>|<eps>|</?s>|!enter|!exit|[_#]")
_NOISE = re.compile(r"(?i)spn|nsn|<.+>|\[.+\]|\+.+\+")
_PHONE_TIER = re.compile(r"(?i)(.+ - )?(phone(me)?s?|phon|phn|segments?|mau)")
_WORD_TIER = re.compile(r"(?i)(.+ - )?(words?|wrd|ort(-mau)?)")
_SUFFIXES = (".lab", ".rec", ".textgrid")  # the later wins: aligners keep their text in .lab


def phone_transcripts(path: Path) -> Callable[[Utterance], Transcript]:
    """A function that gives an utterance's transcript, or raises `ValueError` with the cause.

    A transcript is named like the utterance's id or its recording. Where several are, the one
    whose folders are most like the recording's is taken. The utterance's span picks its part.
    """
    read: Callable[[str], list[Label]]
    if path.is_dir() or path.suffix.lower() in _SUFFIXES:
        found = path.rglob("*") if path.is_dir() else [path]
        files = [file for file in found if file.suffix.lower() in _SUFFIXES]
        names = [
            f.as_posix() for f in sorted(files, key=lambda f: _SUFFIXES.index(f.suffix.lower()))
        ]
        read = lru_cache(4)(_read_file)
    else:
        entries = read_mlf(path)
        names, read = list(entries), entries.__getitem__
    if not names:
        raise CorpusError(f"{path}: it holds no TextGrids or HTK labels")
    index: defaultdict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for name in names:
        index[_parts(name)[0]][_parts(name)] = name

    def transcript(utterance: Utterance) -> Transcript:
        recording, own = _parts(utterance.path.as_posix()), _fold(utterance.id)
        if own in index and not (own == recording[0] and utterance.start):
            return _words(read(_nearest(index[own], (own, *recording[1:]))))
        if recording[0] not in index:
            raise ValueError(f"{path} has no transcript named {utterance.path.stem!r}")
        return _words(_within(read(_nearest(index[recording[0]], recording)), utterance))

    return transcript


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _unspaced(label: str) -> str:
    """Spaces part the tokens of a transcription, so no token may hold one."""
    return "_".join(_fold(label).split())


def _parts(name: str) -> tuple[str, ...]:
    """A file's stem, and then its folders from the innermost."""
    path = PurePosixPath(_fold(name))
    return (path.stem, *reversed(path.parent.parts))


def _nearest(candidates: Mapping[tuple[str, ...], str], wanted: tuple[str, ...]) -> str:
    def shared(parts: tuple[str, ...]) -> list[bool]:
        return [a == b for a, b in zip(parts + ("",) * len(wanted), wanted, strict=False)]

    best, *others = sorted(candidates, key=shared, reverse=True)
    if others and shared(others[0]) == shared(best):
        raise ValueError(f"{candidates[best]} and {candidates[others[0]]} both have its name")
    return candidates[best]


def _read_file(name: str) -> list[Label]:
    path = Path(name)
    if path.suffix.lower() != ".textgrid":
        return read_labels(path)
    tiers = read_tiers(path)
    phones, words = (
        sorted(interval for name in tiers if wanted.fullmatch(name) for interval in tiers[name])
        for wanted in (_PHONE_TIER, _WORD_TIER)
    )
    if not phones:
        raise ValueError(f"{path} has no phones in a tier named 'phones': its tiers are {[*tiers]}")
    labels, starts, last_word, last_end = [], [word[0] for word in words], -1, phones[0][0]
    for start, end, phone in phones:
        if start > last_end + 1e-6:
            labels.append(Label("sil", last_end))
        middle, last_end = (start + end) / 2, end
        word = bisect_right(starts, middle) - 1
        first, *rest = phone.split()
        labels.append(Label(first, middle, words[word][2] if word != last_word else None))
        labels += [Label(other, middle) for other in rest]
        last_word = word
    return labels


def _within(labels: list[Label], utterance: Utterance) -> list[Label]:
    start, end = utterance.start, utterance.end or float("inf")
    if (start or utterance.end) and any(label.middle is None for label in labels):
        raise ValueError("it is part of a recording whose transcript has no times")
    return [label for label in labels if start <= (label.middle or 0) < end]


def _words(labels: Iterable[Label]) -> Transcript:
    """Where no words are marked, each run of phones between pauses is one, without a spelling."""
    words: list[tuple[str, list[str]]] = []
    going = False
    for label in labels:
        phone = _unspaced(label.phone)
        if not phone or _SILENCE.fullmatch(phone):
            going = False
        elif _NOISE.fullmatch(phone):
            words.append((NOISE, [NOISE]))
            going = False
        else:
            if label.word or not going:
                words.append((_unspaced(label.word or "").lower(), []))
            words[-1][1].append(plain_phone(phone))
            going = True
    if all(text == NOISE for text, _ in words):
        raise ValueError("its transcript has no phones")
    return tuple(Word(text, tuple(phones)) for text, phones in words)
