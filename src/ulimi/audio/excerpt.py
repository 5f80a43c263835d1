"""Which audio is meant: a source, and the part of it to hear."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from ulimi.units import Floats, Seconds


@dataclass(frozen=True, eq=False)
class Waveform:
    """Audio in memory: `samples` is [channels, time]."""

    samples: Floats
    rate: int


@dataclass(frozen=True)
class Excerpt:
    """A source and the part of it to hear.

    Channels and audio tracks count from 0, and no channel means all of them together. `key`
    names one entry of a file that holds several, such as an archive of lattices. `given` is
    the source as the user spelled it.
    """

    source: Path | BinaryIO | Waveform
    start: Seconds = 0.0
    end: Seconds | None = None
    channel: int | None = None
    track: int = 0
    key: str | None = None
    given: str | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        """What results and messages call the source."""
        if self.given is not None:
            return self.given
        if isinstance(self.source, Path):
            return str(self.source)
        if isinstance(self.source, Waveform):
            return "<array>"
        return str(getattr(self.source, "name", "<stream>"))
