"""Labels that differ only in how they were typed."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ulimi.corpus.utterance import Utterance
from ulimi.languages import describe, match

_VARIETY = re.compile(r".*[-_].*|[A-Z]{3}")
_log = logging.getLogger(__name__)


def fold_label(label: str) -> str:
    """What is left of a label without its case, spacing, width and final full stop."""
    letters = unicodedata.normalize("NFKC", label).casefold()
    shown = (c for c in letters if not c.isspace() and unicodedata.category(c) not in ("Cc", "Cf"))
    return "".join(shown).rstrip(".")


def first_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label's first spelling among those that Unicode holds to be the very same text."""
    first: dict[str, str] = {}
    return {
        label: first.setdefault(unicodedata.normalize("NFC", label), label)
        for label in dict.fromkeys(labels)
    }


def label_clashes(labels: Iterable[str]) -> list[str]:
    """A message for each language that is spelled in more than one way."""
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        spellings[fold_label(label)].append(label)
    return [
        f"the labels {' and '.join(map(repr, group))} differ only in case, spacing or "
        "punctuation. Spell them alike, or give them distinct names."
        for group in spellings.values()
        if len(group) > 1
    ]


def relabel(
    utterances: Sequence[Utterance], languages: Sequence[str], *, strict: bool = False
) -> list[Utterance]:
    """Spell each label as a model does, where it means one of the model's languages.

    With `strict`, what may name a variety stays a language of its own: `en-ZA` does not become
    English, nor `NOR`, a common tag for North African Arabic, Norwegian.
    """
    labels = sorted({u.language for u in utterances})
    known = {
        label: found
        for label in labels
        if not (strict and _VARIETY.fullmatch(label)) and (found := match(label, languages))
    }
    if read := [f"{a} as {describe(b)}" for a, b in known.items() if a.lower() != b.lower()]:
        _log.info("Reading the label %s.", ", ".join(read))
    return [replace(u, language=known.get(u.language, u.language)) for u in utterances]
