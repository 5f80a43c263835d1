"""Hearing a whole corpus, in parallel and through the cache."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ulimi import watchdog
from ulimi.corpus.utterance import Utterance
from ulimi.errors import InputError
from ulimi.frontends.base import Clip, FrontEnd
from ulimi.frontends.cache import EvidenceCache
from ulimi.frontends.recall import Recalled
from ulimi.frontends.recording import AugmentedRecording, Listening, Recording
from ulimi.parallel import count_cores, ordered_map
from ulimi.units import Arrays

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how many steps are finished, and how many there are."""


@dataclass(frozen=True)
class Heard:
    """An utterance's clips, with their augmented copies; none if it has no speech or an error."""

    utterance: Utterance
    clips: list[Clip]
    error: str | None = None


def gather(
    utterances: Sequence[Utterance],
    frontends: Collection[FrontEnd],
    variants: Mapping[str, Collection[FrontEnd]] | None = None,
    *,
    whole: bool = True,
    jobs: int | None = None,
    device: str = "cpu",
    progress: Progress | None = None,
) -> Iterator[Heard]:
    """Hear each utterance, in order. `variants` names the front ends that hear each copy."""
    for frontend in frontends:
        frontend.prepare()
    listening = Listening(whole=whole, cache=EvidenceCache(), device=device)
    work = partial(_hear, listening=listening, frontends=frontends, variants=variants or {})
    processes = any(frontend.holds_gil for frontend in frontends)
    outcomes = ordered_map(work, utterances, count_cores(jobs), processes, _lost)
    for done, heard in enumerate(outcomes, 1):
        if progress:
            progress("Listening", done, len(utterances))
        yield heard


def _hear(
    utterance: Utterance,
    listening: Listening,
    frontends: Collection[FrontEnd],
    variants: Mapping[str, Collection[FrontEnd]],
) -> Heard:
    watchdog.allow(utterance.path)
    recording = Recording(utterance.excerpt, listening)
    try:
        clips = recording.clips(frontends, utterance)
        if listening.whole and any(frontend.bulky for frontend in frontends):
            fetch = partial(_recall, utterance, listening)
            clips = [
                replace(c, evidence=Recalled(c.evidence, fetch, n)) for n, c in enumerate(clips)
            ]
        for variant, hearers in variants.items():
            clips += AugmentedRecording(recording, variant).clips(hearers, utterance)
    except InputError as error:
        return Heard(utterance, [], str(error))
    return Heard(utterance, clips)


def _recall(utterance: Utterance, listening: Listening, frontend: FrontEnd) -> list[Arrays]:
    return Recording(utterance.excerpt, listening).evidence(frontend)


def _lost(utterance: Utterance, cause: str) -> Heard:
    return Heard(utterance, [], f"{utterance.path}: {cause}")
