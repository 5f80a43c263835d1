"""One recording on its way through the front ends."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ulimi.audio.augment import augment
from ulimi.audio.excerpt import Excerpt
from ulimi.audio.files import content_hash
from ulimi.audio.speech import Speech, listen
from ulimi.corpus.paths import is_lattice
from ulimi.corpus.utterance import Utterance
from ulimi.errors import InputError
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.cache import EvidenceCache
from ulimi.units import SAMPLE_RATE, Arrays, Floats, Seconds

if TYPE_CHECKING:
    from ulimi.lattice.graph import Lattice

LISTENING_VERSION = 1
"""Raised whenever decoding, speech activity or augmentation would give other windows."""


@dataclass(frozen=True)
class Listening:
    """How recordings are heard. `whole` hears all of a long one, where the default samples it."""

    whole: bool = False
    cache: EvidenceCache | None = None
    threads: int = 1
    device: str = "cpu"


class Recording:
    """Decodes an excerpt only if some evidence is not cached, and then only once."""

    def __init__(self, excerpt: Excerpt, listening: Listening) -> None:
        self.excerpt = excerpt
        self.listening = listening
        self.variant: str | None = None
        self._speech: Speech | None = None
        self._lattices: list[Lattice] | None = None
        self._evidence: dict[FrontEnd, list[Arrays]] = {}

    @property
    def speech(self) -> Speech:
        # Not `cached_property`: in Python 3.11 its one lock would let one thread decode at a time.
        if self._speech is None:
            self._speech = self._listen()
        return self._speech

    def _listen(self) -> Speech:
        if self.is_lattice:
            raise InputError(
                f"{self.excerpt.name}: this model needs audio. For lattices and transcripts, "
                "train one with the system word-svm, phone-svm or prlm"
            )
        return listen(self.excerpt, whole=self.listening.whole)

    @property
    def is_lattice(self) -> bool:
        """Whether a recognizer's output stands in for the audio. Each lattice is then a window."""
        return isinstance(self.excerpt.source, Path) and is_lattice(self.excerpt.source)

    @property
    def lattices(self) -> "list[Lattice]":
        from ulimi.frontends.lattice_files import read_excerpt

        if self._lattices is None:
            self._lattices = read_excerpt(self.excerpt)
        return self._lattices

    @property
    def windows(self) -> list[Floats]:
        return self.speech.windows

    @property
    def speech_seconds(self) -> Seconds:
        """The speech in the whole excerpt, heard or not."""
        return sum(float(window["stands_for"][0]) for window in self.evidence(Durations()))

    def evidence(self, frontend: FrontEnd) -> list[Arrays]:
        """What a front end hears in each window."""
        if frontend not in self._evidence:
            self._evidence[frontend] = self._recall_or_hear(frontend)
        return self._evidence[frontend]

    def clips(
        self, frontends: Collection[FrontEnd], utterance: Utterance | None = None
    ) -> list[Clip]:
        return [
            Clip(
                float(window["seconds"][0]),
                {frontend: self.evidence(frontend)[index] for frontend in frontends},
                utterance,
                self.variant,
            )
            for index, window in enumerate(self.evidence(Durations()))
        ]

    def _recall_or_hear(self, frontend: FrontEnd) -> list[Arrays]:
        cache, excerpt = self.listening.cache, self.excerpt
        # Counting a lattice file takes about as long as recalling its counts would.
        if cache is None or not isinstance(excerpt.source, Path) or self.is_lattice:
            return frontend.hear(self)
        try:
            content = content_hash(excerpt.source)
        except OSError as error:
            raise InputError(f"{excerpt.name}: {error.strerror}") from error
        part = (excerpt.start, excerpt.end, excerpt.channel, excerpt.track, excerpt.key)
        how = (LISTENING_VERSION, self.listening.whole, self.variant, frontend.key)
        key = repr((content, excerpt.source.suffix.lower(), part, how))
        evidence = cache.get(key)
        if evidence is None:
            evidence = frontend.hear(self)
            cache.put(key, evidence)
        return evidence


class AugmentedRecording(Recording):
    """An altered copy of each window of another recording."""

    def __init__(self, original: Recording, variant: str) -> None:
        super().__init__(original.excerpt, original.listening)
        self._original = original
        self.variant: str = variant

    def _listen(self) -> Speech:
        windows = [augment(window, self.variant) for window in self._original.windows]
        return Speech(windows, sum(map(len, windows)) / SAMPLE_RATE)


@dataclass(frozen=True)
class Durations(FrontEnd):
    """Each window's `seconds`, and the seconds of the recording's speech that it `stands_for`."""

    def hear(self, recording: Recording) -> list[Arrays]:
        if recording.is_lattice:
            from ulimi.frontends.lattice_files import speech_seconds

            spans = [np.array([speech_seconds(lattice)]) for lattice in recording.lattices]
            return [{"seconds": span, "stands_for": span} for span in spans]
        lengths = [len(window) / SAMPLE_RATE for window in recording.windows]
        return [
            {
                "seconds": np.array([seconds]),
                "stands_for": np.array([recording.speech.seconds * seconds / sum(lengths)]),
            }
            for seconds in lengths
        ]
