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
from ulimi.frontends.tokenizer import Tokenizer, sounds
from ulimi.lattice.counts import Counts, expected_counts
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import best_path
from ulimi.lattice.scales import Scales
from ulimi.units import Arrays

if TYPE_CHECKING:
    from ulimi.frontends.recording import Recording

_SPHINX = re.compile(r"(words|sounds|phones)(?:@(\d+(?:\.\d+)?))?")
_NOTHING = Counts(("",), np.zeros((0, 1), np.int32), np.zeros(0))


def split_marks(name: str) -> tuple[str, tuple[str, ...]]:
    """A name without the `+MARK`s at its end, and those marks in the order that they apply."""
    marks = set()
    while "+" in name and name.rpartition("+")[2].lower() in MARKS:
        name, _, mark = name.rpartition("+")
        marks.add(mark.lower())
    return name, tuple(mark for mark in MARKS if mark in marks)


@dataclass(frozen=True)
class Stream:
    """A tokenizer, and what is made of its tokens: their sounds, or marks of prosody."""

    tokenizer: Tokenizer
    marks: tuple[str, ...] = ()
    spelt: bool = False

    def __post_init__(self) -> None:
        if self.spelt and self.marks:
            raise UsageError("sounds have no times of their own, so they take no marks")

    @classmethod
    def named(cls, name: str) -> Self:
        """`words`, `sounds` or `phones`, with any `@WARP`, or `ctc[:MODEL]`; then any `+MARK`."""
        base, marks = split_marks(name)
        kind, _, model = base.partition(":")
        tokenizer: Tokenizer
        if kind.lower() == "ctc":
            tokenizer = CtcTokens(model) if model else CtcTokens()
        elif (sphinx := _SPHINX.fullmatch(base.lower())) and 0.7 <= float(sphinx[2] or 1) <= 1.4:
            tokenizer = (SphinxPhones if sphinx[1] == "phones" else SphinxWords)(
                float(sphinx[2] or 1)
            )
        else:
            raise UsageError(
                f"unknown tokenizer {name!r}: choose words, sounds or phones, with a warp from "
                "@0.7 to @1.4 or none; ctc or ctc:MODEL; or hmm:DIR, hmm-words:DIR, hmm-sounds:DIR "
                f"or hmm-phones:DIR, with +adapt or not. Then add any of +{', +'.join(MARKS)}"
            )
        return cls(tokenizer, marks, spelt=base.lower().startswith("sounds"))

    def order_for(self, order: int) -> int:
        """Marks make more kinds of token and sounds fewer, so n-grams grow rare sooner or later."""
        return max(1, order - bool(self.marks) + self.spelt)


@dataclass(frozen=True)
class NgramCounts(FrontEnd):
    """Expected counts up to `order` under `scales`, or with `best` those of the best path.

    Beside the arrays of `Counts`, `from_file` says whether a lattice file stood in for audio.
    """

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
        origin = {"from_file": np.array([recording.is_lattice])}
        if recording.is_lattice and (marks or self.stream.spelt):
            # These need the audio or our own dictionary, so a lattice file adds nothing to them.
            return [_NOTHING.to_arrays() | origin for _ in lattices]
        contours = recording.evidence(Contours()) if marks else [{} for _ in lattices]
        try:
            return [
                self._count(*window).to_arrays() | origin
                for window in zip(lattices, contours, strict=True)
            ]
        except LatticeError as error:
            raise LatticeError(f"{recording.excerpt.name}: {error}") from error

    def _count(self, lattice: Lattice, contours: Arrays) -> Counts:
        if self.best:
            lattice = best_path(lattice, self.scales)
        if self.stream.spelt:
            lattice = sounds(lattice, self.stream.tokenizer.spelling)
        for mark in self.stream.marks if len(lattice.times) else ():
            lattice = MARKS[mark](lattice, contours)
        spell = str.lower if self.fold_case else str
        return expected_counts(lattice, self.order, self.scales, floor=self.floor, spell=spell)
