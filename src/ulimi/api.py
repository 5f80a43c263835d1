"""The functions that `import ulimi` offers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from ulimi.audio.inputs import AudioInput, as_excerpt
from ulimi.cluster import on_cluster as on_cluster
from ulimi.errors import UsageError
from ulimi.frontends.gather import Progress
from ulimi.identifier import Identifier
from ulimi.loading import load_model
from ulimi.parallel import count_cores
from ulimi.result import Result
from ulimi.timeline import segmenter
from ulimi.timeline.stretches import LONGEST_PAUSE, Timeline

if TYPE_CHECKING:
    from ulimi.corpus.selection import Corpora
    from ulimi.evaluation.summary import Summary
    from ulimi.training.train import Trained
    from ulimi.transcription import Transcription

ModelName = str | os.PathLike[str]


def load(model: ModelName = "base", *, jobs: int | None = None, device: str = "cpu") -> Identifier:
    """A built-in model (`tiny`, `base`, `small`, `turbo`) or the model in a folder."""
    return Identifier.of(load_model(model), jobs, device)


def identify(
    audio: AudioInput,
    sample_rate: int | None = None,
    *,
    model: ModelName = "base",
    languages: str | Iterable[str] | None = None,
    prior: Mapping[str, float] | None = None,
    threshold: float | None = None,
    channel: int | None = None,
    track: int = 0,
) -> Result:
    """The language of a path, a binary file, or an array with its sample rate."""
    identifier = load(model).choosing(languages, prior, threshold)
    return identifier.identify(audio, sample_rate=sample_rate, channel=channel, track=track)


def segment(
    audio: AudioInput,
    sample_rate: int | None = None,
    *,
    model: Identifier | ModelName = "base",
    languages: str | Iterable[str] | None = None,
    prior: Mapping[str, float] | None = None,
    channel: int | None = None,
    track: int = 0,
    longest_pause: float = LONGEST_PAUSE,
) -> Timeline:
    """Which language is spoken when. An Identifier keeps its candidates unless others are given."""
    identifier = model if isinstance(model, Identifier) else load(model)
    if languages is not None or prior:
        identifier = identifier.choosing(
            identifier.languages if languages is None else languages, prior
        )
    excerpt = replace(as_excerpt(audio, sample_rate, track), channel=channel)
    return segmenter.segment(identifier, excerpt, longest_pause=longest_pause)


def transcribe(
    audio: AudioInput,
    sample_rate: int | None = None,
    *,
    model: Identifier | ModelName,
    languages: str | Iterable[str] | None = None,
    switch_cost: float | None = None,
    channel: int | None = None,
    track: int = 0,
) -> "Transcription":
    """What is said and in which language, by a model with the system `hmm`."""
    from ulimi.transcription import Transcriber

    identifier = model if isinstance(model, Identifier) else load(model)
    if languages is not None:
        identifier = identifier.choosing(languages)
    excerpt = replace(as_excerpt(audio, sample_rate, track), channel=channel)
    return Transcriber(identifier, switch_cost).transcribe(excerpt, count_cores(identifier.jobs))


def train(
    corpus: "Corpora",
    *,
    systems: str | Sequence[str] = "embedding",
    languages: str | Iterable[str] | None = None,
    options: Mapping[str, str] | None = None,
    fusion: Literal["trained", "equal"] = "trained",
    jobs: int | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> "Trained":
    """Fit, fuse and calibrate systems on a corpus, on several, or on utterances."""
    from ulimi.training.train import Trainer, configure

    if fusion not in ("trained", "equal"):
        raise UsageError(f"fusion is 'trained' or 'equal', not {fusion!r}")
    chosen = configure([systems] if isinstance(systems, str) else systems, options or {})
    return Trainer(jobs, device, progress).train(corpus, chosen, languages, fusion == "equal")


def extend(
    corpus: "Corpora",
    *,
    model: ModelName = "base",
    languages: str | Iterable[str] | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> "Trained":
    """A built-in model, or one extended before, with the corpus's languages added."""
    from ulimi.training.train import Trainer

    return Trainer(jobs, device, progress).extend(corpus, load_model(model), languages)


def calibrate(
    corpus: "Corpora",
    *,
    model: ModelName = "base",
    jobs: int | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> "Trained":
    """A model whose probabilities are refitted on labelled audio that it has not heard."""
    from ulimi.training.train import Trainer

    return Trainer(jobs, device, progress).recalibrate(corpus, load_model(model))


def evaluate(
    corpus: "Corpora",
    model: Identifier | ModelName = "base",
    *,
    only: str | Iterable[str] | None = None,
    by: Sequence[str] = (),
) -> "Summary":
    """A model's accuracy, costs and calibration on a corpus."""
    from ulimi.corpus.selection import select
    from ulimi.evaluation.run import run
    from ulimi.evaluation.summary import summarise

    found = run(
        model if isinstance(model, Identifier) else load(model), select(corpus, "test", only)
    )
    summary = summarise(found.trials, by)
    summary.notes[:0] = found.notes + found.errors
    return summary
