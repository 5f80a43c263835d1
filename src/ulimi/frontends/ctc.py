"""Lattices from the frame posteriors of any CTC model that Hugging Face Transformers can load."""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ulimi.audio.decode import resample
from ulimi.audio.files import content_hash
from ulimi.errors import ModelError
from ulimi.frontends.tokenizer import Tokenizer
from ulimi.lattice.graph import NULL, Lattice
from ulimi.units import SAMPLE_RATE, Floats, Seconds

_SHORTEST = SAMPLE_RATE // 10  # samples, below which a model's convolutions may give no frame
_LOADING = threading.Lock()


@dataclass(frozen=True)
class CtcTokens(Tokenizer):
    """`model` is a name on the Hugging Face Hub or a folder. Each frame keeps `width` tokens."""

    model: str = "facebook/wav2vec2-base-960h"
    width: int = 8

    @property
    def key(self) -> str:
        """A folder's weights can change under the same name."""
        weights = sorted(Path(self.model).glob("*.safetensors"))
        return "/".join([super().key, *map(content_hash, weights)])

    def prepare(self) -> None:
        with _LOADING:
            _load(self.model)

    def log_posteriors(self, samples: Floats) -> Floats:
        """[frames, tokens]"""
        self.prepare()
        import torch

        extractor, _, network = _load(self.model)
        samples = np.pad(samples, (0, max(0, _SHORTEST - len(samples))))
        rate = extractor.sampling_rate
        audio = resample(samples[None], SAMPLE_RATE, rate)[0]
        with torch.inference_mode():
            logits = network(**extractor(audio, sampling_rate=rate, return_tensors="pt")).logits
        return np.asarray(logits[0].float().log_softmax(-1))

    def decode(self, samples: Floats) -> Lattice:
        scores = self.log_posteriors(samples)
        _, vocabulary, network = _load(self.model)
        tokens = vocabulary.convert_ids_to_tokens(list(range(scores.shape[1])))
        # An n-gram's tokens are joined by spaces, so a space as a token is given its usual sign.
        names = tuple("_".join((token or "<unk>").split()) or "|" for token in tokens)
        blank = network.config.pad_token_id
        return ctc_lattice(scores, names, blank, len(samples) / SAMPLE_RATE, self.width)


def ctc_lattice(
    scores: Floats, tokens: tuple[str, ...], blank: int, seconds: Seconds, width: int
) -> Lattice:
    """Every alignment of each frame's likeliest tokens, labelled as CTC collapses it.

    A node is a frame and the token in it. An arc into it carries that token, unless it is the
    blank or repeats the frame before.
    """
    frames, width = len(scores), min(width, len(tokens))
    kept = np.argsort(-scores, axis=1)[:, :width]
    # Before the first frame comes a row of blanks, of which only node 0 is reached.
    token = np.append(np.full(width, blank), kept)
    frame, after, before = np.indices((frames, width, width)).reshape(3, -1)
    source, target = frame * width + before, (frame + 1) * width + after
    silent = (token[target] == blank) | (token[target] == token[source])
    used, label = np.unique(token[target], return_inverse=True)
    graph = Lattice(
        source,
        target,
        np.where(silent, NULL, label),
        scores[frame, token[target]].astype(np.float64),
        np.zeros(len(source)),
        tuple(tokens[number] for number in used),
        np.append(np.linspace(0, seconds, frames + 1).repeat(width), seconds),
    )
    end = len(token)
    return graph.with_arcs(np.arange(end - width, end), [end] * width).connected(0, end)


@cache
def _load(model: str) -> tuple[Any, Any, Any]:
    """Never pickled weights, and never code that comes with a model."""
    try:
        import torch  # noqa: F401
        import transformers
    except ImportError:
        raise ModelError("CTC tokenizers need the extra: pip install 'ulimi[ctc]'") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return (
            transformers.AutoFeatureExtractor.from_pretrained(model, trust_remote_code=False),
            transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False),
            transformers.AutoModelForCTC.from_pretrained(
                model, trust_remote_code=False, use_safetensors=True
            ).eval(),
        )
    except (OSError, ValueError, ImportError) as error:
        raise ModelError(f"{model}: cannot be loaded as a CTC model: {error}") from error
