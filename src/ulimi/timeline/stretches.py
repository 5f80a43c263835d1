"""The timeline of one recording."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from ulimi.audio.excerpt import Excerpt

LONGEST_PAUSE = 2.5
"""Seconds. A longer pause lies between stretches, and a shorter one is part of them."""

SUFFIXES = (".rttm", ".textgrid")
"""The files that timelines are read from."""

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
"""Okabe and Ito's, which stay distinct with colour blindness."""


@dataclass(frozen=True)
class Stretch:
    """Speech in one language, from `start` to `end` seconds, with its short pauses."""

    start: float
    end: float
    language: str
    probability: float = 1.0

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def to_json(self) -> dict[str, Any]:
        return {
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "language": self.language,
            "probability": self.probability,
        }


@dataclass(frozen=True)
class Timeline:
    """`stretches` are in order and do not overlap. There are none if nobody speaks."""

    path: str
    duration: float
    stretches: tuple[Stretch, ...] = ()
    channel: int | None = None
    error: str | None = None

    @classmethod
    def failure(cls, excerpt: "Excerpt", error: str) -> Self:
        return cls(excerpt.name, 0.0, error=error)

    @property
    def shares(self) -> dict[str, float]:
        """Each language's share of the stretches' time, largest first."""
        seconds: dict[str, float] = defaultdict(float)
        for stretch in self.stretches:
            seconds[stretch.language] += stretch.seconds
        total = sum(seconds.values())
        return {
            label: seconds[label] / total for label in sorted(seconds, key=lambda a: -seconds[a])
        }

    @property
    def colours(self) -> dict[str, str]:
        return dict(zip(self.shares, cycle(COLOURS)))

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "duration": round(self.duration, 3),
            "shares": self.shares,
            "stretches": [stretch.to_json() for stretch in self.stretches],
        } | ({} if self.channel is None else {"channel": self.channel})
