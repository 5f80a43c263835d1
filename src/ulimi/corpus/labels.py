"""Labels that differ only in how they were typed."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def fold_label(label: str) -> str:
    """What is left of a label without its case, spacing and choice of Unicode form."""
    letters = unicodedata.normalize("NFKC", label).casefold()
    return "".join(c for c in letters if not c.isspace() and unicodedata.category(c) != "Cf")


def label_clashes(labels: Iterable[str]) -> list[str]:
    """A message for each language that is spelled in more than one way."""
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        spellings[fold_label(label)].append(label)
    return [
        f"the labels {' and '.join(map(repr, group))} differ only in case, spacing or Unicode "
        "form. Spell them alike, or give them distinct names."
        for group in spellings.values()
        if len(group) > 1
    ]
