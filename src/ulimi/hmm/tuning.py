"""Setting speakers aside, and tuning the decoder's weights on them."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ulimi.hmm.accuracy import error_rate
from ulimi.hmm.decoding import Decoder, Weights
from ulimi.parallel import in_threads
from ulimi.units import Bools, Floats

_MOST_ASIDE = 100  # utterances of one language: more would tell little more
_MOST_TRIES = 12


def set_aside(languages: Sequence[int], speakers: Sequence[Hashable], share: float) -> Bools:
    """About `share` of each language's utterances, as whole speakers.

    Where every speaker has too much of a language to be spared, it gives single utterances.
    """
    aside, sizes, taken = np.zeros(len(languages), bool), Counter(languages), Counter[int]()
    rows = defaultdict(list)
    for row, speaker in enumerate(speakers):
        rows[speaker].append(row)
    for speaker in sorted(rows, key=lambda name: zlib.crc32(ascii(name).encode())):
        own = Counter(languages[row] for row in rows[speaker])
        wanted = any(taken[n] < min(share * sizes[n], _MOST_ASIDE) for n in own)
        if wanted and all(taken[n] + own[n] <= min(2 * share, 0.5) * sizes[n] for n in own):
            aside[rows[speaker]] = True
            taken += own
    for language in sizes.keys() - taken.keys():
        spoken = np.flatnonzero(np.equal(languages, language))
        count = min(int(share * len(spoken)), _MOST_ASIDE)
        aside[spoken[np.linspace(0, len(spoken), count, endpoint=False, dtype=int)]] = True
    return aside


def tune(
    decoder: Decoder,
    utterances: Sequence[tuple[int, Floats, Sequence[str]]],
    scale: bool,
    penalty: bool,
    jobs: int = 1,
) -> Weights:
    """The weights with the fewest errors, found by walking downhill from the decoder's own.

    Each utterance is a language, frames and reference tokens, and is decoded in its own language.
    """
    start = decoder.weights

    def weights(point: tuple[int, int]) -> Weights:
        scaled = start.scale * 1.4 ** point[0]
        # A larger scale makes each token dearer, so the penalty is measured against it.
        return replace(start, scale=scaled, penalty=start.penalty + 0.6 * scaled * point[1])

    @cache
    def errors(point: tuple[int, int]) -> float:
        trying = replace(decoder, weights=weights(point))
        loops = {language: trying.among([language]) for language in {u[0] for u in utterances}}
        return error_rate(in_threads(partial(_decode, loops), utterances, jobs))

    best, moved = (0, 0), True
    while moved:
        moved = False
        for step in [(1, 0), (-1, 0)] * scale + [(0, 1), (0, -1)] * penalty:
            while errors.cache_info().currsize < _MOST_TRIES:
                if errors(point := (best[0] + step[0], best[1] + step[1])) >= errors(best):
                    break
                best, moved = point, True
    return weights(best)


def _decode(
    loops: dict[int, Decoder], utterance: tuple[int, Floats, Sequence[str]]
) -> tuple[Sequence[str], list[str]]:
    language, frames, reference = utterance
    found = loops[language].decode(frames)
    return reference, [token.text for token in found.spoken] if found else []
