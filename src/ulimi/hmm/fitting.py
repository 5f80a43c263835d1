"""From transcribed speech to a recognizer: maximum likelihood, tuning, then discrimination."""

import logging
import tempfile
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import compress

import numpy as np

from ulimi.errors import CorpusError
from ulimi.hmm.checkpoints import Store, run_steps
from ulimi.hmm.decoding import Decoder, Vocabulary, Weights
from ulimi.hmm.discriminative import contrast, extended_update, identification
from ulimi.hmm.graph import transcript_graph
from ulimi.hmm.model import Hmms
from ulimi.hmm.recognizer import Recognizer
from ulimi.hmm.settings import Acoustics
from ulimi.hmm.shards import Item, Shard, Spool
from ulimi.hmm.sources import Sources, warn_once
from ulimi.hmm.training import Schedule, Step
from ulimi.hmm.tuning import set_aside, tune
from ulimi.hmm.units import SHARED, Inventory, Transcript
from ulimi.lattice.tokens import pack_words, unpack_words
from ulimi.units import Arrays, Floats, Seconds

LONGEST: Seconds = 60.0
"""Of one utterance's speech. The flat start takes time and memory with the square of it."""

_TUNING: Seconds = 120.0  # of the speech that is set aside
_USUAL = {"mfcc": Weights(10, 6, 80), "whisper": Weights(5, 0, 50)}  # where tuning starts

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Example:
    """An utterance. Its frames are fetched when they are needed, and not kept."""

    name: str
    language: str
    speaker: Hashable
    seconds: Seconds
    transcript: Transcript
    frames: Callable[[], Floats]


def fit_recognizer(
    examples: Sequence[Example], sources: Sources, jobs: int = 1, store: Store | None = None
) -> Recognizer:
    """With a `store`, steps that were done before for the same speech are not done again."""
    with tempfile.TemporaryFile() as file:
        return _Fitting(examples, sources, Spool(file), jobs, store).run()


class _Fitting:
    def __init__(
        self,
        examples: Sequence[Example],
        sources: Sources,
        spool: Spool,
        jobs: int,
        store: Store | None,
    ) -> None:
        self.sources, self.settings, self.jobs, self.store = sources, sources.settings, jobs, store
        self.languages = tuple(sorted({example.language for example in examples}))
        self.numbers = {language: number for number, language in enumerate(self.languages)}
        self.inventory = Inventory.of((self.numbers[e.language], e.transcript) for e in examples)
        # Shuffled, so that any few shards have every language and many speakers.
        mixed = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))]
        spoken = [self.numbers[example.language] for example in mixed]
        aside = set_aside(spoken, [example.speaker for example in mixed], self.settings.aside)
        self.kept, self.aside = list(compress(mixed, ~aside)), list(compress(mixed, aside))

        self.missing = set(self.languages)
        self.shards = spool.write(self._items(self.kept))
        if self.missing:
            raise CorpusError(f"no transcript of {min(self.missing)!r} fits its recording")
        self.aside_shards = spool.write(self._items(self.aside))
        acoustics = [getattr(self.settings, field.name) for field in fields(Acoustics)]
        questions = [sorted(phones) for phones in sources.questions]
        self.key = (
            spool.digest.hexdigest(),
            len(self.shards),
            self.inventory,
            acoustics,
            questions,
        )

    def run(self) -> Recognizer:
        settings, questions = self.settings, self.sources.questions
        schedule = Schedule(self.shards, self.inventory, settings, questions, self.jobs)
        hmms = self._train(schedule, schedule.steps(), schedule.flat_start(), "likelihood")
        given = {name: getattr(settings, name) for name in ("scale", "penalty", "beam")}
        chosen = {name: value for name, value in given.items() if value is not None}
        weights = replace(_USUAL[settings.features], language_beam=settings.language_beam, **chosen)
        vocabularies = self._vocabularies(self.kept)
        decoder = Decoder.build(hmms, self.inventory, dict(enumerate(vocabularies)), weights)
        decoder = replace(decoder, weights=self._tune(decoder))
        if settings.criterion != "ml" and len(self.languages) > 1:
            hmms = self._discriminate(decoder, vocabularies)
        elif settings.rejoin and self.aside:
            again = partial(schedule.reestimate, shards=[*self.shards, *self.aside_shards])
            hmms = self._train(schedule, [again] * 2, hmms, "rejoined")
            vocabularies = self._vocabularies(self.kept + self.aside)
        return Recognizer(self.languages, self.inventory, hmms, vocabularies, decoder.weights)

    def _items(self, examples: Iterable[Example]) -> Iterator[Item]:
        for example in examples:
            language, positions = self.numbers[example.language], self.settings.unit_states
            words = [
                [self.inventory.number(language, symbol) for symbol in word.units]
                for word in example.transcript
            ]
            if example.seconds > LONGEST:
                _leave_out(example.name, f"it has over {LONGEST:g} s of speech; cut it up")
            elif len(frames := example.frames()) < positions * sum(map(len, words)):
                _leave_out(example.name, "its transcript is too long for its speech")
            else:
                self.missing.discard(example.language)
                yield Item(example.name, language, frames, *transcript_graph(words, positions))

    def _train(self, schedule: Schedule, steps: list[Step], hmms: Hmms, stage: str) -> Hmms:
        def take(step: Step, state: Arrays) -> Arrays:
            arrays = step(Hmms.from_arrays(state)).to_arrays()
            return arrays | {"unaligned": pack_words(schedule.unaligned)}

        taking = [partial(take, step) for step in steps]
        state = run_steps(taking, hmms.to_arrays(), self.store, (self.key, stage))
        for name in unpack_words(state["unaligned"]):
            _leave_out(name, "its transcript cannot be aligned with its speech")
        return Hmms.from_arrays(state)

    def _vocabularies(self, examples: Sequence[Example]) -> tuple[Vocabulary, ...]:
        inventory = self.inventory
        return tuple(
            self.sources.vocabulary(
                language,
                [example.transcript for example in examples if example.language == language],
                {
                    inventory.symbols[u]
                    for u in inventory.usable_in(number)
                    if inventory.languages[u] != SHARED
                },
            )
            for number, language in enumerate(self.languages)
        )

    def _tune(self, decoder: Decoder) -> Weights:
        settings = self.settings
        short = [example for example in self.aside if example.seconds <= LONGEST]
        enough = np.searchsorted(np.cumsum([example.seconds for example in short]), _TUNING) + 1
        utterances = [
            (
                self.numbers[example.language],
                example.frames(),
                self.sources.tokens(example.transcript),
            )
            for example in short[:enough]
        ]
        has_model = bool(settings.order or settings.arpa)
        scale, penalty = settings.scale is None and has_model, settings.penalty is None
        return tune(decoder, utterances, scale, penalty, self.jobs)

    def _discriminate(self, decoder: Decoder, vocabularies: Sequence[Vocabulary]) -> Hmms:
        """Rounds of Extended Baum-Welch, until one does not help the speakers set aside."""
        settings = self.settings
        judged: list[Shard] = self.aside_shards if settings.stop else []

        def improve(state: Arrays) -> Arrays:
            if "stopped" in state:
                return state
            old = replace(decoder, hmms=Hmms.from_arrays(state))
            above, below, _ = contrast(old, settings.criterion, self.shards, self.jobs)
            mixtures = extended_update(old.hmms.mixtures, above, below, settings.h)
            new = replace(old, hmms=replace(old.hmms, mixtures=mixtures))
            before = state.get("merit", None)
            if before is None:
                before = np.array(identification(old, judged, self.jobs))
            after = identification(new, judged, self.jobs)
            if judged and after <= tuple(before):
                return state | {"stopped": np.ones(1)}
            return new.hmms.to_arrays() | {"merit": np.array(after), "rounds": state["rounds"] + 1}

        models = [zlib.crc32(vocabulary.ngrams.weights.tobytes()) for vocabulary in vocabularies]
        key = (self.key, settings, decoder.weights, models)
        start = decoder.hmms.to_arrays() | {"rounds": np.zeros(1, int)}
        state = run_steps([improve] * settings.rounds, start, self.store, key)
        _log.info("Discriminative training kept %d of its rounds.", state["rounds"][0])
        return Hmms.from_arrays(state)


def _leave_out(name: str, cause: str) -> None:
    warn_once(f"The HMMs leave out {name}: {cause}")
