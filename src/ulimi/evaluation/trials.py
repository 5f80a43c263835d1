"""A system's scores for a set of test clips, with the truth."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from ulimi.errors import UsageError
from ulimi.units import Bools, Floats, Ints

STATUSES = ("ok", "unknown", "no_speech", "error")
_LOG_OF_ZERO = -745.0
"""Stands in for minus infinity, below a row's lowest score: `exp` of it underflows."""
_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Trials:
    """Every clip tried against every candidate language.

    `scores` is [clips, languages], in natural-log likelihoods under a flat prior; adding a constant
    to a row changes nothing. A label that is not a candidate is out of set. `seconds` is NaN where
    unknown. Rows whose status is `no_speech` or `error` are given flat scores.
    """

    languages: Sequence[str]
    scores: Floats
    labels: Sequence[str]
    ids: Sequence[str]
    seconds: Floats | None = None
    speakers: Sequence[str | None] | None = None
    columns: Sequence[Mapping[str, str]] | None = None
    statuses: Sequence[str] | None = None

    def __post_init__(self) -> None:
        scores = np.array(self.scores, dtype=np.float64)
        if len(self.labels) == 0:
            raise UsageError("there are no clips to evaluate")
        if len(self.languages) < 2 or len(set(self.languages)) < len(self.languages):
            raise UsageError("evaluation needs two or more distinct candidate languages")
        if scores.shape != (len(self), len(self.languages)):
            raise UsageError(f"scores are {scores.shape}, not {(len(self), len(self.languages))}")
        for name in ("ids", "seconds", "speakers", "columns", "statuses"):
            if (values := getattr(self, name)) is not None and len(values) != len(self):
                raise UsageError(f"{len(values)} {name} for {len(self)} clips")
        if self.statuses is not None and (wrong := set(self.statuses) - set(STATUSES)):
            raise UsageError(f"{wrong.pop()!r} is not one of the statuses {STATUSES}")
        scores[self.has_status("no_speech", "error")] = 0.0
        if not (scores < np.inf).all():
            raise UsageError("scores must not be NaN or infinitely large")
        if (impossible := np.isneginf(scores)).any():
            lowest = scores.min(axis=1, keepdims=True, where=~impossible, initial=0.0)
            scores = np.where(impossible, lowest + _LOG_OF_ZERO, scores)
        object.__setattr__(self, "scores", scores)
        if self.seconds is not None:
            object.__setattr__(self, "seconds", np.array(self.seconds, dtype=np.float64))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def truth(self) -> Ints:
        """The index of each clip's language, or -1 where it is out of set."""
        index = {language: i for i, language in enumerate(self.languages)}
        return np.array([index.get(label, -1) for label in self.labels])

    @cached_property
    def top(self) -> Ints:
        """The index of each clip's best language, or -1 where flat scores give no answer."""
        return np.where(np.ptp(self.scores, axis=1) > 0, self.scores.argmax(axis=1), -1)

    @cached_property
    def in_set(self) -> Bools:
        return self.truth >= 0

    @cached_property
    def right(self) -> Bools:
        """Whether the best language is the true one."""
        return self.in_set & np.equal(self.top, self.truth)

    def has_status(self, *statuses: str) -> Bools:
        given = ["ok"] * len(self) if self.statuses is None else self.statuses
        return np.array([status in statuses for status in given])

    def take(self, rows: Sequence[int] | Ints) -> "Trials":
        """These clips, in this order."""

        def pick(values: Sequence[_Item]) -> list[_Item]:
            return [values[row] for row in rows]

        index = np.asarray(rows, dtype=int)
        return Trials(
            self.languages,
            self.scores[index],
            pick(self.labels),
            pick(self.ids),
            None if self.seconds is None else self.seconds[index],
            None if self.speakers is None else pick(self.speakers),
            None if self.columns is None else pick(self.columns),
            None if self.statuses is None else pick(self.statuses),
        )

    def only(self, labels: Collection[str]) -> "Trials":
        """The clips in these languages. The candidates stay as they are."""
        _require(labels, self.labels, "no clips in")
        return self.take([row for row, label in enumerate(self.labels) if label in labels])

    def among(self, languages: Sequence[str]) -> "Trials":
        """The same clips with fewer candidates."""
        _require(languages, self.languages, "no scores for")
        chosen = list(dict.fromkeys(languages))
        index = [list(self.languages).index(language) for language in chosen]
        return replace(self, languages=chosen, scores=self.scores[:, index])

    def out_of_set_labels(self) -> Counter[str]:
        """How many clips there are in each language that is not a candidate."""
        return Counter(self.labels[row] for row in np.flatnonzero(~self.in_set).tolist())


def _require(wanted: Collection[str], present: Collection[str], problem: str) -> None:
    if missing := sorted(set(wanted) - set(present)):
        choices = ", ".join(sorted(set(present)))
        raise UsageError(f"{problem} {', '.join(missing)}. The languages are: {choices}")
