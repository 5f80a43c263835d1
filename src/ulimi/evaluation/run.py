"""Running a model over a labelled corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulimi.corpus.labels import relabel
from ulimi.corpus.utterance import Utterance
from ulimi.evaluation.trials import Trials
from ulimi.frontends.gather import Progress, gather
from ulimi.identifier import Identifier
from ulimi.provenance import Provenance


@dataclass(frozen=True)
class Run:
    """`notes` warn of test speech that was trained on, and `errors` name unreadable files."""

    trials: Trials
    notes: list[str]
    errors: list[str]


def run(
    identifier: Identifier, utterances: Sequence[Utterance], progress: Progress | None = None
) -> Run:
    """Each utterance is heard and decided exactly as `identify` would, but through the cache."""
    model = identifier.model
    utterances = relabel(utterances, model.languages)
    scores, statuses, seconds, errors = [], [], [], []
    for heard in gather(
        utterances,
        model.frontends,
        whole=False,
        jobs=identifier.jobs,
        device=identifier.device,
        progress=progress,
    ):
        result, likelihoods = identifier.decide(heard.utterance.id, heard.clips)
        scores.append(likelihoods)
        statuses.append("error" if heard.error else result.status)
        seconds.append(result.speech_seconds or np.nan)
        errors += [heard.error] if heard.error else []
    trials = Trials(
        identifier.languages,
        np.array(scores),
        [u.language for u in utterances],
        [u.id or str(u.path) for u in utterances],
        np.array(seconds),
        [u.speaker for u in utterances],
        [u.columns for u in utterances],
        statuses,
    )
    return Run(trials, list(_overlap(model.provenance, utterances)), errors)


def _overlap(provenance: Provenance, utterances: Sequence[Utterance]) -> Iterator[str]:
    if clips := sum(map(provenance.has_clip, utterances)):
        yield (
            f"{clips} of {len(utterances)} test clips were in the model's training data, "
            "so these figures flatter it."
        )
    if speakers := {u.speaker for u in utterances if provenance.has_speaker(u)}:
        yield (
            f"{len(speakers)} test speakers have the same name as speakers in the model's "
            "training data. If they are the same people, these figures flatter it."
        )
