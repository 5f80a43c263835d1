"""What can be chosen about a recognizer. See docs/hmm.md."""

from dataclasses import dataclass
from typing import Literal

from ulimi.errors import UsageError
from ulimi.hmm.ngram import MAX_ORDER
from ulimi.units import SAMPLE_RATE


@dataclass(frozen=True)
class Acoustics:
    """How the HMMs are trained by maximum likelihood. The amount of speech decides their size.

    A unit has `positions` states; 0 is three of 10 ms or two of 20 ms. There are at most `states`
    tied states of `gaussians` Gaussians, and each keeps `least_frames`. Frames wider than `width`
    are projected.
    """

    features: Literal["whisper", "mfcc"] = "whisper"
    positions: int = 0
    states: int = 10_000
    gaussians: int = 8
    least_frames: int = 25
    width: int = 40

    def __post_init__(self) -> None:
        self._within(positions=(0, 5), states=(1, 50_000), gaussians=(1, 64))
        self._within(least_frames=(1, 1e6), width=(2, 128))

    @property
    def unit_states(self) -> int:
        return self.positions or (3 if self.features == "mfcc" else 2)

    def _within(self, **spans: tuple[float, float]) -> None:
        for name, (least, most) in spans.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise UsageError(f"{name} must be from {least:g} to {most:g}, not {value:g}")


@dataclass(frozen=True)
class Settings(Acoustics):
    """A `scale` or `penalty` of None is tuned, and a `beam` of None suits the features.

    A path may hold `{language}`.
    """

    rate: int = SAMPLE_RATE
    encoder: str = "base"
    units: Literal["spelling", "espeak"] = "spelling"
    lexicon: str = ""
    transcripts: str = ""
    questions: str = ""
    tokens: Literal["units", "words"] = "units"
    order: int = 2
    arpa: str = ""
    scale: float | None = None
    penalty: float | None = None
    beam: float | None = None
    language_beam: float = 250.0
    aside: float = 0.1
    rejoin: bool = True
    criterion: Literal["ml", "hd1", "hd2", "full"] = "ml"
    rounds: int = 4
    stop: bool = True
    h: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate not in (8000, SAMPLE_RATE):
            raise UsageError(f"rate must be 8000 or {SAMPLE_RATE}, not {self.rate}")
        if self.rate != SAMPLE_RATE and self.features != "mfcc":
            raise UsageError("rate is the band of the MFCCs, so it needs features=mfcc")
        if self.transcripts and (self.lexicon or self.units == "espeak"):
            raise UsageError("transcripts give the phones, so they take no lexicon or espeak")
        self._within(order=(0, MAX_ORDER), scale=(0.01, 100), penalty=(-200, 200), aside=(0, 0.5))
        self._within(beam=(1, 600), language_beam=(1, 1e6), rounds=(1, 50), h=(1.01, 1e6))


PRESETS = {"default": Settings(), "paper": Settings("mfcc", order=0, beam=60, rejoin=False)}
