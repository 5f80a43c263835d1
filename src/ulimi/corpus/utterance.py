"""One row of a corpus."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ulimi.audio.excerpt import Excerpt
from ulimi.units import Seconds


@dataclass(frozen=True)
class Utterance:
    """A recording, or a part of one, and its language.

    `id` names the row in score files, and `key` names its entry where `path` is an archive.
    `columns` holds the corpus's other fields as text, under lower-case names.
    """

    path: Path
    language: str
    speaker: str | None = None
    text: str | None = None
    start: Seconds = 0.0
    end: Seconds | None = None
    channel: int | None = None
    id: str = ""
    key: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def excerpt(self) -> Excerpt:
        return Excerpt(self.path, self.start, self.end, self.channel, key=self.key)
