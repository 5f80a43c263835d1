"""The single pass: one Viterbi search over every language's loop (the paper's figure 4)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ulimi.hmm.emissions import Scorer
from ulimi.hmm.graph import Graph
from ulimi.hmm.model import Hmms
from ulimi.hmm.network import Entry, Network, build_network
from ulimi.hmm.ngram import NgramModel
from ulimi.hmm.search import (
    FRAME,
    HISTORY,
    LABEL,
    NODE,
    ORIGIN,
    Grammar,
    Limits,
    Searched,
    look_up,
    search,
)
from ulimi.hmm.units import NOISE, SHARED, SILENCE, Inventory, Lexicon
from ulimi.lattice.compiled import compiled
from ulimi.units import Floats, Ints


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What may be said in one language. With no `lexicon`, the model's words are units."""

    ngrams: NgramModel
    lexicon: Lexicon | None = None


@dataclass(frozen=True)
class Weights:
    """A path scores log p(X | W) + `scale` · log P(W) − `penalty` · tokens − `switch` · switches.

    A path is dropped when it is `beam` behind the best of its own language, or `language_beam`
    behind the best of all. The beam narrows while more than `most_paths` are left.
    """

    scale: float = 1.0
    penalty: float = 0.0
    beam: float = np.inf
    language_beam: float = np.inf
    switch: float = 0.0
    most_paths: int = 20_000


class Label(NamedTuple):
    text: str
    language: int
    units: tuple[int, ...]


class Token(NamedTuple):
    """A word, a unit, silence or noise, from its first frame up to frame `end`."""

    text: str
    language: int
    units: tuple[int, ...]
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Arrivals:
    """The raw lattice: arcs between boundaries, not all of which lead to an end.

    `label` indexes the decoder's `labels`, and `acoustic` and `language` are unscaled. For each
    boundary there is its frame, and in `finals` its log P(</s>), or −∞ if no path may end there.
    The boundaries at frame 0 are the starts.
    """

    source: Ints
    target: Ints
    label: Ints
    acoustic: Floats
    language: Floats
    frames: Ints
    finals: Floats


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The best path, its score, and the language in which it ends.

    `margins` has each language's score less the best one's, per frame. For a language that left
    the beam it is taken over the frames until then, and for one that never took part it is −∞.
    """

    language: int
    score: float
    tokens: tuple[Token, ...]
    margins: Floats
    arrivals: Arrivals | None = None

    @property
    def spoken(self) -> list[Token]:
        return [token for token in self.tokens if token.text not in (SILENCE, NOISE)]


@dataclass(frozen=True, eq=False)
class Decoder:
    """`replace` gives one with other weights, or other Gaussians for the same states, cheaply."""

    hmms: Hmms
    weights: Weights
    labels: tuple[Label, ...]
    network: Network
    grammar: Grammar

    @classmethod
    def build(
        cls,
        hmms: Hmms,
        inventory: Inventory,
        vocabularies: Mapping[int, Vocabulary],
        weights: Weights,
        switching: bool = False,
    ) -> "Decoder":
        """A loop for each of these languages, by their numbers in the inventory."""
        labels, entries, words = [], [], []
        shared = [(inventory.symbols[unit], -1) for unit in inventory.usable_in(SHARED)]
        for language, vocabulary in vocabularies.items():
            ngrams, lexicon = vocabulary.ngrams, vocabulary.lexicon
            for text, word in [*shared, *zip(ngrams.words, range(len(ngrams.words)), strict=True)]:
                symbols = lexicon[text] if lexicon and word >= 0 else (text,)
                units = tuple(inventory.number(language, symbol) for symbol in symbols)
                unigram = max(float(ngrams.weights[word]), -30.0) if word >= 0 else 0.0
                labels.append(Label(text, language, units))
                entries.append(Entry(language, units, unigram))
                words.append(word)
        models = {language: vocabulary.ngrams for language, vocabulary in vocabularies.items()}
        grammar = _join(models, labels, words, max(inventory.languages) + 1)
        network = build_network(entries, hmms.tying, switching)
        return cls(hmms, weights, tuple(labels), network, grammar)

    def among(self, languages: Ints | list[int]) -> "Decoder":
        """The same with only these languages' loops open."""
        graph = self.network.graph
        starts = graph.starts[np.isin(self.network.languages[graph.starts], languages)]
        return replace(self, network=replace(self.network, graph=graph._replace(starts=starts)))

    @cached_property
    def graph(self) -> Graph:
        """The network with all its weights, other than the language models' and the penalty."""
        graph, languages = self.network.graph, self.network.languages
        switches = languages[graph.sources] != languages[graph.targets]
        weights = self.weights.scale * graph.weights - self.weights.switch * switches
        return self.hmms.timed(graph._replace(weights=weights))

    def loop(self, language: int) -> Graph:
        """One language's loop for forward-backward, where each token has its unigram's weight."""
        grammar, labels = self.grammar, np.arange(len(self.labels), dtype=np.int32)
        costs = np.append(self._weigh(_look_up_all(grammar, grammar.roots, labels), labels), 0)
        weights = (self.graph.weights + costs[self.network.labels]).astype(np.float32)
        return self.among([language]).network.graph._replace(weights=weights)

    def _weigh(self, language: Floats, labels: Ints) -> Floats:
        spoken = self.grammar.words[labels] >= 0
        return np.asarray(self.weights.scale * language - self.weights.penalty * spoken)

    def decode(self, frames: Floats, lattice_beam: float = 0.0) -> Hypothesis | None:
        """The best path through unprojected frames, or None if no path fits them.

        With a `lattice_beam`, also every way to a boundary that is at most so much behind the best.
        """
        weights = self.weights
        beams = float(weights.beam), float(weights.language_beam + weights.switch)
        costs = float(weights.scale), float(weights.penalty)
        limits = Limits(*costs, *beams, int(weights.most_paths), float(lattice_beam))
        scorer = Scorer.of(self.hmms.mixtures.packed, self.hmms.projection(frames))
        network = self.graph, self.network.languages, self.network.labels
        found = search(*network, self.grammar, scorer, len(frames), limits)
        language = int(found.finals.argmax())
        if not np.isfinite(score := float(found.finals[language])):
            return None

        tokens, (_, _, label, origin, end) = [], found.boundaries[found.ends[language]].tolist()
        while end:
            before = found.boundaries[origin].tolist()
            text, spoken, units = self.labels[label]
            tokens.append(Token(text, spoken, units, before[FRAME], end))
            label, origin, end = before[LABEL], before[ORIGIN], before[FRAME]
        behind = np.where(np.isfinite(found.finals), found.finals - score, -weights.language_beam)
        margins = np.where(found.lasted > 0, behind / np.maximum(found.lasted, 1), -np.inf)
        arrivals = self._arrivals(found, len(frames), lattice_beam) if lattice_beam else None
        return Hypothesis(language, score, tuple(reversed(tokens)), margins, arrivals)

    def _arrivals(self, found: Searched, frames: int, beam: float) -> Arrivals:
        boundaries, grammar = found.boundaries, self.grammar
        rows = found.arrivals
        rows = rows[rows[:, 3] > found.scores[rows[:, 1].astype(int)] - beam]
        source, target, label = np.ascontiguousarray(rows[:, :3].T, np.int32)
        language = _look_up_all(grammar, boundaries[source, HISTORY], label)
        acoustic = rows[:, 3] - found.scores[source] - self._weigh(language, label)
        ends = self.graph.ends[boundaries[:, NODE]] & (boundaries[:, FRAME] == frames)
        finals = np.where(ends, grammar.finals[boundaries[:, HISTORY]], -np.inf)
        return Arrivals(source, target, label, acoustic, language, boundaries[:, FRAME], finals)


@compiled
def _look_up_all(grammar: Grammar, histories: Ints, labels: Ints) -> Floats:
    weights = np.empty(len(labels))
    for i in range(len(labels)):
        weights[i] = look_up(grammar, histories[i], labels[i])[0]
    return weights


def _join(
    models: Mapping[int, NgramModel], labels: list[Label], words: list[int], languages: int
) -> Grammar:
    roots, starts = np.zeros(languages, np.int32), np.zeros(languages, np.int32)
    parts = []
    states = arcs = 0
    for language, model in models.items():
        roots[language], starts[language] = states, states + model.start
        moves = (model.first[:-1] + arcs, model.labels, model.targets + states)
        backing = (model.backoffs + states, np.full(len(model.finals), states))
        parts.append((*moves, *backing, model.weights, model.backoff_weights, model.finals))
        states, arcs = states + len(model.finals), arcs + len(model.labels)
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    first, known, targets, backoffs, homes = (column.astype(np.int32) for column in columns[:5])
    weights, backoff_weights, finals = (column.astype(np.float32) for column in columns[5:])
    return Grammar(
        np.append(first, np.int32(arcs)),
        known,
        weights,
        targets,
        backoffs,
        backoff_weights,
        finals,
        homes,
        np.array(words, np.int32),
        roots[[label.language for label in labels]],
        starts,
    )
