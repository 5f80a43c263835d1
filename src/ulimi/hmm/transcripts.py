"""Each utterance's phones, from an HTK master label file or a folder of TextGrids and labels."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from ulimi.corpus.textgrid import read_tiers
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError
from ulimi.hmm.labels import Label, read_labels, read_mlf
from ulimi.hmm.units import NOISE, Transcript, Word, plain_phone, words_of

# HTK's and Kaldi's marks, and those of TIMIT, the Montreal Forced Aligner and MAUS.
_SILENCE = re.compile(r"(?i)[<\[!]?sil[>\]]?|sp|pau|h#|epi|<p:?>|<eps>|</?s>|!enter|!exit|[_#]")
_NOISE = re.compile(r"(?i)spn|nsn|<.+>|\[.+\]|\+.+\+")
_PHONE_TIER = re.compile(r"(?i)(?:(.+) - )?(phone(me)?s?|phon|phn|segments?|mau)")
_WORD_TIER = re.compile(r"(?i)(?:(.+) - )?(words?|wrd|ort(-mau)?)")
_SUFFIXES = (".lab", ".rec", ".textgrid")  # the later wins: aligners keep their text in .lab
_MANY_LABELS = 100  # with fewer, most phones of a tiny corpus may occur only once

_Intervals: TypeAlias = list[tuple[float, float, str]]
_Speakers: TypeAlias = dict[str, list[Label]]
"""Each speaker's labels. The name is empty where a file gives none."""


def phone_transcripts(path: Path) -> Callable[[Utterance], Transcript]:
    """A function that gives an utterance's transcript, or raises `ValueError` with the cause.

    A transcript is named like the utterance's id or its recording. Where several are, the one
    whose folders are most like the recording's is taken. The utterance's span picks its part.
    """
    read: Callable[[str], _Speakers]
    if path.is_dir() or path.suffix.lower() in _SUFFIXES:
        found = path.rglob("*") if path.is_dir() else [path]
        files = [file for file in found if file.suffix.lower() in _SUFFIXES]
        names = [
            f.as_posix() for f in sorted(files, key=lambda f: _SUFFIXES.index(f.suffix.lower()))
        ]
        read = lru_cache(4)(_read_file)
    else:
        entries = {name: {"": labels} for name, labels in read_mlf(path).items()}
        names, read = list(entries), entries.__getitem__
    if not names:
        raise CorpusError(f"{path}: it holds no TextGrids or HTK labels")
    index: defaultdict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for name in names:
        index[_parts(name)[0]][_parts(name)] = name

    def transcript(utterance: Utterance) -> Transcript:
        recording, own = _parts(utterance.path.as_posix()), _fold(utterance.id)
        stem = own if own in index else recording[0]
        if stem not in index:
            raise ValueError(f"{path} has no transcript named {utterance.path.stem!r}")
        name = _nearest(index[stem], (stem, *recording[1:]))
        speakers = read(name)
        timed = any(label.middle is not None for labels in speakers.values() for label in labels)
        # An id that is also the recording's name does not show that the transcript was cut for it.
        if stem != own or (own == recording[0] and (utterance.start or timed)):
            speakers = {who: _within(labels, utterance) for who, labels in speakers.items()}
        return _words(_spoken_by(utterance.speaker, speakers, name))

    return transcript


def words_for_phones(transcripts: Mapping[Utterance, Transcript]) -> list[str]:
    """Some of the labels, if they are evidently words and not phones."""
    counts = Counter(s for words in transcripts.values() for word in words for s in word.units)
    written = {word for utterance in transcripts for word in words_of(utterance.text or "")}

    def is_word(label: str) -> bool:
        letters = sum(unicodedata.category(c) in ("Ll", "Lu", "Lo", "Mc") for c in label)
        return letters >= (3 if label.lower() in written else 4)

    found = list(filter(is_word, counts))
    if 2 * len(found) <= len(counts) and len(counts) > _MANY_LABELS:
        found = [label for label, count in counts.items() if count == 1]
    return found[:3] if 2 * len(found) > len(counts) else []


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


def _read_file(name: str) -> _Speakers:
    path = Path(name)
    if path.suffix.lower() != ".textgrid":
        return {"": read_labels(path)}
    tiers = read_tiers(path)
    phones, words = _by_speaker(tiers, _PHONE_TIER), _by_speaker(tiers, _WORD_TIER)
    if not any(phones.values()):
        raise ValueError(f"{path} has no phones in a tier named 'phones': its tiers are {[*tiers]}")
    if any(b[0] < a[1] - 1e-3 for own in phones.values() for a, b in pairwise(own)):
        raise ValueError(f"{path} has tiers of phones that overlap: name each 'SPEAKER - phones'")
    return {who: _aligned(own, words.get(who, words.get("", []))) for who, own in phones.items()}


def _by_speaker(tiers: Mapping[str, _Intervals], wanted: re.Pattern[str]) -> dict[str, _Intervals]:
    found: defaultdict[str, _Intervals] = defaultdict(list)
    for name, intervals in tiers.items():
        if match := wanted.fullmatch(name):
            found[match[1] or ""] += intervals
    return {who: sorted(intervals) for who, intervals in found.items()}


def _spoken_by(speaker: str | None, speakers: _Speakers, name: str) -> list[Label]:
    """This speaker's labels, or else those of the only one who speaks."""
    named = [who for who in speakers if speaker and _fold(who).lower() == _fold(speaker).lower()]
    heard = named or [who for who, labels in speakers.items() if any(map(_is_speech, labels))]
    if len(heard) > 1:
        raise ValueError(f"{heard} all speak during it in {name}: give one of them as its speaker")
    return speakers[heard[0]] if heard else []


def _is_speech(label: Label) -> bool:
    phone = plain_phone(label.phone)
    return not (_SILENCE.fullmatch(phone) or _NOISE.fullmatch(phone))


def _aligned(phones: _Intervals, words: _Intervals) -> list[Label]:
    labels, starts, last_word, last_end = [], [word[0] for word in words], -1, float("inf")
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
        phone = plain_phone(_unspaced(label.phone))
        if not phone or _SILENCE.fullmatch(phone):
            going = False
        elif _NOISE.fullmatch(phone):
            words.append((NOISE, [NOISE]))
            going = False
        else:
            if label.word or not going:
                words.append((_unspaced(label.word or "").lower(), []))
            words[-1][1].append(phone)
            going = True
    if all(text == NOISE for text, _ in words):
        raise ValueError("its transcript has no phones")
    return tuple(Word(text, tuple(phones)) for text, phones in words)
