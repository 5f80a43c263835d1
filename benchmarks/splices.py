"""Recordings whose language changes at known times, spliced from labelled clips."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle, islice

import numpy as np

from ulimi.audio.decode import open_audio
from ulimi.timeline.stretches import Stretch

RATE = 16_000
SHORTEST, LONGEST = 3 * RATE, 8 * RATE
JOINS = {
    "whole": "the clips as they are, with their own silences and levels",
    "pause": "trimmed and levelled, with 0.2 to 0.6 s of silence between turns",
    "brief": "trimmed to 0.1 s of their own silence, levelled, and end to end",
    "none": "trimmed to the speech, levelled, and end to end",
}


@dataclass(frozen=True, eq=False)
class Splice:
    samples: np.ndarray
    reference: list[Stretch]

    @property
    def languages(self):
        return sorted({stretch.language for stretch in self.reference})


@lru_cache(maxsize=2000)
def read(excerpt):
    with open_audio(excerpt) as audio:
        return audio.read(0, audio.duration)[0].astype(np.float16)


def extent(samples):
    """The first and last loud 0.1 s, and their level. It uses none of Ulimi's detection."""
    power = np.square(samples[: len(samples) // 320 * 320]).reshape(-1, 320).mean(axis=1)
    level = 10 * np.log10(power + 1e-12)
    floor, peak = np.quantile(level, [0.1, 0.95])
    loud = level > min(max(peak - 28, floor + 10), peak - 10)
    lasting = np.flatnonzero(np.convolve(loud, np.ones(5), "valid") == 5)
    first, last = (lasting[0], lasting[-1] + 5) if len(lasting) else (0, len(level))
    return first * 320, last * 320, 10 ** (peak / 20)


def turns(utterances, join, random):
    """Turns of 3 to 8 s and where their speech lies. Each clip is used once; short ones join."""
    turn, start = np.zeros(0, np.float32), 0
    for index in random.permutation(len(utterances)):
        clip = read(utterances[index].excerpt).astype(np.float32)
        first, last, level = extent(clip)
        if join != "whole":
            margin = RATE // 10 if join == "brief" else 0
            cut = max(0, first - margin)
            clip, first, last = clip[cut : last + margin] * 0.1 / level, first - cut, last - cut
        if not len(turn):
            start = first
        elif join == "pause":
            turn = np.pad(turn, (0, RATE // 5))
        end, turn = len(turn) + last, np.concatenate([turn, clip])
        if end - start >= SHORTEST:
            end = min(end, start + LONGEST)
            yield turn[: end if end == start + LONGEST else None], start, end
            turn = turn[:0]


def splice(groups, join, random, count=12):
    """Up to `count` turns that go round the groups, each a list of one language's utterances."""
    sources = [(group[0].language, turns(group, join, random)) for group in groups]
    parts, reference, now = [], [], 0
    for language, source in islice(cycle(sources), count):
        if (found := next(source, None)) is None:
            break
        turn, start, end = found
        gap = int(random.uniform(0.2, 0.6) * RATE) if join == "pause" else 0
        parts.append(np.pad(turn, (0, gap)))
        reference.append(Stretch((now + start) / RATE, (now + end) / RATE, language))
        now += len(parts[-1])
    return Splice(np.concatenate(parts), reference)


def by_language(utterances):
    groups = {}
    for utterance in utterances:
        groups.setdefault(utterance.language, []).append(utterance)
    return groups


def pairs(utterances, join, rounds=1, seed=0):
    """In each round the languages are paired at random, and each pair makes a recording."""
    random, groups = np.random.default_rng(seed), list(by_language(utterances).values())
    for number in range(rounds):
        order = np.random.default_rng([seed, number]).permutation(len(groups))
        for one, other in zip(order[::2], order[1::2], strict=False):
            yield splice([groups[one], groups[other]], join, random)
