"""Whisper's pooled states and language logits as evidence."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from ulimi.errors import UsageError
from ulimi.frontends.base import FrontEnd
from ulimi.frontends.recording import Recording
from ulimi.frontends.whisper.encoder import load_encoder
from ulimi.frontends.whisper.store import GRAPH_VERSION, ensure_graph, graph_size, identity
from ulimi.frontends.whisper.weights import REPOSITORIES, is_weights_folder
from ulimi.units import Arrays


@dataclass(frozen=True)
class WhisperFrontEnd(FrontEnd):
    """`encoder` is a size of Whisper or a folder of its weights."""

    encoder: str = "base"

    version: ClassVar[int] = GRAPH_VERSION

    @property
    def key(self) -> str:
        return f"whisper/{identity(self.encoder)}/{self.version}"

    @property
    def has_built_in(self) -> bool:
        """Whether a back end for this encoder ships with Ulimi."""
        return self.encoder in ("tiny", "base", "small")

    @property
    def memory(self) -> int:
        return 2 * graph_size(ensure_graph(self.encoder))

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


def choose_encoder(text: str) -> WhisperFrontEnd:
    """The front end for a size or a folder, as a user names it."""
    if text.lower() in REPOSITORIES:
        return WhisperFrontEnd(text.lower())
    if not is_weights_folder(Path(text)):
        sizes = ", ".join(REPOSITORIES)
        raise UsageError(f"{text}: an encoder is one of {sizes}, or a folder of Whisper's weights")
    return WhisperFrontEnd(str(Path(text).resolve()))
