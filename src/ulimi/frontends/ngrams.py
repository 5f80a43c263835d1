"""The n-gram counts of a tokenizer's lattices, which are all that training keeps in memory."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from ulimi.errors import LatticeError, UsageError
from ulimi.frontends.base import FrontEnd
from ulimi.frontends.ctc import CtcTokens
from ulimi.frontends.prosody import MARKS, Contours
from ulimi.frontends.sphinx import SphinxPhones, SphinxWords
from ulimi.frontends.tokenizer import Tokenizer
from ulimi.lattice.counts import Counts, expected_counts
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import best_path
from ulimi.lattice.scales import Scales
from ulimi.units import Arrays

if TYPE_CHECKING:
    from ulimi.frontends.recording import Recording

_SPHINX = re.compile(r"(words|phones)(?:@(\d+(?:\.\d+)?))?")
_NOTHING = Counts(("",), np.zeros((0, 1), np.int32), np.zeros(0))


@dataclass(frozen=True)
class Stream:
    """A tokenizer, and the marks of prosody that its tokens are given."""

    tokenizer: Tokenizer
    marks: tuple[str, ...] = ()

    @classmethod
    def named(cls, name: str) -> Self:
        """`words`, `phones`, either with `@WARP`, `ctc` or `ctc:MODEL`; then any `+MARK`."""
        base, marks = name, set()
        while "+" in base and base.rpartition("+")[2].lower() in MARKS:
            base, _, mark = base.rpartition("+")
            marks.add(mark.lower())
        kind, _, model = base.partition(":")
        tokenizer: Tokenizer
        if kind.lower() == "ctc":
            tokenizer = CtcTokens(model) if model else CtcTokens()
        elif (sphinx := _SPHINX.fullmatch(base.lower())) and 0.7 <= float(sphinx[2] or 1) <= 1.4:
            tokenizer = (SphinxWords if sphinx[1] == "words" else SphinxPhones)(
                float(sphinx[2] or 1)
            )
        else:
            raise UsageError(
                f"unknown tokenizer {name!r}: choose words, phones, either with a warp from @0.7 "
                f"to @1.4, ctc or ctc:MODEL, and add any of +{', +'.join(MARKS)}"
            )
        return cls(tokenizer, tuple(mark for mark in MARKS if mark in marks))


@dataclass(frozen=True)
class NgramCounts(FrontEnd):
    """Expected counts up to `order` under `scales`, or with `best` those of the best path."""

    stream: Stream
    order: int
    scales: Scales
    best: bool = False
    floor: float = 0.0
    fold_case: bool = False

    holds_gil: ClassVar[bool] = True

    @property
    def key(self) -> str:
        return f"{super().key}/{self.stream.tokenizer.key}/{Contours.version}"

    def prepare(self) -> None:
        self.stream.tokenizer.prepare()

    def hear(self, recording: "Recording") -> list[Arrays]:
        lattices, marks = self.stream.tokenizer.lattices(recording), self.stream.marks
        if marks and recording.is_lattice:
            # Marks come from the audio, so a lattice file adds nothing to their streams.
            return [_NOTHING.to_arrays() for _ in lattices]
        contours = recording.evidence(Contours()) if marks else [{} for _ in lattices]
        try:
            return [
                self._count(*window).to_arrays() for window in zip(lattices, contours, strict=True)
            ]
        except LatticeError as error:
            raise LatticeError(f"{recording.excerpt.name}: {error}") from error

    def _count(self, lattice: Lattice, contours: Arrays) -> Counts:
        if self.best:
            lattice = best_path(lattice, self.scales)
        for mark in self.stream.marks if len(lattice.times) else ():
            lattice = MARKS[mark](lattice, contours)
        spell = str.lower if self.fold_case else str
        return expected_counts(lattice, self.order, self.scales, floor=self.floor, spell=spell)
