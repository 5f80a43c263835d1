"""From a recording to windows of speech: which parts to hear, and which channels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ulimi.audio.activity import FRAME, find_speech, normalise
from ulimi.audio.decode import Audio, open_audio
from ulimi.audio.excerpt import Excerpt
from ulimi.errors import AudioError
from ulimi.units import SAMPLE_RATE, Floats, Seconds

LONGEST_WINDOW: Seconds = 15.0
_SHORTEST_WINDOW: Seconds = 3.0  # less speech than this joins its neighbour, if it has one

# A long recording is sampled: this many spots of this length, and more until speech is found.
_SPOTS = 16
_SPOT: Seconds = 8.0
_ENOUGH: Seconds = 30.0

_SAME_SOUND = 0.5  # channels that correlate above this carry one sound


@dataclass(frozen=True, eq=False)
class Speech:
    """Windows of level-normalised speech without long pauses, and how much the whole holds."""

    windows: list[Floats]
    seconds: Seconds


def listen(excerpt: Excerpt, *, whole: bool = False) -> Speech:
    """The speech in an excerpt. Unless `whole`, a long one is sampled and `seconds` estimated."""
    with open_audio(excerpt) as audio:
        start, end = span_to_hear(excerpt, audio)
        sampled = not whole and end - start > _SPOTS * _SPOT
        count = math.ceil((end - start) / (_SPOT if sampled else LONGEST_WINDOW))
        edges = np.linspace(start, end, count + 1)

        heard: dict[int, Speech] = {}
        seconds = 0.0
        for cells in _rounds(count, _SPOTS if sampled else count):
            for cell in cells:
                block = audio.read(edges[cell], edges[cell + 1])
                heard[cell] = _hear(block if excerpt.channel is None else block[[excerpt.channel]])
                seconds += heard[cell].seconds
            if seconds >= _ENOUGH:
                break

    windows = _join_short([window for cell in sorted(heard) for window in heard[cell].windows])
    return Speech(windows, seconds * count / len(heard))


def span_to_hear(excerpt: Excerpt, audio: Audio) -> tuple[Seconds, Seconds]:
    if excerpt.channel is not None and not 0 <= excerpt.channel < audio.channels:
        raise AudioError(f"no channel {excerpt.channel}: it has {audio.channels}, counted from 0")
    end = audio.duration if excerpt.end is None else min(excerpt.end, audio.duration)
    if not 0 <= excerpt.start < end:
        raise AudioError(f"nothing to hear from {excerpt.start:g} s: it ends at {end:g} s")
    return excerpt.start, end


def _rounds(count: int, first: int) -> Iterator[list[int]]:
    """Every cell once, in rounds that are each spread evenly and twice as dense as the last."""
    left = set(range(count))
    while left:
        cells = left & {int((spot + 0.5) * count / first) for spot in range(first)}
        left -= cells
        first *= 2
        yield sorted(cells)


def _hear(block: Floats) -> Speech:
    """The speech in a few seconds of [channels, samples]: a window for each distinct sound."""
    if not np.isfinite(block).all():
        raise AudioError("its samples are not all finite numbers")
    if block.shape[1] < FRAME:
        return Speech([], 0.0)
    windows = []
    anywhere = np.zeros(block.shape[1], bool)
    for sound in map(normalise, distinct_sounds(block)):
        keep = np.repeat(find_speech(sound), FRAME)[: len(sound)]
        anywhere |= keep
        if keep.any():
            windows.append(sound[keep])
    return Speech(windows, int(anywhere.sum()) / SAMPLE_RATE)


def distinct_sounds(block: Floats) -> Iterator[Floats]:
    """Mix the channels that carry the same sound, in phase, and keep the others apart.

    A plain average would cancel channels that are out of phase, bury speech under another
    channel's music, and lay the two sides of a call over each other.
    """
    if len(block) == 1:
        yield block[0]
        return
    covariance = np.cov(block)
    spread = np.sqrt(covariance.diagonal())
    left = spread > 0
    while left.any():
        lead = np.argmax(spread * left)
        same = left & (np.abs(covariance[lead]) >= _SAME_SOUND * spread[lead] * spread)
        yield (block[same] * np.sign(covariance[lead, same, None])).sum(axis=0)
        left &= ~same


def _join_short(pieces: list[Floats]) -> list[Floats]:
    windows: list[Floats] = []
    for piece in pieces:
        if windows and min(len(piece), len(windows[-1])) < _SHORTEST_WINDOW * SAMPLE_RATE:
            piece = np.concatenate([windows.pop(), piece])
        windows += np.array_split(piece, math.ceil(len(piece) / SAMPLE_RATE / LONGEST_WINDOW))
    return windows
