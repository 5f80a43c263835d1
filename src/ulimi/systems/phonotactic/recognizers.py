"""Tokenizers by name, and the trained recognizers that travel inside a model that uses them."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ulimi.corpus.utterance import Utterance
from ulimi.errors import UsageError
from ulimi.frontends.ngrams import Stream, split_marks
from ulimi.frontends.tokenizer import Tokenizer
from ulimi.languages import resolve
from ulimi.provenance import Provenance
from ulimi.units import Arrays

if TYPE_CHECKING:
    from ulimi.systems.hmm import HmmSystem

_NAME = re.compile(
    r"(?i)(?P<head>(?P<kind>hmm(-phones|-words|-sounds)?)(@(?P<language>[^:]+))?):"
    r"(?P<folder>.+?)(?P<adapt>\+adapt)?"
)
_KINDS: dict[str, Literal["own", "phones", "words"]] = {
    "hmm": "own",
    "hmm-phones": "phones",
    "hmm-words": "words",
    "hmm-sounds": "words",
}
_PREFIX = "recognizer"

_log = logging.getLogger(__name__)


class Shelf:
    """Reads each recognizer from its folder when it is first named, unless it was `stored`.

    A stored one is named by its number, so a saved model keeps no path and needs no other folder.
    """

    def __init__(self, stored: Mapping[str, "HmmSystem"] | None = None) -> None:
        self._closed, self._systems = stored is not None, dict(stored or {})
        self._trained_on: dict[str, Provenance] = {}

    def streams(self, names: str) -> dict[str, Stream]:
        """For names joined by commas. A recognizer gives a stream for each of its languages."""
        streams: dict[str, Stream] = {}
        for name in filter(None, map(str.strip, names.split(","))):
            base, marks = split_marks(name)
            if match := _NAME.fullmatch(base):
                streams |= self._recognized(match, marks)
            else:
                streams[name] = Stream.named(name)
        return streams

    def tokenizer(self, name: str) -> Tokenizer:
        streams = list(self.streams(name).values())
        if any(stream.spelt for stream in streams):
            raise UsageError(
                "sounds are spelt from a lattice of words and have none of their own: "
                f"in {name!r}, put words for sounds"
            )
        if marks := [mark for stream in streams for mark in stream.marks]:
            raise UsageError(f"a lattice holds no marks of prosody: take +{marks[0]} off {name!r}")
        if len(streams) != 1:
            raise UsageError(
                f"name one tokenizer of words or phones, such as hmm@en:DIR, not {name!r}"
            )
        return streams[0].tokenizer

    def _recognized(self, name: re.Match[str], marks: tuple[str, ...]) -> dict[str, Stream]:
        from ulimi.frontends.hmm_tokens import Fingerprinted, HmmTokens

        folder, head, adapted = name["folder"], name["kind"].lower(), bool(name["adapt"])
        system = self._system(folder)
        if _KINDS[head] == "words" and system.settings.tokens != "words":
            raise UsageError(f"{folder} knows no words: train it with the option hmm.tokens=words")
        model, languages = Fingerprinted.of(system.recognizer), system.languages
        tail = "+".join([str(list(self._systems).index(folder)), *["adapt"] * adapted, *marks])
        streams = {}
        for language in [resolve(name["language"], languages)] if name["language"] else languages:
            number = languages.index(language)
            tokens = HmmTokens(model, system.frontend, number, _KINDS[head], adapted)
            streams[f"{head}@{language}:{tail}"] = Stream(tokens, marks, head == "hmm-sounds")
        return streams

    def _system(self, folder: str) -> "HmmSystem":
        if folder not in self._systems and not self._closed:
            # A model inside a model: the one place where a system needs the folder's format.
            from ulimi.folder import read_model
            from ulimi.systems.hmm import HmmSystem

            model = read_model(Path(folder).expanduser())
            if not (found := [s for s in model.systems if isinstance(s, HmmSystem)]):
                raise UsageError(f"{folder} has no recognizer: train it with --system hmm")
            self._systems[folder], self._trained_on[folder] = found[0], model.provenance
        return self._systems[folder]

    def check(self, utterances: Sequence[Utterance]) -> None:
        for folder, provenance in self._trained_on.items():
            if known := sum(map(provenance.has_clip, utterances)):
                _log.warning(
                    "The recognizer in %s was trained on %d of these clips, and hears them better "
                    "than new speech. Validation and probabilities will be too hopeful.",
                    folder,
                    known,
                )

    def save(self, names: str) -> tuple[str, list[dict[str, Any]], Arrays]:
        """The names with a number for each folder, and the recognizers' settings and arrays."""

        def numbered(name: str) -> str:
            if not (match := _NAME.fullmatch(split_marks(name)[0])):
                return name
            number = list(self._systems).index(match["folder"])
            return f"{match['head']}:{number}{name[match.end('folder') :]}"

        saved = [system.save() for system in self._systems.values()]
        arrays = {
            f"{_PREFIX}{number}/{name}": array
            for number, (_, own) in enumerate(saved)
            for name, array in own.items()
        }
        renamed = ",".join(numbered(name.strip()) for name in names.split(","))
        return renamed, [settings for settings, _ in saved], arrays

    @classmethod
    def load(cls, saved: Sequence[Mapping[str, Any]], arrays: Arrays) -> "Shelf":
        from ulimi.systems.registry import system_class

        systems: dict[str, Any] = {
            str(number): system_class("hmm").load(settings, under(f"{_PREFIX}{number}/", arrays))
            for number, settings in enumerate(saved)
        }
        return cls(systems)


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
