"""Scoring each clip with systems that never heard its speaker."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ulimi.corpus.folds import FOLDS, NEVER_HELD_OUT, assign_folds
from ulimi.corpus.utterance import Utterance
from ulimi.corpus.voices import group_voices
from ulimi.frontends.base import Clip
from ulimi.frontends.gather import Heard, Progress
from ulimi.frontends.voice import Voice
from ulimi.model import durations, frontends_of, score_all
from ulimi.systems.base import System
from ulimi.units import Bools, Floats, Ints

CALIBRATING = (None, "short")
"""Clips as they are and short crops of them show how scores depend on duration."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """`scores` is [systems, clips, languages], and `familiarity` [systems, clips]."""

    languages: tuple[str, ...]
    clips: list[Clip]
    scores: Floats
    familiarity: Floats

    @classmethod
    def join(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        return cls(
            parts[0].languages,
            [clip for part in parts for clip in part.clips],
            np.concatenate([part.scores for part in parts], axis=1),
            np.concatenate([part.familiarity for part in parts], axis=1),
        )

    @property
    def seconds(self) -> Floats:
        return durations(self.clips)

    @property
    def truth(self) -> Ints:
        column = {language: index for index, language in enumerate(self.languages)}
        return np.array([column[clip.language] for clip in self.clips])

    @property
    def whole(self) -> Bools:
        return np.array([clip.variant is None for clip in self.clips])


def score_held_out(systems: Sequence[System], clips: Sequence[Clip]) -> HeldOut:
    """The scores of fitted systems for those of these clips that calibration uses."""
    needed = set(frontends_of(systems))
    usable = [c for c in clips if c.variant in CALIBRATING and needed <= c.evidence.keys()]
    return HeldOut(systems[0].languages, usable, *score_all(systems, usable))


def fit_systems(systems: Sequence[System], clips: Sequence[Clip]) -> tuple[System, ...]:
    return tuple(
        system.fit([clip for clip in clips if clip.variant in (None, *system.variants)])
        for system in systems
    )


def cross_validate(
    systems: Sequence[System], clips: Sequence[Clip], folds: Ints, progress: Progress | None = None
) -> HeldOut:
    parts = []
    numbers = sorted(set(folds.tolist()) - {NEVER_HELD_OUT})
    for done, number in enumerate(numbers, 1):
        fitted = fit_systems(systems, list(compress(clips, folds != number)))
        parts.append(score_held_out(fitted, list(compress(clips, folds == number))))
        if progress:
            progress("Cross-validating", done, len(numbers))
        scored = Counter(clip.language for part in parts for clip in part.clips if not clip.variant)
        if min(scored[name] for name in parts[0].languages) >= max(
            system.enough_held_out for system in systems
        ):
            break
    return HeldOut.join(parts)


def fold_clips(heard: Sequence[Heard], count: int | None = None) -> tuple[list[Clip], Ints]:
    """Every clip, and its fold. An augmented copy goes where its original goes."""
    voices = _voices(heard)
    languages: list[str] = []
    speakers, files, utterances, parts = [], [], [], []
    windows: list[int] = []  # for each clip, the index of its original among all the originals
    for one in heard:
        originals = sum(clip.variant is None for clip in one.clips)
        windows += [len(languages) + index % originals for index in range(len(one.clips))]
        for index in range(originals):
            languages.append(one.utterance.language)
            speakers.append(voices[one.utterance])
            files.append(one.utterance.path)
            utterances.append(one.utterance)
            parts.append((one.utterance, index * (count or FOLDS) // originals))
    folds = assign_folds(languages, speakers, files, utterances, parts, count=count)
    return [clip for one in heard for clip in one.clips], folds[windows]


def _voices(heard: Sequence[Heard]) -> dict[Utterance, Hashable]:
    """Each utterance's speaker; failing that its file's group of voices; failing that itself."""
    voices: dict[Utterance, Hashable] = {}
    prints: defaultdict[str, defaultdict[Hashable, list[Floats]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for one in heard:
        u = one.utterance
        voices[u] = u.speaker or (u.language, u.path, u.channel, u.key)
        for clip in one.clips:
            if u.speaker is None and "print" in clip.evidence.get(Voice(), {}):
                prints[u.language][voices[u]].append(clip.evidence[Voice()]["print"])
    groups: dict[Hashable, Hashable] = {}
    spectra = [
        np.stack([np.mean(windows, axis=0, dtype=float).reshape(2, -1) for windows in f.values()])
        for f in prints.values()
    ]
    for (language, files), found in zip(prints.items(), group_voices(spectra), strict=True):
        groups |= {file: (language, group) for file, group in zip(files, found, strict=True)}
    return {utterance: groups.get(voice, voice) for utterance, voice in voices.items()}
