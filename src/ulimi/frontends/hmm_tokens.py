"""Phone and word lattices from one language of a recognizer that Ulimi trained."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import ClassVar, Literal

import numpy as np
from safetensors.numpy import save

from ulimi.frontends.frames import Frames
from ulimi.frontends.recording import Listening, Recording
from ulimi.frontends.tokenizer import Tokenizer
from ulimi.hmm.adaptation import adapt
from ulimi.hmm.decoding import Decoder, Vocabulary, Weights
from ulimi.hmm.lattices import beam_for, finished, lattice_of, second_pass
from ulimi.hmm.ngram import train_ngram
from ulimi.hmm.recognizer import Recognizer
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import prune
from ulimi.lattice.scales import Scales
from ulimi.units import SAMPLE_RATE, Arrays, Floats

_DENSITY = 3000  # the most arcs for a second of speech
# The limit on paths does the pruning, so one beam suits both sharp and blunt features.
_WIDE = Weights(scale=3.0, beam=200.0, most_paths=2500)


@dataclass(frozen=True)
class Fingerprinted:
    """A recognizer that is compared, hashed and printed as the digest of its arrays."""

    digest: str
    recognizer: Recognizer = field(compare=False, repr=False)

    @classmethod
    def of(cls, recognizer: Recognizer) -> "Fingerprinted":
        arrays = {name: np.ascontiguousarray(a) for name, a in recognizer.to_arrays().items()}
        return cls(hashlib.sha256(save(arrays)).hexdigest()[:16], recognizer)


@dataclass(frozen=True)
class HmmTokens(Tokenizer):
    """One language's recognizer, as it was trained (`own`) or set up to keep many alternatives.

    For `phones` any unit may follow any other, and `words` have their unigrams alone: longer
    histories would fill the beam with copies of a few tokens.

    With `adapted`, the means are moved by MLLR to the first pass's best paths in the whole
    recording, and a second pass is confined to the first one's lattices.
    """

    model: Fingerprinted
    frames: Frames
    language: int
    kind: Literal["own", "phones", "words"] = "own"
    adapted: bool = False

    counting: ClassVar[Scales] = Scales(alpha=1 / 12, gamma=5)

    @property
    def weights(self) -> Weights:
        return self.model.recognizer.weights if self.kind == "own" else _WIDE

    @property
    def decoding(self) -> Scales:
        return Scales(alpha=1 / self.weights.scale)

    @property
    def key(self) -> str:
        return f"{super().key}/{self.frames.key}"

    @property
    def memory(self) -> int:
        return super().memory + self.frames.memory

    def prepare(self) -> None:
        self.frames.prepare()

    def spelling(self, word: str) -> tuple[str, ...]:
        lexicon = self.model.recognizer.vocabularies[self.language].lexicon or {}
        return lexicon.get(word, ())

    def decode(self, samples: Floats) -> Lattice:
        return self.decode_frames([self.frames.frames(samples, Listening())])[0]

    def hear(self, recording: Recording) -> list[Arrays]:
        windows = [window["frames"] for window in recording.evidence(self.frames)]
        return [lattice.to_arrays() for lattice in self.decode_frames(windows)]

    def decode_frames(self, windows: list[Floats]) -> list[Lattice]:
        """A lattice for each window of one speaker's frames."""
        decoder = _decoder(replace(self, adapted=False))
        seconds = self.frames.hop / SAMPLE_RATE
        passes, said = {}, []
        for index, frames in enumerate(windows):
            if (found := decoder.decode(frames, decoder.weights.beam)) and found.tokens:
                whole = lattice_of(decoder, found)
                beam = beam_for(whole, self.decoding, int(_DENSITY * seconds * len(frames)))
                passes[index] = prune(whole, self.decoding, beam), beam
                said.append((frames, [token.units for token in found.tokens]))
        if self.adapted:
            decoder = replace(decoder, hmms=adapt(decoder.hmms, said))
            for index, (first, beam) in passes.items():
                passes[index] = second_pass(decoder, first, windows[index], beam), beam
        return [
            finished(passes[index][0], seconds) if index in passes else Lattice.chain([])
            for index in range(len(windows))
        ]


@lru_cache(64)
def _decoder(tokenizer: HmmTokens) -> Decoder:
    recognizer, language = tokenizer.model.recognizer, tokenizer.language
    inventory, vocabulary = recognizer.inventory, recognizer.vocabularies[language]
    if tokenizer.kind == "phones":
        owners = zip(inventory.symbols, inventory.languages, strict=True)
        vocabulary = Vocabulary(train_ngram([], 0, (s for s, n in owners if n == language)))
    elif tokenizer.kind == "words":
        # Every arc leads back to the empty history.
        unigrams = replace(vocabulary.ngrams, start=0, targets=0 * vocabulary.ngrams.targets)
        vocabulary = replace(vocabulary, ngrams=unigrams)
    return Decoder.build(recognizer.hmms, inventory, {language: vocabulary}, tokenizer.weights)
