"""A vector for every 10 or 20 ms of speech, as evidence for HMMs and Gaussian mixtures."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ulimi.frontends.base import FrontEnd
from ulimi.frontends.recording import Listening, Recording
from ulimi.frontends.whisper.encoder import load_encoder
from ulimi.frontends.whisper.frontend import WhisperFrontEnd
from ulimi.frontends.whisper.spectrum import FRAME
from ulimi.hmm.features import HOP, mfcc
from ulimi.units import SAMPLE_RATE, Arrays, Floats


@dataclass(frozen=True)
class Frames(FrontEnd):
    """Gives each window's `frames`, and how many `windows` share its recording's transcript."""

    bulky: ClassVar[bool] = True

    hop: ClassVar[int]
    """Samples from one frame to the next."""

    def hear(self, recording: Recording) -> list[Arrays]:
        return [
            {
                "frames": self.frames(window, recording.listening).astype(np.float16),
                "windows": np.array([len(recording.windows)]),
            }
            for window in recording.windows
        ]

    @abstractmethod
    def frames(self, window: Floats, listening: Listening) -> Floats:
        """[frames, width]."""


@dataclass(frozen=True)
class Cepstra(Frames):
    """MFCCs of the band that a recording at this sample rate holds."""

    rate: int = SAMPLE_RATE

    hop: ClassVar[int] = HOP

    def frames(self, window: Floats, listening: Listening) -> Floats:
        return mfcc(window, self.rate / 2)


@dataclass(frozen=True)
class WhisperFrames(Frames):
    """The encoder's last states."""

    whisper: WhisperFrontEnd

    hop: ClassVar[int] = FRAME

    @property
    def key(self) -> str:
        return f"frames/{self.whisper.key}/{self.version}"

    @property
    def memory(self) -> int:
        return self.whisper.memory

    def prepare(self) -> None:
        self.whisper.prepare()

    def frames(self, window: Floats, listening: Listening) -> Floats:
        encoder = load_encoder(self.whisper.encoder, listening.threads, listening.device)
        return encoder.encode(window)["frames"]
