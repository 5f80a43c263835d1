"""How far a timeline is from a reference.

Wherever the reference has R languages, the timeline H, and C of them agree,

    missed = max(0, R − H),    false alarm = max(0, H − R),    confused = min(R, H) − C,

and each is summed over time and divided by the reference's time. Their sum is the identification
error rate of Bredin's pyannote.metrics (2017). Labels are compared as they are, never permuted.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ulimi.timeline.stretches import Stretch
from ulimi.units import Seconds


@dataclass(frozen=True)
class Tally:
    """Seconds of each kind, and for each true switch the distance to the nearest one found."""

    speech: Seconds = 0.0
    missed: Seconds = 0.0
    false_alarm: Seconds = 0.0
    confused: Seconds = 0.0
    distances: list[Seconds] = field(default_factory=list)
    switches_found: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def to_json(self) -> dict[str, Any]:
        """Rates are fractions of the reference's speech. What cannot be measured is None."""

        def rate(seconds: Seconds) -> float | None:
            return seconds / self.speech if self.speech else None

        median = float(np.median(self.distances)) if self.distances else np.inf
        return {
            "error_rate": rate(self.confused + self.missed + self.false_alarm),
            "mislabelled_or_missed": rate(self.confused + self.missed),
            "mislabelled": rate(self.confused),
            "missed": rate(self.missed),
            "false_alarm": rate(self.false_alarm),
            "median_boundary_error": median if np.isfinite(median) else None,
            "switches": len(self.distances),
            "switches_found": self.switches_found,
            "speech_seconds": self.speech,
        }


def compare(reference: Sequence[Stretch], found: Sequence[Stretch], collar: Seconds = 0.0) -> Tally:
    """`collar` is the width, centred on each end of a true stretch, that is not scored."""
    true, claimed = Counter[str](), Counter[str]()
    unscored = Counter[str]()
    collars = [
        Stretch(time - collar / 2, time + collar / 2, "")
        for stretch in reference
        for time in (stretch.start, stretch.end)
    ]
    changes = [
        (time, change, stretch.language, counter)
        for counter, stretches in ((true, reference), (claimed, found), (unscored, collars))
        for stretch in stretches
        for time, change in ((stretch.start, 1), (stretch.end, -1))
    ]
    changes.sort(key=lambda change: change[0])
    seconds = np.zeros(4)
    for (time, change, language, counter), (until, *_) in pairwise(changes):
        counter[language] += change
        if not unscored.total():
            r, h, c = true.total(), claimed.total(), (true & claimed).total()
            seconds += (until - time) * np.array([r, max(0, r - h), max(0, h - r), min(r, h) - c])
    ours = np.array(switches(found))
    distances = [float(np.abs(ours - time).min(initial=np.inf)) for time in switches(reference)]
    speech, missed, false_alarm, confused = seconds.tolist()
    return Tally(speech, missed, false_alarm, confused, distances, len(ours))


def switches(stretches: Iterable[Stretch]) -> list[Seconds]:
    """When the language changes. In a pause, that is its middle."""
    ordered = sorted(stretches, key=lambda stretch: stretch.start)
    return [(a.end + b.start) / 2 for a, b in pairwise(ordered) if a.language != b.language]
