"""Training a model, adding languages to the built-in one, and recalibrating any."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulimi.corpus.folds import NEVER_HELD_OUT
from ulimi.corpus.labels import relabel
from ulimi.corpus.selection import Corpora, names_of, select
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError, UsageError
from ulimi.evaluation.trials import Trials
from ulimi.frontends.base import FrontEnd
from ulimi.frontends.gather import Heard, Progress, gather
from ulimi.frontends.voice import Voice
from ulimi.identifier import Identifier
from ulimi.model import Model, frontends_of
from ulimi.parallel import count_cores
from ulimi.provenance import Provenance
from ulimi.scoring.fusion import fit_fusion
from ulimi.scoring.openset import fit_open_set
from ulimi.systems.base import System
from ulimi.systems.builtin import BuiltInSystem
from ulimi.systems.registry import system_class
from ulimi.training.validation import (
    HeldOut,
    cross_validate,
    fit_systems,
    fold_clips,
    score_held_out,
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trained(Identifier):
    """An Identifier, with the scores of clips that its systems had not been fitted on."""

    validation: Trials


@dataclass(frozen=True)
class Trainer:
    """Where and how the long work is done."""

    jobs: int | None = None
    device: str = "cpu"
    progress: Progress | None = None

    def train(
        self,
        corpora: Corpora,
        systems: Sequence[System],
        languages: str | Iterable[str] | None = None,
        equal: bool = False,
    ) -> Trained:
        utterances = select(corpora, "train", languages)
        if len(labels := {utterance.language for utterance in utterances}) < 2:
            raise CorpusError(
                f"the corpus has only {labels.pop()!r}. Training needs two languages; "
                "to add one to the built-in model, use --extend"
            )
        fitted, held_out, provenance = self._fit(systems, utterances, Provenance(), corpora)
        return self._finish(calibrated(fitted, held_out, provenance, equal), held_out)

    def extend(
        self, corpora: Corpora, base: Model, languages: str | Iterable[str] | None = None
    ) -> Trained:
        """The old languages' scores are not refitted, so the old calibration still holds."""
        if not isinstance(base.systems[0], BuiltInSystem):
            raise UsageError("only tiny, base, small and models extended from them can be extended")
        utterances = relabel(select(corpora, "train", languages), base.languages, strict=True)
        fitted, held_out, provenance = self._fit(base.systems, utterances, base.provenance, corpora)
        (system,) = fitted
        assert isinstance(system, BuiltInSystem)
        whole = held_out.whole
        lift = system.further_lift(held_out.scores[0, whole], held_out.truth[whole])
        system = replace(system, lift=system.lift + lift)
        fusion = base.fusion.widened(np.searchsorted(system.languages, base.languages), len(lift))
        model = Model((system,), fusion, base.open_set, provenance)
        return self._finish(model, replace(held_out, scores=held_out.scores + lift))

    def recalibrate(self, corpora: Corpora, model: Model) -> Trained:
        """Refit the fusion and the `unknown` decision. The systems stay as they are."""
        utterances = relabel(select(corpora, "train"), model.languages)
        inside = [u for u in utterances if u.language in model.languages]
        usable = [u for u in inside if not model.provenance.has_clip(u)]
        if left := len(utterances) - len(inside):
            _log.warning("Leaving out %d clips in languages that the model does not have.", left)
        if left := len(inside) - len(usable):
            _log.warning("Leaving out %d clips that the model was fitted on.", left)
        if len(usable) < 10:
            raise CorpusError(
                f"calibration needs 10 new clips in the model's languages, and has {len(usable)}"
            )
        heard = self._hear(usable, model.frontends, {"short": _croppable(model.systems)})
        clips = [clip for one in heard for clip in one.clips]
        held_out = score_held_out(model.systems, clips)
        provenance = model.provenance.including(names_of(corpora), clips)
        provenance = replace(provenance, seconds=model.provenance.seconds)
        refitted = calibrated(model.systems, held_out, provenance)
        if missing := set(model.languages) - {clip.language for clip in clips}:
            # What is typical of some languages would make the others look unknown.
            _log.info(
                "The corpus lacks %d of the model's languages, so `unknown` is decided as before.",
                len(missing),
            )
            refitted = replace(refitted, open_set=model.open_set)
        elif refitted.open_set and model.open_set:
            open_set = replace(refitted.open_set, threshold=model.open_set.threshold)
            refitted = replace(refitted, open_set=open_set)
        return self._finish(refitted, held_out)

    def _fit(
        self,
        systems: Sequence[System],
        utterances: Sequence[Utterance],
        before: Provenance,
        corpora: Corpora,
    ) -> tuple[tuple[System, ...], HeldOut, Provenance]:
        systems = [system.with_jobs(count_cores(self.jobs)) for system in systems]
        variants: defaultdict[str, list[FrontEnd]] = defaultdict(list)
        for system in systems:
            system.check(utterances)
            for variant in system.variants:
                variants[variant] += system.frontends
        nameless = any(utterance.speaker is None for utterance in utterances)
        heard = self._hear(utterances, (*frontends_of(systems), *[Voice()] * nameless), variants)
        if silent := {u.language for u in utterances} - {one.utterance.language for one in heard}:
            raise CorpusError(f"no speech was found for {', '.join(sorted(silent))}")
        clips, folds = fold_clips(heard)
        if few := {clips[index].language for index in np.flatnonzero(folds == NEVER_HELD_OUT)}:
            raise CorpusError(
                f"too little speech in {', '.join(sorted(few))}: a language needs two clips, "
                "and does well with ten from different speakers"
            )
        held_out = cross_validate(systems, clips, folds, self.progress)
        return fit_systems(systems, clips), held_out, before.including(names_of(corpora), clips)

    def _hear(
        self,
        utterances: Sequence[Utterance],
        frontends: Collection[FrontEnd],
        variants: Mapping[str, Collection[FrontEnd]],
    ) -> list[Heard]:
        heard, causes = [], []
        for one in gather(
            utterances,
            frontends,
            variants,
            jobs=self.jobs,
            device=self.device,
            progress=self.progress,
        ):
            if one.clips:
                heard.append(one)
            else:
                causes.append(one.error or f"{one.utterance.path}: no speech")
        if not heard:
            raise CorpusError(f"none of the corpus can be used. For one, {causes[0]}")
        for cause in causes:
            _log.warning("Leaving out %s", cause)
        return heard

    def _finish(self, model: Model, held_out: HeldOut) -> Trained:
        whole = held_out.whole
        clips = [clip for clip in held_out.clips if clip.variant is None]
        validation = Trials(
            model.languages,
            model.fusion.apply(held_out.scores, held_out.seconds)[whole],
            [clip.language for clip in clips],
            [clip.utterance.id if clip.utterance else "" for clip in clips],
            held_out.seconds[whole],
            [clip.utterance.speaker if clip.utterance else None for clip in clips],
        )
        identifier = Identifier.of(model, self.jobs, self.device)
        return Trained(
            model, identifier.choice, identifier.jobs, self.device, validation=validation
        )


def configure(names: Sequence[str], options: Mapping[str, str]) -> list[System]:
    """Systems by name, with options such as `{"embedding.encoder": "small"}`."""
    chosen: dict[str, dict[str, str]] = {name.strip().lower(): {} for name in names}
    classes = {name: system_class(name) for name in chosen}
    if not chosen:
        raise UsageError("no system was named")
    for key, value in options.items():
        name, _, option = key.partition(".")
        if name not in chosen:
            raise UsageError(f"option {key!r} does not begin with {'. or '.join(chosen)}.")
        chosen[name][option] = str(value)
    return [classes[name].configure(own) for name, own in chosen.items()]


def calibrated(
    systems: Sequence[System], held_out: HeldOut, provenance: Provenance, equal: bool = False
) -> Model:
    fusion = fit_fusion(held_out.scores, held_out.seconds, held_out.truth, equal=equal)
    certain = float(fusion.scales @ [system.certain for system in systems])
    open_set = fit_open_set(
        held_out.familiarity, fusion.scales, held_out.seconds, held_out.whole, certain
    )
    return Model(tuple(systems), fusion, open_set, provenance)


def _croppable(systems: Sequence[System]) -> tuple[FrontEnd, ...]:
    return frontends_of([system for system in systems if "short" in system.variants])
