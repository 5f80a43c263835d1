"""Word and phone lattices from PocketSphinx and the US English models that come with it."""

import math
import tempfile
import threading
from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pocketsphinx

from ulimi.errors import LatticeError
from ulimi.frontends.tokenizer import Tokenizer
from ulimi.lattice.formats.file import read_lattice
from ulimi.lattice.graph import NULL, Lattice
from ulimi.lattice.scales import Scales
from ulimi.lattice.tokens import BEGIN, END, is_filler
from ulimi.units import Floats

_PHONES = (
    *("AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY"),
    *("F", "G", "HH", "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY"),
    *("P", "R", "S", "SH", "T", "TH", "UH", "UW", "V", "W", "Y", "Z", "ZH"),
)
_PRIMER = np.random.default_rng(0).integers(-3000, 3000, 1600, np.int16).tobytes()
_DECODING = threading.Lock()


@dataclass(frozen=True)
class _Sphinx(Tokenizer):
    """`warp` scales the frequency axis, as a longer or shorter vocal tract would."""

    warp: float = 1.0

    holds_gil: ClassVar[bool] = True

    @abstractmethod
    def _settings(self, folder: Path) -> dict[str, Any]:
        """The decoder's options. Any files that they name are written into `folder`."""

    def decode(self, samples: Floats) -> Lattice:
        pcm = np.clip(samples * 32768, -32768, 32767).astype(np.int16).tobytes()
        with _DECODING, tempfile.TemporaryDirectory() as folder:
            decoder = _decoder(self)
            # The decoder carries its noise estimate and its best Gaussians from one utterance to
            # the next. A fixed one in between makes a lattice depend on its own speech alone.
            for audio in (_PRIMER, pcm or _PRIMER[:2]):
                decoder.reinit_feat()
                decoder.start_utt()
                decoder.process_raw(audio, full_utt=True)
                decoder.end_utt()
            # The Python binding gives up a lattice only as a file.
            path, found = Path(folder) / "lattice", decoder.get_lattice()
            if found is not None:
                found.write(str(path))
                with suppress(LatticeError):  # Its writer can leave out the only way to the end.
                    return _with_language_model(read_lattice(path), decoder)
        return Lattice.chain([])


@dataclass(frozen=True)
class SphinxWords(_Sphinx):
    """A first pass with 72,000 words and a trigram model, keeping `active` models in each frame."""

    active: int = 3000

    decoding: ClassVar[Scales] = Scales(alpha=1 / 9.5)
    counting: ClassVar[Scales] = Scales(alpha=1 / 12, gamma=5)

    def _settings(self, folder: Path) -> dict[str, Any]:
        return {"maxhmmpf": self.active}

    def spelling(self, word: str) -> tuple[str, ...]:
        return tuple(_dictionary().get(word, "").split())


@dataclass(frozen=True)
class SphinxPhones(_Sphinx):
    """Any of 39 phones after any other. The allphone search gives no lattice, so each is a word."""

    beam: float = 1e-9

    decoding: ClassVar[Scales] = Scales(alpha=2)
    counting: ClassVar[Scales] = Scales(alpha=1 / 12, beta=0)

    def _settings(self, folder: Path) -> dict[str, Any]:
        lexicon, grammar = folder / "phones.dict", folder / "phones.arpa"
        lexicon.write_text("".join(f"{phone} {phone}\n" for phone in _PHONES))
        units = (BEGIN, END, *_PHONES)
        unigrams = "".join(f"{-math.log10(len(units) - 1):.4f} {unit}\n" for unit in units)
        grammar.write_text(f"\\data\\\nngram 1={len(units)}\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
        return {"dict": str(lexicon), "lm": str(grammar), "lw": 0.5, "wbeam": self.beam}


@cache
def _decoder(tokenizer: _Sphinx) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        settings = tokenizer._settings(Path(folder))
        if tokenizer.warp != 1:
            settings["warp_params"] = str(tokenizer.warp)
        return pocketsphinx.Decoder(loglevel="FATAL", fwdflat=False, bestpath=False, **settings)


def _with_language_model(lattice: Lattice, decoder: Any) -> Lattice:
    """Put on each arc the bigram score of the word that it leads to, since the file has none.

    A node holds one word, so a bigram is the most that the lattice's shape allows. After silence
    or noise the history is unknown, and the unigram stands in.
    """
    model, to_ln, words = decoder.get_lm(), decoder.logmath.log_to_ln, lattice.words

    def score(before: int, after: int) -> float:
        if after == NULL or (before == NULL and words[after] == BEGIN):
            return 0.0
        if words[after] == BEGIN:
            return -math.inf  # The decoder lets a sentence begin anywhere, at a huge cost.
        if after in pauses:
            return math.log(decoder.config["silprob" if words[after] == "<sil>" else "fillprob"])
        history = [] if before == NULL or before in pauses else [words[before]]
        return float(to_ln(model.prob([words[after], *history])))

    pauses = {n for n, word in enumerate(words) if is_filler(word) and word not in (BEGIN, END)}
    word_at = np.full(lattice.nodes, NULL)
    word_at[lattice.source] = lattice.label
    size = len(words) + 1
    codes = (lattice.label.astype(np.int64) + 1) * size + word_at[lattice.target] + 1
    pairs, pair_of_arc = np.unique(codes, return_inverse=True)
    scores = np.array([score(pair // size - 1, pair % size - 1) for pair in pairs.tolist()])
    return replace(lattice, language=scores[pair_of_arc]).connected(0, lattice.nodes - 1)


@cache
def _dictionary() -> dict[str, str]:
    path = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict"))
    return dict(line.split(" ", 1) for line in path.read_text("utf-8").splitlines())
