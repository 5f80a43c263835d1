"""Cutting a recording's speech into pieces, each of which is taken to be in one language."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ulimi.audio.activity import FRAME, normalise
from ulimi.audio.decode import Audio
from ulimi.audio.excerpt import Excerpt
from ulimi.audio.speech import distinct_sounds, span_to_hear
from ulimi.errors import AudioError
from ulimi.timeline.survey import CONTEXT, breaks, runs, speech_in
from ulimi.units import SAMPLE_RATE, Floats, Seconds

TICK: Seconds = FRAME / SAMPLE_RATE

# In frames. Longer pieces are named better, and shorter ones straddle fewer switches.
_LONGEST, _SHORTEST = 125, 25
_BLOCK = 625
_CLEAR = 1.5  # a break that is cut wherever it is found
_AFTER_SILENCE = 2.2


@dataclass(frozen=True)
class Piece:
    """`opening` is the strength of the break before it."""

    start: Seconds
    end: Seconds
    opening: float


def find_pieces(audio: Audio, excerpt: Excerpt) -> Iterator[tuple[Piece, Floats]]:
    """Each piece with its samples, in order. Only 23 s of audio are held at a time."""
    begin, finish = span_to_hear(excerpt, audio)
    done, opening = 0, _AFTER_SILENCE
    while (left := round((finish - begin) / TICK) - done) > 0:
        before = min(done, CONTEXT)
        origin = begin + (done - before) * TICK
        block = audio.read(origin, min(finish, origin + (before + _BLOCK + CONTEXT) * TICK))
        sound = one_sound(block if excerpt.channel is None else block[[excerpt.channel]])
        if len(sound) <= before * FRAME:
            return
        speech = speech_in(sound)
        strengths = breaks(sound, speech)
        last = left <= _BLOCK + CONTEXT
        limit = len(speech) if last else before + _BLOCK
        # A piece that the block's end cuts short is left for the next block.
        resume, opened = limit, {before: opening}
        for run_start, run_end in (runs(speech[before:limit]) + before).tolist():
            for start, end in _cut(strengths, run_start, run_end):
                opening = float(strengths[start]) if start > run_start else _AFTER_SILENCE
                opening = opened.get(start, opening)
                if end == limit and not last:
                    resume = start
                    break
                piece = Piece(origin + start * TICK, min(finish, origin + end * TICK), opening)
                yield piece, sound[start * FRAME : end * FRAME].copy()
        if last:
            return
        opening = opening if resume < limit else _AFTER_SILENCE
        done += resume - before


def one_sound(block: Floats) -> Floats:
    """[channels, samples] as one channel.

    Of channels that differ, whichever began to speak first is heard until it stops. Two languages
    laid over each other would sound like a third.
    """
    if not np.isfinite(block).all():
        raise AudioError("its samples are not all finite numbers")
    if block.shape[1] < FRAME:
        return np.zeros(0, np.float32)
    sounds = list(distinct_sounds(block))
    if len(sounds) == 1:
        return sounds[0]
    speaking = np.array([speech_in(sound) for sound in sounds]).T
    heard, holder = np.zeros_like(speaking), 0
    for frame, active in enumerate(speaking):
        holder = holder if active[holder] else int(active.argmax())
        heard[frame, holder] = active[holder]
    kept = np.repeat(heard.T, FRAME, axis=1)[:, : block.shape[1]]
    return np.asarray((kept * [normalise(sound) for sound in sounds]).sum(axis=0))


def _cut(strengths: Floats, start: int, end: int) -> list[tuple[int, int]]:
    """Split at the strongest break, again and again, until the parts are short and hold none."""
    if end - start >= 2 * _SHORTEST:
        at = start + _SHORTEST + int(strengths[start + _SHORTEST : end - _SHORTEST + 1].argmax())
        if end - start > _LONGEST or strengths[at] > _CLEAR:
            return _cut(strengths, start, at) + _cut(strengths, at, end)
    return [(start, end)]
