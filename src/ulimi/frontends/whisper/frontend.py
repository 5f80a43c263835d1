"""Whisper's pooled states and language logits as evidence."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ulimi.frontends.base import FrontEnd
from ulimi.frontends.recording import Recording
from ulimi.frontends.whisper.encoder import GRAPH_VERSION, ensure_graph, identity, load_encoder
from ulimi.units import Arrays


@dataclass(frozen=True)
class WhisperFrontEnd(FrontEnd):
    """`encoder` is a size of Whisper or a folder of its weights."""

    encoder: str = "base"

    version: ClassVar[int] = GRAPH_VERSION

    @property
    def key(self) -> str:
        return f"whisper/{identity(self.encoder)}/{self.version}"

    def prepare(self) -> None:
        ensure_graph(self.encoder)

    def hear(self, recording: Recording) -> list[Arrays]:
        listening = recording.listening
        evidence = []
        for window in recording.windows:
            outputs = load_encoder(self.encoder, listening.threads, listening.device).encode(window)
            del outputs["frames"]
            evidence.append({name: values.astype(np.float16) for name, values in outputs.items()})
        return evidence
