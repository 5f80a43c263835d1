"""From the corpora that a user names to checked utterances."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from ulimi.corpus.checks import check_corpus
from ulimi.corpus.paths import Split
from ulimi.corpus.reading import read_corpus
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError
from ulimi.languages import resolve_all

CorpusPath: TypeAlias = str | os.PathLike[str]
Corpora: TypeAlias = CorpusPath | Sequence[CorpusPath | Utterance]
"""A corpus, several, or utterances."""

_log = logging.getLogger(__name__)


def select(
    corpora: Corpora, split: Split, languages: str | Iterable[str] | None = None
) -> list[Utterance]:
    """The utterances in these languages, or all. Every problem is reported at once."""
    utterances: list[Utterance] = []
    for corpus in _listed(corpora):
        utterances += (
            [corpus] if isinstance(corpus, Utterance) else read_corpus(Path(corpus), split=split)
        )
    if not utterances:
        raise CorpusError("no utterances were given")
    if languages is not None:
        labels = sorted({utterance.language for utterance in utterances})
        wanted = set(resolve_all(languages, labels, "the corpus"))
        utterances = [utterance for utterance in utterances if utterance.language in wanted]
    findings = check_corpus(utterances, training=split == "train")
    for warning in findings.warnings:
        _log.warning("%s", warning)
    findings.raise_errors()
    return findings.utterances


def names_of(corpora: Corpora) -> list[str]:
    """The last two parts of each path: enough to recognise, without describing the machine."""
    paths = [Path(c).resolve() for c in _listed(corpora) if not isinstance(c, Utterance)]
    return [f"{path.parent.name}/{path.name}" for path in paths]


def _listed(corpora: Corpora) -> Sequence[CorpusPath | Utterance]:
    return [corpora] if isinstance(corpora, str | os.PathLike) else corpora
