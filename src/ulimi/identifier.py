"""The Identifier: from a recording to an answer, with any model."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ulimi.audio.excerpt import Excerpt
from ulimi.audio.inputs import AudioInput, as_excerpt
from ulimi.batch import Answer, Batch, Channel, check_channel, entry_keys
from ulimi.errors import InputError
from ulimi.folder import write_model
from ulimi.frontends.base import Clip
from ulimi.frontends.gather import Progress
from ulimi.frontends.recording import Listening, Recording
from ulimi.model import Model, durations
from ulimi.parallel import count_cores
from ulimi.result import Candidate, Result
from ulimi.runtime import check_device
from ulimi.scoring.choice import Choice, make_choice
from ulimi.scoring.fusion import log_softmax
from ulimi.scoring.pooling import assign, pool
from ulimi.units import Floats
from ulimi.watchdog import TIMEOUT


@dataclass(frozen=True, eq=False)
class Identifier:
    """A model, and what to choose among. It may be used from several threads at once."""

    model: Model
    choice: Choice
    jobs: int | None = None
    device: str = "cpu"

    @classmethod
    def of(cls, model: Model, jobs: int | None = None, device: str = "cpu") -> "Identifier":
        check_device(device)
        return cls(model, _choose(model), count_cores(jobs), device)

    @property
    def languages(self) -> tuple[str, ...]:
        """The candidates."""
        return tuple(self.model.languages[column] for column in self.choice.columns)

    def choosing(
        self,
        languages: str | Iterable[str] | None = None,
        prior: Mapping[str, float] | None = None,
        threshold: float | None = None,
    ) -> "Identifier":
        """The same model with other candidates, priors or `unknown` threshold (0 for never)."""
        return replace(self, choice=_choose(self.model, languages, prior, threshold))

    def identify(
        self,
        audio: AudioInput,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        track: int = 0,
        key: str | None = None,
    ) -> Result:
        """The language of a path, a binary file or an array. Raises `InputError` on bad input.

        `key` names one entry of an archive of lattices.
        """
        excerpt = replace(as_excerpt(audio, sample_rate, track), channel=channel, key=key)
        keys = entry_keys(excerpt.source) if isinstance(excerpt.source, Path) else []
        if key is None and len(keys) > 1:
            raise InputError(
                f"{excerpt.name}: holds {len(keys)} entries; name one, such as key={keys[0]!r}, "
                "or use identify_many"
            )
        check_channel(excerpt, channel)
        return self._identify(excerpt, count_cores(self.jobs))

    def identify_many(
        self,
        inputs: Iterable[AudioInput],
        *,
        sample_rate: int | None = None,
        channel: Channel = None,
        track: int = 0,
        timeout: float = TIMEOUT,
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """Results in order, computed in parallel. A bad input gives a result with its error.

        So does a file that crashes the decoder, or holds it for `timeout` seconds.
        """
        report = partial(progress, "Identifying") if progress else None
        return self.batch(channel, timeout).over(inputs, sample_rate, track, report)

    def batch(self, channel: Channel = None, timeout: float = TIMEOUT) -> Batch[Result]:
        return self.batch_of(self._identify, _failure, channel, timeout)

    def batch_of(
        self,
        answer: Callable[[Excerpt, int], Answer],
        fail: Callable[[Excerpt, str], Answer],
        channel: Channel = None,
        timeout: float = TIMEOUT,
    ) -> Batch[Answer]:
        """Any work on many recordings that needs this model's front ends."""
        frontends, cores = self.model.frontends, count_cores(self.jobs)
        return Batch(answer, fail, frontends, cores, self.device, channel, timeout)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model. Candidates, priors and a changed threshold are not part of it."""
        write_model(self.model, Path(folder), overwrite)

    def decide(self, name: str, clips: Sequence[Clip]) -> tuple[Result, Floats]:
        """The answer for a recording's windows, and the candidates' log likelihoods."""
        model, choice = self.model, self.choice
        if not clips:
            return Result(name, "no_speech"), np.zeros(len(choice.columns))
        seconds = durations(clips)
        windows, familiarity = model.judge(clips)
        windows = windows[:, choice.columns]
        likelihoods = pool(windows, seconds)
        chances = np.exp(log_softmax(likelihoods + choice.log_prior))
        order = np.argsort(-chances, kind="stable")
        languages = self.languages
        ranking = tuple(Candidate(languages[index], float(chances[index])) for index in order)

        spoken = assign(windows + choice.log_prior, int(order[0]))
        shares = np.bincount(spoken, seconds / seconds.sum())
        unknown = familiarity is not None and familiarity < choice.threshold
        by_share = [index for index in np.argsort(-shares) if shares[index] and not unknown]
        result = Result(
            name,
            "unknown" if unknown else "ok",
            ranking,
            float(seconds.sum()),
            {languages[index]: round(float(shares[index]), 3) for index in by_share},
            familiarity,
        )
        return result, likelihoods

    def _identify(self, excerpt: Excerpt, threads: int) -> Result:
        recording = Recording(excerpt, Listening(threads=threads, device=self.device))
        result, _ = self.decide(excerpt.name, recording.clips(self.model.frontends))
        seconds = recording.speech_seconds
        return replace(result, speech_seconds=seconds, channel=excerpt.channel, key=excerpt.key)


def _failure(excerpt: Excerpt, error: str) -> Result:
    return Result(excerpt.name, "error", key=excerpt.key, error=error)


def _choose(
    model: Model,
    languages: str | Iterable[str] | None = None,
    prior: Mapping[str, float] | None = None,
    threshold: float | None = None,
) -> Choice:
    if threshold is None:
        threshold = model.open_set.threshold if model.open_set else 0.0
    return make_choice(model.languages, languages, prior, threshold)
