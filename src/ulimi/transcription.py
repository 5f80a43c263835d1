"""What was said, when, and in which language."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ulimi.audio.activity import FRAME, find_speech, normalise
from ulimi.audio.decode import Audio, open_audio
from ulimi.audio.excerpt import Excerpt
from ulimi.audio.speech import LONGEST_WINDOW, distinct_sounds, span_to_hear
from ulimi.errors import AudioError, UsageError
from ulimi.frontends.recording import Listening
from ulimi.hmm.decoding import Decoder, Hypothesis
from ulimi.identifier import Identifier
from ulimi.parallel import in_threads
from ulimi.systems.hmm import HmmSystem
from ulimi.units import SAMPLE_RATE, Floats, Ints, Seconds


class TimedToken(NamedTuple):
    token: str
    start: Seconds
    end: Seconds
    language: str


_Span = tuple[Seconds, Seconds]
_Decoded = tuple[list[TimedToken], Floats]


@dataclass(frozen=True)
class Transcription:
    """`language` is the one that is spoken longest, or None where nothing is said."""

    path: str
    tokens: tuple[TimedToken, ...] = ()
    channel: int | None = None
    error: str | None = None

    @classmethod
    def failure(cls, excerpt: Excerpt, error: str) -> Self:
        return cls(excerpt.name, error=error)

    @property
    def text(self) -> str:
        return " ".join(token.token for token in self.tokens)

    @property
    def language(self) -> str | None:
        seconds: Counter[str] = Counter()
        for token in self.tokens:
            seconds[token.language] += round(1000 * (token.end - token.start))
        return seconds.most_common(1)[0][0] if seconds else None

    def to_json(self) -> dict[str, Any]:
        """What `ulimi transcribe --format jsonl` prints."""
        optional = {"channel": self.channel, "error": self.error}
        return {
            "path": self.path,
            "status": "error" if self.error else "ok" if self.tokens else "no_speech",
            "language": self.language,
            "text": self.text,
            "tokens": [token._asdict() for token in self.tokens],
        } | {key: value for key, value in optional.items() if value is not None}


class Transcriber:
    """Decodes among an Identifier's candidates. With a `switch_cost`, they may alternate."""

    def __init__(self, identifier: Identifier, switch_cost: float | None = None) -> None:
        systems = [system for system in identifier.model.systems if isinstance(system, HmmSystem)]
        if not systems:
            raise UsageError("this model cannot transcribe: train one with the system hmm")
        if switch_cost is not None and not 0 <= switch_cost < math.inf:
            raise UsageError(f"the cost of a switch is 0 or more, not {switch_cost:g}")
        self._system, self._identifier, self._free = systems[0], identifier, switch_cost is not None
        decoder = self._system.recognizer.build(identifier.choice.columns, self._free)
        self._decoder = replace(decoder, weights=replace(decoder.weights, switch=switch_cost or 0))

    def transcribe(self, excerpt: Excerpt, threads: int = 1) -> Transcription:
        """Raises `InputError` on bad input."""
        with open_audio(excerpt) as audio:
            # Blocks side by side use the cores better than one block spread over them.
            apart = threads if audio.duration > 2 * LONGEST_WINDOW else 1

            def decode(
                decoder: Decoder, blocks: Iterable[tuple[_Span, Floats]]
            ) -> dict[_Span, list[_Decoded]]:
                def one(block: tuple[_Span, Floats]) -> tuple[_Span, list[_Decoded]]:
                    (start, _), windows = block[0], _windows(block[1])
                    return block[0], [
                        self._decode(decoder, *window, start, threads // apart)
                        for window in windows
                    ]

                return dict(in_threads(one, blocks, apart))

            found = decode(self._decoder, _blocks(excerpt, audio))
            evidence = [margins for sounds in found.values() for _, margins in sounds]
            if evidence and not self._free:
                # A long recording is decoded in blocks, which must agree on one language.
                best = int(np.sum(evidence, axis=0).argmax())
                again = (
                    (span, _read(excerpt, audio, *span))
                    for span, sounds in found.items()
                    if any(t and t[0].language != self._system.languages[best] for t, _ in sounds)
                )
                found |= decode(self._decoder.among([best]), again)
        said = tuple(token for sounds in found.values() for tokens, _ in sounds for token in tokens)
        return Transcription(excerpt.name, said, excerpt.channel)

    def _decode(
        self, decoder: Decoder, samples: Floats, places: Ints, start: Seconds, threads: int
    ) -> _Decoded:
        """A window's tokens, and each language's log likelihood less the best one's."""
        frontend, languages = self._system.frontend, self._system.languages
        frames = frontend.frames(
            samples, Listening(threads=threads, device=self._identifier.device)
        )
        found: Hypothesis | None = decoder.decode(frames)
        if not found:
            return [], np.zeros(len(languages))

        def time(sample: int) -> Seconds:
            return float(start + places[min(sample, len(places) - 1)] / SAMPLE_RATE)

        tokens = [
            TimedToken(
                token.text,
                round(time(token.start * frontend.hop), 3),
                round(time(token.end * frontend.hop - 1), 3),
                languages[token.language],
            )
            for token in found.spoken
        ]
        return tokens, found.margins * len(frames)


_Window = tuple[Floats, Ints]
"""Speech without its long pauses, and where each of its samples was in the block."""


def _blocks(excerpt: Excerpt, audio: Audio) -> Iterator[tuple[_Span, Floats]]:
    """Spans of at most a window's length, each cut where it is quietest so as to spare words."""
    start, last = span_to_hear(excerpt, audio)
    while start < last:
        block = _read(excerpt, audio, start, end := min(start + LONGEST_WINDOW, last))
        if end < last and (count := block.shape[1] // FRAME) > 30:
            levels = np.square(block[:, : count * FRAME]).reshape(-1, count, FRAME).sum(axis=(0, 2))
            # Not so late that only a moment is left.
            latest = min(count - 5, int((last - start - 3) * SAMPLE_RATE) // FRAME)
            quiet = np.convolve(levels, np.ones(5), "same")[count // 2 : latest]
            cut = (count // 2 + int(quiet.argmin())) * FRAME
            block, end = block[:, :cut], start + cut / SAMPLE_RATE
        yield (start, end), block
        start = end


def _read(excerpt: Excerpt, audio: Audio, start: Seconds, end: Seconds) -> Floats:
    block = audio.read(start, end)
    if not np.isfinite(block).all():
        raise AudioError("its samples are not all finite numbers")
    return block if excerpt.channel is None else block[[excerpt.channel]]


def _windows(block: Floats) -> list[_Window]:
    sounds = map(normalise, distinct_sounds(block)) if block.shape[1] >= FRAME else ()
    kept = ((s, np.flatnonzero(np.repeat(find_speech(s), FRAME)[: len(s)])) for s in sounds)
    return [(sound[places], places) for sound, places in kept if len(places)]
