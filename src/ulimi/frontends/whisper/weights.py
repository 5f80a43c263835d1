"""Finding and reading Whisper's weights in the Hugging Face layout."""

import json
import os
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from ulimi.errors import ModelError
from ulimi.units import Floats

REPOSITORIES = {
    "tiny": "openai/whisper-tiny",
    "base": "openai/whisper-base",
    "small": "openai/whisper-small",
    "turbo": "openai/whisper-large-v3-turbo",
}
FILES = ("config.json", "generation_config.json", "model.safetensors")


def is_weights_folder(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in FILES)  # noqa: PTH113 (it never raises)


def locate(encoder: str) -> Path:
    """The folder of a named encoder's weights, downloaded if need be, or the folder given."""
    if encoder not in REPOSITORIES:
        folder = Path(encoder)
    elif given := os.environ.get("ULIMI_WEIGHTS"):
        folder = Path(given, REPOSITORIES[encoder].partition("/")[2])
    else:
        return _download(REPOSITORIES[encoder])
    if not is_weights_folder(folder):
        raise ModelError(f"{folder}: Whisper's weights need {', '.join(FILES)} in this folder")
    return folder


def _download(repository: str) -> Path:
    # Read when the library is imported. It would otherwise describe this machine to the hub.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, FILES[-1])
    if isinstance(cached, str) and is_weights_folder(Path(cached).parent):
        return Path(cached).parent
    try:
        paths = [hf_hub_download(repository, name) for name in FILES]
    except Exception as error:  # the hub's client raises its own errors and its HTTP library's
        raise ModelError(
            f"cannot download {repository} ({type(error).__name__}). With no network, put its "
            f"{', '.join(FILES)} in DIR/{repository.partition('/')[2]} and set ULIMI_WEIGHTS=DIR"
        ) from error
    return Path(paths[-1]).parent


class Weights:
    """A checkpoint's shape and tensors. Tensors are read one at a time, to spare memory."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILES[2]
        try:
            config, generation = (json.loads((folder / name).read_bytes()) for name in FILES[:2])
            self.width: int = config["d_model"]
            self.heads: int = config["encoder_attention_heads"]
            self.encoder_layers: int = config["encoder_layers"]
            self.decoder_layers: int = config["decoder_layers"]
            self.mels: int = config["num_mel_bins"]
            self.start_token: int = config["decoder_start_token_id"]
            self.language_tokens: dict[str, int] = {
                token.strip("<|>"): index for token, index in generation["lang_to_id"].items()
            }
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{folder}: not a multilingual Whisper model ({error!r})") from error

    def __getitem__(self, name: str) -> Floats:
        try:
            with safe_open(self._path, "numpy") as file:
                return np.asarray(file.get_tensor(f"model.{name}"), np.float32)
        except (OSError, SafetensorError) as error:
            raise ModelError(f"{self._path}: damaged weights ({error})") from error
