"""All that is known about one system on one test."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from ulimi.corpus.tables import column_name
from ulimi.evaluation.breakdown import Group, break_down, durations
from ulimi.evaluation.calibration import ReliabilityBin, reliability
from ulimi.evaluation.confusion import Confusion, confusion
from ulimi.evaluation.intervals import Interval, bootstrap, speaker_groups
from ulimi.evaluation.metrics import Metrics, Tally, measure
from ulimi.evaluation.trials import Trials

_LABELS_NAMED = 12


@dataclass(frozen=True, kw_only=True)
class Summary(Metrics):
    """The metrics, with their intervals and breakdowns. `resampled` is "speakers" or "clips"."""

    candidates: int
    languages: int
    intervals: dict[str, Interval]
    resampled: str
    confusion: Confusion
    reliability: list[ReliabilityBin]
    by: dict[str, list[Group]]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        """Plain values for `json.dumps`. An undefined figure is None, never NaN."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "intervals": {name: [i.low, i.high] for name, i in self.intervals.items()},
            "confusion": asdict(self.confusion),
            "most_confused": [asdict(pair) for pair in self.confusion.most_confused()],
            "reliability": [asdict(part) for part in self.reliability],
            "by": {
                column: {group.name: asdict(group.metrics) for group in groups}
                for column, groups in self.by.items()
            },
        }


def summarise(trials: Trials, by: Sequence[str] = (), seed: int = 0) -> Summary:
    """Measure the trials, and break them down by language, by duration and by each of `by`."""
    always = ["language", "duration"] if np.isfinite(durations(trials)).any() else ["language"]
    columns = dict.fromkeys([*map(column_name, by), *always])
    groups = {column: break_down(trials, column) for column in columns}
    tally = Tally(trials) if trials.in_set.any() else None
    return Summary(
        **asdict(measure(trials, tally)),
        candidates=len(trials.languages),
        languages=len(set(trials.labels)),
        intervals=bootstrap(trials, seed, tally),
        resampled="clips" if speaker_groups(trials) is None else "speakers",
        confusion=confusion(trials),
        reliability=reliability(trials),
        by=groups,
        notes=list(_notes(trials)),
    )


def _notes(trials: Trials) -> Iterator[str]:
    if outside := trials.out_of_set_labels():
        names = ", ".join(sorted(outside)[:_LABELS_NAMED])
        more = f" and {len(outside) - _LABELS_NAMED} more" if len(outside) > _LABELS_NAMED else ""
        yield (
            f"Out of set, so left out of accuracy and the closed-set costs: {outside.total():,} of "
            f"{len(trials):,} clips, in {names}{more}."
        )
    if unanswered := int((trials.top < 0).sum()):
        yield (
            f"No answer (no speech, an error or flat scores), which counts as wrong: "
            f"{unanswered:,} of {len(trials):,} clips."
        )
    if trials.scores.min() >= 0 and np.allclose(trials.scores.sum(axis=1), 1, atol=0.01):
        yield (
            "The scores look like probabilities, but are read as log likelihoods. "
            "Only accuracy is right until you take their logarithms."
        )
