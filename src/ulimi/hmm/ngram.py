"""N-gram language models for the decoder: trained here, or read from ARPA files.

P(w | h) = p(h w) if the n-gram h w is listed, and otherwise b(h) · P(w | h less its first word)
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from ulimi.corpus.textfiles import numbered_lines, read_text
from ulimi.errors import CorpusError, UsageError
from ulimi.lattice.tokens import BEGIN, END, pack_words, unpack_words
from ulimi.units import Arrays, Floats, Ints

MAX_ORDER = 9
MAX_NGRAMS = 5_000_000

_NEVER = -99.0  # ARPA's logarithm of 0

Gram: TypeAlias = tuple[str, ...]
Table: TypeAlias = dict[Gram, tuple[float, float]]
"""For each n-gram, ln p and ln b."""


@dataclass(frozen=True, eq=False)
class NgramModel:
    """A back-off automaton, in natural logs. State 0 is the empty history, and has every word.

    State s has arcs `first[s]` up to `first[s + 1]`, sorted by label. Any other word is looked up
    in state `backoffs[s]`, at `backoff_weights[s]`. `finals` is each state's ln P(</s>).
    """

    words: tuple[str, ...]
    start: int
    first: Ints
    labels: Ints
    weights: Floats
    targets: Ints
    backoffs: Ints
    backoff_weights: Floats
    finals: Floats

    def step(self, state: int, label: int) -> tuple[float, int]:
        """A word's log probability in a state, and the state after it."""
        weight = 0.0
        while state:
            begin, end = self.first[state : state + 2]
            arc = begin + np.searchsorted(self.labels[begin:end], label)
            if arc < end and self.labels[arc] == label:
                return weight + float(self.weights[arc]), int(self.targets[arc])
            weight, state = weight + float(self.backoff_weights[state]), int(self.backoffs[state])
        return weight + float(self.weights[label]), int(self.targets[label])

    def log_probability(self, sentence: Iterable[str]) -> float:
        """Of these words, all of them known, and then the end."""
        total, state = 0.0, self.start
        for word in sentence:
            weight, state = self.step(state, self.words.index(word))
            total += weight
        return total + float(self.finals[state])

    def to_arrays(self) -> Arrays:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return arrays | {"words": pack_words(self.words), "start": np.array([self.start])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        # Copies, because Numba compiles everything again for arrays that are read-only.
        rest = (arrays[field.name].copy() for field in fields(cls)[2:])
        model = cls(unpack_words(arrays["words"]), int(arrays["start"][0]), *rest)
        if not model._is_sound():
            raise ValueError("a language model's arcs are not valid")
        return model

    def _is_sound(self) -> bool:
        """The compiled search checks no index, and backs off until it reaches state 0."""
        states, arcs = len(self.finals), len(self.labels)
        below = (self.labels, len(self.words)), (self.targets, states), (self.backoffs, states)
        if not (
            0 <= self.start < states == len(self.backoffs) == len(self.backoff_weights)
            and arcs == len(self.weights) == len(self.targets)
            and len(self.first) == states + 1
            and self.first[[0, 1, -1]].tolist() == [0, len(self.words), arcs]
            and (np.diff(self.first) >= 0).all()
            and all(((indices >= 0) & (indices < size)).all() for indices, size in below)
        ):
            return False
        reached = self.backoffs
        for _ in range(MAX_ORDER):
            reached = self.backoffs[reached]
        return not reached.any()


def train_ngram(
    sentences: Iterable[Sequence[str]], order: int, words: Iterable[str] = ()
) -> NgramModel:
    """Interpolated Witten-Bell: p(h w) = (c(h w) + T(h) · p(h' w)) / (c(h) + T(h)).

    T(h) is the number of different words seen after h, and h' is h less its first word. `words`
    adds to the vocabulary. Order 0 is a free loop, in which no word costs anything.
    """
    if not 0 <= order <= MAX_ORDER:
        raise UsageError(f"the order of a language model must be 0 to {MAX_ORDER}, not {order}")
    vocabulary = {*words, END}
    followers: defaultdict[Gram, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        vocabulary.update(sentence)
        padded = (BEGIN, *sentence, END)
        for at in range(1, len(padded)):
            for begin in range(max(0, at - order + 1), at + 1):
                followers[padded[begin:at]][padded[at]] += 1
    if not followers:
        return _automaton({(word,): (0.0, 0.0) for word in vocabulary})

    chances: dict[Gram, float] = {(): 1 / len(vocabulary)}
    reserved: dict[Gram, float] = {}
    for history in sorted(followers, key=len):
        counts = followers[history]
        mass = counts.total() + len(counts)
        reserved[history] = len(counts) / mass
        for word in counts if history else vocabulary:
            gram = (*history, word)
            chances[gram] = counts[word] / mass + reserved[history] * chances[gram[1:]]
    del chances[()]
    chances[BEGIN,] = 1.0
    return _automaton({g: (math.log(p), math.log(reserved.get(g, 1))) for g, p in chances.items()})


def read_arpa(path: Path, rename: Callable[[str], str | None] = lambda word: word) -> NgramModel:
    """`rename` spells each word, or gives None to drop it. `<unk>` is dropped too.

    Of two n-grams that are then the same, the likelier stays. Nothing is normalised again.
    """
    names: dict[str, str | None] = {}
    table: Table = {}
    for number, words, chance, backoff in _arpa_entries(path):
        if len(words) == 1:
            edge = {BEGIN: BEGIN, END: END, "<unk>": None}
            word = words[0].lower()
            names[words[0]] = edge[word] if word in edge else rename(words[0])
        elif unknown := [word for word in words if word not in names]:
            raise CorpusError(
                f"{path}, line {number}: {unknown[0][:40]!r} is not among the 1-grams"
            )
        gram = tuple(name for word in words if (name := names[word]))
        possible = len(gram) == len(words) and BEGIN not in gram[1:] and END not in gram[:-1]
        if possible and (gram not in table or table[gram][0] < chance):
            table[gram] = chance, backoff
    if not set(names.values()) - {BEGIN, END, None}:
        raise CorpusError(f"{path}: the language model has no word that can be pronounced")
    return _automaton(table)


def _arpa_entries(path: Path) -> Iterator[tuple[int, list[str], float, float]]:
    """Each n-gram's line number, words, ln p and ln b."""
    lines = ((number, line.strip(" \t")) for number, line in numbered_lines(read_text(path)))
    number = next((number for number, line in lines if line.lower() == "\\data\\"), 0)
    if not number:
        raise CorpusError(f"{path}: not an ARPA language model: no line says \\data\\")
    sizes: list[int] = []
    order = found = 0
    try:
        for number, line in lines:
            if line[0] == "\\":
                if order and found != sizes[order - 1]:
                    raise ValueError(
                        f"{found} {order}-grams end here, of {sizes[order - 1]} announced"
                    )
                if line.lower() == "\\end\\" and not any(sizes[order:]):
                    return
                order, found = order + 1, 0
                if line.lower() != f"\\{order}-grams:" or order > len(sizes):
                    wanted = "\\end\\" if order > len(sizes) else f"\\{order}-grams:"
                    raise ValueError(f"expected {wanted}")
            elif not order:
                sizes.append(_announced(line, sizes))
            elif (found := found + 1) > sizes[order - 1]:
                raise ValueError(f"more {order}-grams than the {sizes[order - 1]} announced")
            else:
                words, chance, backoff = _entry(line, order)
                yield number, words, chance, backoff * any(sizes[order : order + 1])
        raise ValueError("the file ends before \\end\\")
    except ValueError as error:
        raise CorpusError(f"{path}, line {number}: {error}") from error


def _announced(line: str, sizes: list[int]) -> int:
    if not (match := re.fullmatch(rf"(?i)ngram\s+{len(sizes) + 1}\s*=\s*(\d{{1,18}})", line)):
        raise ValueError(f"expected 'ngram {len(sizes) + 1}=COUNT'")
    if len(sizes) == MAX_ORDER or sum(sizes) + int(match[1]) > MAX_NGRAMS:
        raise ValueError(f"over the limit of order {MAX_ORDER} or {MAX_NGRAMS:,} n-grams: prune it")
    return int(match[1])


def _entry(line: str, order: int) -> tuple[list[str], float, float]:
    # Not `split()`: a word may hold a no-break space.
    parts = [part for part in line.replace("\t", " ").split(" ") if part]
    try:
        chance, backoff = map(float, [parts[0], *(parts[order + 1 :] or ["0"])])
    except ValueError:
        chance = backoff = math.nan
    if len(parts) <= order or not (chance <= 0 and backoff < -_NEVER):
        raise ValueError(
            f"expected a log probability of 0 or less, {order} word(s) and perhaps a back-off "
            f"weight, not {line[:60]!r}"
        )
    ln10 = math.log(10)
    return parts[1 : order + 1], ln10 * max(chance, _NEVER), ln10 * max(backoff, _NEVER)


def _automaton(table: Table) -> NgramModel:
    def chance(gram: Gram) -> float:
        if gram in table or len(gram) == 1:
            return table.get(gram, (0.0, 0.0))[0]
        return table.get(gram[:-1], (0.0, 0.0))[1] + chance(gram[1:])

    # Pruning can leave an n-gram without its history, and no arc would then lead to it.
    for gram in list(table):
        while (gram := gram[:-1]) and gram not in table:
            table[gram] = chance(gram), 0.0
    weighed = (gram for gram, (_, backoff) in table.items() if backoff and gram[-1] != END)
    histories = sorted({(), *weighed, *(gram[:-1] for gram in table)})
    states = {history: state for state, history in enumerate(histories)}

    def state_of(gram: Gram) -> int:
        while gram not in states:
            gram = gram[1:]
        return states[gram]

    grams = sorted(gram for gram in table if gram[-1] not in (BEGIN, END))
    labels = {gram[0]: n for n, gram in enumerate(gram for gram in grams if len(gram) == 1)}
    sources = np.array([states[gram[:-1]] for gram in grams], np.int32)
    arcs = np.argsort(sources, kind="stable")
    return NgramModel(
        tuple(labels),
        state_of((BEGIN,)),
        np.searchsorted(sources[arcs], np.arange(len(states) + 1)).astype(np.int32),
        np.array([labels[gram[-1]] for gram in grams], np.int32)[arcs],
        np.array([table[gram][0] for gram in grams], np.float32)[arcs],
        np.array([state_of(gram) for gram in grams], np.int32)[arcs],
        np.array([state_of(history[1:]) for history in histories], np.int32),
        np.array([table.get(history, (0, 0))[1] for history in histories], np.float32),
        np.array([chance((*history, END)) for history in histories], np.float32),
    )
