"""The answer for one recording."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Status = Literal["ok", "unknown", "no_speech", "error"]


class Candidate(NamedTuple):
    language: str
    probability: float


@dataclass(frozen=True)
class Result:
    """`ranking` holds every candidate, best first, whenever there is speech.

    `shares` is each language's share of the speech that was heard. `familiarity` is the share of
    the model's own held-out speech that fitted it worse: below the threshold, the status is
    `unknown`. `key` names the entry where `path` is an archive.
    """

    path: str
    status: Status
    ranking: tuple[Candidate, ...] = field(default=(), repr=False)
    speech_seconds: float = 0.0
    shares: Mapping[str, float] = field(default_factory=dict)
    familiarity: float | None = None
    channel: int | None = None
    key: str | None = None
    error: str | None = None

    @property
    def language(self) -> str | None:
        return self.ranking[0].language if self.status == "ok" else None

    @property
    def probability(self) -> float | None:
        return self.ranking[0].probability if self.status == "ok" else None

    def to_json(self) -> dict[str, Any]:
        """What `ulimi identify --format jsonl` prints."""
        where_they_apply = {
            "shares": dict(self.shares) or None,
            "familiarity": self.familiarity,
            "channel": self.channel,
            "key": self.key,
            "error": self.error,
        }
        return {
            "path": self.path,
            "status": self.status,
            "language": self.language,
            "probability": self.probability,
            "ranking": [candidate._asdict() for candidate in self.ranking[:10]],
            "speech_seconds": round(self.speech_seconds, 2),
        } | {name: value for name, value in where_they_apply.items() if value is not None}
