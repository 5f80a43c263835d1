"""A trained recognizer: everything that decoding needs, and its form as arrays."""

from dataclasses import astuple, dataclass, field

import numpy as np

from ulimi.hmm.decoding import Decoder, Vocabulary, Weights
from ulimi.hmm.model import Hmms
from ulimi.hmm.ngram import NgramModel
from ulimi.hmm.units import SHARED, Inventory
from ulimi.lattice.tokens import pack_words, unpack_words
from ulimi.units import Arrays


@dataclass(frozen=True, eq=False)
class Recognizer:
    """A language's number is its place in `languages` and in `vocabularies`."""

    languages: tuple[str, ...]
    inventory: Inventory
    hmms: Hmms
    vocabularies: tuple[Vocabulary, ...]
    weights: Weights
    _built: dict[object, Decoder] = field(default_factory=dict, init=False, repr=False)

    @property
    def decoder(self) -> Decoder:
        """Every language's loop, decoupled."""
        return self.build(list(range(len(self.languages))))

    def build(self, languages: list[int], switching: bool = False) -> Decoder:
        """The decoder for these languages, which is kept."""
        if (key := (*sorted(languages), switching)) not in self._built:
            own = {language: self.vocabularies[language] for language in sorted(languages)}
            self._built[key] = Decoder.build(
                self.hmms, self.inventory, own, self.weights, switching
            )
        return self._built[key]

    def to_arrays(self) -> Arrays:
        arrays = self.hmms.to_arrays() | {
            "languages": pack_words(self.languages),
            "symbols": pack_words(self.inventory.symbols),
            "owners": np.array(self.inventory.languages),
            "weights": np.array(astuple(self.weights), float),
        }
        for number, vocabulary in enumerate(self.vocabularies):
            own = vocabulary.ngrams.to_arrays()
            if lexicon := vocabulary.lexicon:
                own["lexicon"] = pack_words([" ".join(lexicon[w]) for w in vocabulary.ngrams.words])
            arrays |= {f"vocabulary{number}.{name}": array for name, array in own.items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Recognizer":
        languages, vocabularies = unpack_words(arrays["languages"]), []
        for prefix in (f"vocabulary{number}." for number in range(len(languages))):
            own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            ngrams, lexicon = NgramModel.from_arrays(own), None
            if "lexicon" in own:
                spoken = (tuple(units.split(" ")) for units in unpack_words(own["lexicon"]))
                lexicon = dict(zip(ngrams.words, spoken, strict=True))
            vocabularies.append(Vocabulary(ngrams, lexicon))
        inventory = Inventory(unpack_words(arrays["symbols"]), tuple(arrays["owners"].tolist()))
        weights = Weights(*arrays["weights"].tolist())
        recognizer = cls(
            languages, inventory, Hmms.from_arrays(arrays), tuple(vocabularies), weights
        )
        if set(inventory.languages) != {SHARED, *range(len(languages))}:
            raise ValueError("its units and languages do not agree")
        return recognizer
