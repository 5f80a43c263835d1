"""The Identifier: from a recording to an answer, with any model."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from ulimi.audio.decode import each_channel
from ulimi.audio.excerpt import Excerpt
from ulimi.audio.inputs import AudioInput, as_excerpt, expand_folders
from ulimi.corpus.paths import FOLDER_LATTICE_SUFFIXES, is_lattice
from ulimi.errors import InputError
from ulimi.folder import write_model
from ulimi.frontends.base import Clip
from ulimi.frontends.gather import Progress
from ulimi.frontends.recording import Listening, Recording
from ulimi.model import Model, durations
from ulimi.parallel import count_cores, ordered_map
from ulimi.result import Candidate, Result
from ulimi.runtime import check_device
from ulimi.scoring.choice import Choice, make_choice
from ulimi.scoring.fusion import log_softmax
from ulimi.scoring.pooling import assign, pool
from ulimi.units import Floats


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
    ) -> Result:
        """The language of a path, a binary file or an array. Raises `InputError` on bad input."""
        excerpt = replace(as_excerpt(audio, sample_rate, track), channel=channel)
        return self._identify(excerpt, count_cores(self.jobs))

    def identify_many(
        self,
        inputs: Iterable[AudioInput],
        *,
        sample_rate: int | None = None,
        channel: int | Literal["each"] | None = None,
        track: int = 0,
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """Results in order, computed in parallel. A bad input gives a result with its error."""
        if isinstance(inputs, str | os.PathLike):
            inputs = [inputs]
        # A folder with no recordings is left as it is, and may hold lattices.
        inputs = expand_folders(expand_folders(inputs), FOLDER_LATTICE_SUFFIXES)
        excerpts = [e for audio in inputs for e in _entries(as_excerpt(audio, sample_rate, track))]
        frontends = self.model.frontends
        cores = count_cores(self.jobs)
        # Whole recordings side by side use the cores better than one recording spread over them.
        work = partial(
            self._answer, channel=channel, threads=max(1, cores // max(1, len(excerpts)))
        )
        processes = any(frontend.holds_gil for frontend in frontends) and all(
            isinstance(excerpt.source, Path) for excerpt in excerpts
        )
        for done, results in enumerate(ordered_map(work, excerpts, cores, processes), 1):
            if progress:
                progress("Identifying", done, len(excerpts))
            yield from results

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

    def _answer(
        self, excerpt: Excerpt, channel: int | Literal["each"] | None, threads: int
    ) -> list[Result]:
        """One input's results: one for each channel that was asked for, or its error."""
        try:
            if channel != "each":
                return [self._identify(replace(excerpt, channel=channel), threads)]
            with each_channel(excerpt) as channels:
                return [self._identify(one, threads) for one in channels]
        except InputError as error:
            return [Result(excerpt.name, "error", key=excerpt.key, error=str(error))]


def _entries(excerpt: Excerpt) -> list[Excerpt]:
    """One excerpt for each entry of an archive. A fault in it is reported when it is heard."""
    if isinstance(excerpt.source, Path) and is_lattice(excerpt.source):
        from ulimi.frontends.lattice_files import open_lattices

        with suppress(InputError):
            if len(keys := open_lattices(excerpt.source)) > 1:
                return [replace(excerpt, key=key) for key in keys]
    return [excerpt]


def _choose(
    model: Model,
    languages: str | Iterable[str] | None = None,
    prior: Mapping[str, float] | None = None,
    threshold: float | None = None,
) -> Choice:
    if threshold is None:
        threshold = model.open_set.threshold if model.open_set else 0.0
    return make_choice(model.languages, languages, prior, threshold)
