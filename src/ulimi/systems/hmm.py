"""`hmm`: one pass of a multilingual recognizer gives the language and what was said."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.cache import EvidenceCache
from ulimi.frontends.frames import Cepstra, Frames, WhisperFrames
from ulimi.frontends.whisper.frontend import choose_encoder
from ulimi.hmm.fitting import Example, fit_recognizer
from ulimi.hmm.recognizer import Recognizer
from ulimi.hmm.settings import PRESETS, Settings
from ulimi.hmm.sources import Sources
from ulimi.parallel import in_threads
from ulimi.systems.base import System
from ulimi.systems.options import apply_options, as_options
from ulimi.units import Arrays, Floats

_FARTHEST = 10.0  # per frame: a language dropped in the first frames is not infinitely unlikely


class HmmSystem(System):
    name = "hmm"
    enough_held_out = 50

    recognizer: Recognizer
    jobs = 1

    def __init__(self, settings: Settings) -> None:
        self.settings, self.sources = settings, Sources(settings)
        self.frontend: Frames = Cepstra(settings.rate)
        if settings.features == "whisper":
            self.frontend = WhisperFrames(choose_encoder(settings.encoder))

    @classmethod
    def configure(cls, options: Mapping[str, str]) -> Self:
        return cls(apply_options(cls.name, PRESETS, options))

    @property
    def frontends(self) -> tuple[FrontEnd, ...]:
        return (self.frontend,)

    def with_jobs(self, jobs: int) -> Self:
        system = copy.copy(self)
        system.jobs = jobs
        return system

    def check(self, utterances: Sequence[Utterance]) -> None:
        self.sources.check(utterances)

    def fit(self, clips: Sequence[Clip]) -> Self:
        windows = defaultdict(list)
        for clip in clips:
            if clip.utterance:
                windows[clip.utterance].append(clip)
        examples = [
            Example(
                utterance.excerpt.name,
                utterance.language,
                utterance.speaker or (utterance.language, utterance.path.name),
                sum(clip.seconds for clip in own),
                transcript,
                partial(self._frames, own),
            )
            for utterance, transcript in self.sources.transcripts(windows).items()
            # A fold may have only a part of an utterance, or two copies of a repeated row.
            if len(own := self._whole(windows[utterance]))
        ]
        if lacking := {u.language for u in windows} - {example.language for example in examples}:
            raise CorpusError(
                f"too few transcribed utterances in {min(lacking)!r}: HMMs need them from several "
                "speakers or recordings"
            )
        fitted = copy.copy(self)
        fitted.recognizer = fit_recognizer(examples, self.sources, self.jobs, EvidenceCache())
        fitted.languages, fitted.sources = fitted.recognizer.languages, Sources(self.settings)
        return fitted

    def _whole(self, clips: list[Clip]) -> list[Clip]:
        count = int(clips[0].evidence[self.frontend]["windows"][0])
        return clips[:count] if len(clips) % count == 0 else []

    def _frames(self, clips: Sequence[Clip]) -> Floats:
        return np.concatenate([clip.evidence[self.frontend]["frames"] for clip in clips])

    def score(self, clips: Sequence[Clip]) -> Floats:
        """Each language's best path less the best of all, per frame."""
        decoder, nothing = self.recognizer.decoder, np.zeros(len(self.languages))
        found = in_threads(lambda clip: decoder.decode(self._frames([clip])), clips, self.jobs)
        margins = [hypothesis.margins if hypothesis else nothing for hypothesis in found]
        return np.array(margins).reshape(len(clips), len(nothing)).clip(min=-_FARTHEST)

    def save(self) -> tuple[dict[str, Any], Arrays]:
        return {"options": as_options(self.settings)}, self.recognizer.to_arrays()

    @classmethod
    def load(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        system = cls.configure(settings["options"])
        system.recognizer = Recognizer.from_arrays(arrays)
        system.languages = system.recognizer.languages
        return system
