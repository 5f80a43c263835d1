"""From a recording to its timeline: cut it into pieces, score each once, and smooth."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ulimi.audio.decode import Audio, open_audio
from ulimi.audio.excerpt import Excerpt
from ulimi.corpus.paths import is_lattice
from ulimi.errors import InputError, UsageError
from ulimi.identifier import Identifier
from ulimi.parallel import count_cores, in_threads
from ulimi.scoring.fusion import log_softmax
from ulimi.scoring.pooling import pool
from ulimi.scoring.switching import Chain, find_languages, label
from ulimi.timeline.hearing import Scores, handicap, score
from ulimi.timeline.pieces import Piece, find_pieces
from ulimi.timeline.stretches import LONGEST_PAUSE, Stretch, Timeline
from ulimi.units import Floats, Seconds

_TRUSTED: Seconds = 2.5  # a shorter piece counts for less
# The log odds of a new turn, for a break of each strength.
_STRENGTHS, _LOG_ODDS = (0.0, 2.3), (-2.0, 2.9)
_SUREST = 0.999


def segment(
    identifier: Identifier,
    excerpt: Excerpt,
    threads: int | None = None,
    longest_pause: Seconds = LONGEST_PAUSE,
) -> Timeline:
    with segmented(identifier, excerpt, threads, longest_pause) as (timeline, _):
        return timeline


@contextmanager
def segmented(
    identifier: Identifier,
    excerpt: Excerpt,
    threads: int | None = None,
    longest_pause: Seconds = LONGEST_PAUSE,
) -> Iterator[tuple[Timeline, Audio]]:
    """The timeline, with the audio still open, since a pipe cannot be opened again."""
    if not longest_pause >= 0:
        raise UsageError(f"the longest pause is a number of seconds, not {longest_pause:g}")
    if isinstance(excerpt.source, Path) and is_lattice(excerpt.source):
        raise InputError(f"{excerpt.name}: a timeline needs audio, not lattices or transcripts")
    identifier.model.prepare()
    if any(frontend.holds_gil for frontend in identifier.model.frontends):
        threads = 1

    def hear(found: tuple[Piece, Floats]) -> tuple[Piece, Scores]:
        return found[0], score(identifier, found[1])

    with open_audio(excerpt) as audio:
        cores = count_cores(threads or identifier.jobs)
        # One buffer: small arrays that outlived each block would fragment the heap.
        pieces, scores, leads = [], bytearray(), []
        with closing(in_threads(hear, find_pieces(audio, excerpt), cores)) as heard:
            for piece, (candidates, lead) in heard:
                pieces.append(piece)
                scores += candidates.tobytes()
                leads.append(lead)
        stretches = []
        if pieces:
            table = np.frombuffer(scores, np.float32).reshape(len(pieces), -1)
            stretches = join(_name(identifier, pieces, table, leads), longest_pause)
        yield Timeline(excerpt.name, audio.duration, tuple(stretches), excerpt.channel), audio


def _name(
    identifier: Identifier, pieces: list[Piece], scores: Floats, leads: list[float]
) -> list[Stretch]:
    """A stretch for each piece."""
    seconds = np.array([piece.end - piece.start for piece in pieces])
    log_odds = np.interp([piece.opening for piece in pieces], _STRENGTHS, _LOG_ODDS)
    chain = Chain(scores, np.minimum(1, seconds / _TRUSTED), 1 / (1 + np.exp(-log_odds)))
    log_prior = log_softmax(identifier.choice.log_prior)
    lead = float(np.average(leads, weights=seconds))
    chosen, weights = find_languages(chain, log_prior, handicap(lead))
    chances = label(chain, chosen, weights)
    best = chances.argmax(axis=1)
    for index in np.unique(best):
        # The pieces may belong together, and yet be in a language that was not chosen.
        own = best == index
        rivals = pool(scores[own], seconds[own]) + log_prior
        rivals[np.delete(chosen, index)] = -np.inf
        chances[own] *= np.exp(log_softmax(rivals)[chosen[index]])
    languages = identifier.languages
    return [
        Stretch(piece.start, piece.end, languages[chosen[index]], min(_SUREST, float(row[index])))
        for piece, index, row in zip(pieces, best, chances, strict=True)
    ]


def join(stretches: Sequence[Stretch], longest_pause: Seconds) -> list[Stretch]:
    """Close the short pauses: within a language by merging, and between two at the middle."""
    joined = list(stretches[:1])
    for stretch in stretches[1:]:
        last = joined[-1]
        if stretch.start - last.end > longest_pause + 1e-6:
            joined.append(stretch)
        elif stretch.language == last.language:
            share = stretch.seconds / (stretch.seconds + last.seconds)
            probability = last.probability + share * (stretch.probability - last.probability)
            joined[-1] = replace(last, end=stretch.end, probability=probability)
        else:
            middle = (last.end + stretch.start) / 2
            joined[-1:] = replace(last, end=middle), replace(stretch, start=middle)
    return [replace(one, start=round(one.start, 3), end=round(one.end, 3)) for one in joined]
