"""The options of the n-gram systems."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from ulimi.errors import UsageError
from ulimi.frontends.ngrams import NgramCounts, Stream
from ulimi.systems.phonotactic.recognizers import Shelf

PHONE_STREAMS = "phones,phones+length,phones+manner+length+pitch,phones+manner+length+loudness"
"""Four views of one decoding pass."""


@dataclass(frozen=True)
class Counting:
    """Which n-grams are counted. An exponent of None is the one that suits each tokenizer."""

    tokenizers: str = "phones"
    order: int = 3
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    paths: Literal["all", "best"] = "all"
    floor: float = 1e-3
    fold_case: bool = False
    min_clips: int = 1
    max_ngrams: int = 2_000_000

    def __post_init__(self) -> None:
        self._require("order", 1 <= self.order <= 8, "from 1 to 8")
        self._require("floor", 0 <= self.floor < 1, "at least 0 and below 1")
        self._require("min_clips", self.min_clips >= 1, "at least 1")
        self._require("max_ngrams", self.max_ngrams >= 1, "at least 1")
        self._require("tokenizers", bool(self.tokenizers.strip(", ")), "one or more names")

    def _require(self, name: str, holds: bool, what: str) -> None:
        if not holds:
            raise UsageError(f"{name} must be {what}, not {getattr(self, name)!r}")

    def frontends(self, shelf: Shelf) -> dict[str, NgramCounts]:
        """The counts of each tokenizer, by its name."""
        return {name: self._counts(one) for name, one in shelf.streams(self.tokenizers).items()}

    def _counts(self, stream: Stream) -> NgramCounts:
        best, tokenizer = self.paths == "best", stream.tokenizer
        given = {name: getattr(self, name) for name in ("alpha", "beta", "gamma")}
        scales = replace(
            tokenizer.decoding if best else tokenizer.counting,
            **{name: value for name, value in given.items() if value is not None},
        )
        order = stream.order_for(self.order)
        return NgramCounts(stream, order, scales, best, self.floor, self.fold_case)


@dataclass(frozen=True)
class SvmSettings(Counting):
    """The kernel. An n-gram's feature is min(cap, squash(1 / p(j | all))) · p(j | W)^power."""

    min_order: int = 1
    squash: Literal["sqrt", "log", "none"] = "none"
    cap: float = math.inf
    power: float = 0.5
    normalise: bool = True
    balance: bool = True
    c: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("min_order", self.min_order >= 1, "at least 1")
        self._require("cap", self.cap >= 1, "at least 1")
        self._require("power", 0 < self.power <= 1, "above 0 and at most 1")
        self._require("c", 0 < self.c < math.inf, "above 0")


@dataclass(frozen=True)
class LanguageModelSettings(Counting):
    """`smoothing` multiplies the weight that Witten and Bell give to the next lower order."""

    smoothing: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("smoothing", 0 < self.smoothing < math.inf, "above 0")
