"""The timeline of one recording."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any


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

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "duration": round(self.duration, 3),
            "shares": self.shares,
            "stretches": [stretch.to_json() for stretch in self.stretches],
        } | ({} if self.channel is None else {"channel": self.channel})
