"""Finding a model by name or folder."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from ulimi.errors import UsageError
from ulimi.folder import MANIFEST, read_model
from ulimi.frontends.whisper.frontend import choose_encoder
from ulimi.frontends.whisper.weights import REPOSITORIES, is_weights_folder
from ulimi.model import Model
from ulimi.provenance import Provenance
from ulimi.scoring.fusion import Fusion
from ulimi.systems.whisper import WhisperSystem
from ulimi.systems.world import BUILT_IN


def load_model(name: str | os.PathLike[str]) -> Model:
    """A size of the built-in model, a trained model's folder, or a folder of Whisper's weights."""
    if isinstance(name, str) and name.lower() in REPOSITORIES:
        if Path(name, MANIFEST).exists():
            raise UsageError(
                f"{name} is both a built-in model and a folder here; for the folder, write ./{name}"
            )
        return _built_in(name.lower())
    folder = Path(name)
    if not folder.exists():
        raise UsageError(f"{name}: a model is one of {', '.join(REPOSITORIES)}, or a folder")
    return whisper_alone(str(folder.resolve())) if is_weights_folder(folder) else read_model(folder)


def whisper_alone(encoder: str) -> Model:
    """Whisper's language token with its own probabilities."""
    system = WhisperSystem(choose_encoder(encoder)).among()
    count = len(system.languages)
    fusion = Fusion(np.ones(1), np.zeros(1), np.zeros(count), np.ones(count))
    return Model((system,), fusion, None, Provenance())


@cache
def _built_in(size: str) -> Model:
    return read_model(BUILT_IN / size) if choose_encoder(size).has_built_in else whisper_alone(size)
