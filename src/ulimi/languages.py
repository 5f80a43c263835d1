"""Language codes and names, and matching what a user typed to a model's labels.

A model's labels are any text and are never rewritten. They are only compared through their codes.
"""

import difflib
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ulimi.errors import UsageError

# Written standards and macrolanguages that sound as one language, and that CLDR keeps apart.
_SAME = {"nb": "no", "fil": "tl", "cmn": "zh", "pes": "fa", "arb": "ar", "swh": "sw", "zsm": "ms"}
# CLDR's names for the built-in languages. Asking `langcodes` for any name takes half a second.
_NAMES: dict[str, str] = json.loads(Path(__file__).with_name("language_names.json").read_bytes())
_CODES = {name.casefold(): code for code, name in _NAMES.items()} | {
    "zulu": "zu",
    "xhosa": "xh",
    "mandarin": "zh",
    "farsi": "fa",
    "frisian": "fy",
    "castilian": "es",
    "flemish": "nl",
    "haitian": "ht",
    "myanmar": "my",
    "nynorsk": "nn",
    "bokmål": "no",
    "norwegian bokmål": "no",
    "sepedi": "nso",
}
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z0-9]{2,8}))?(?:[-_][a-z0-9]{2,8})*")


@cache
def name_of(label: str) -> str:
    """The English name of a language code. Any other label is its own name."""
    if label in _NAMES or not _TAG.fullmatch(label.lower()) or not label[:2].islower():
        return _NAMES.get(label, label)

    from langcodes import Language, tag_is_valid

    return Language.get(label).display_name() if tag_is_valid(label) else label


@cache
def code_of(text: str) -> str | None:
    """The current ISO 639 code for an old code, a locale or a name, if it is any of those."""
    text = text.strip().casefold()
    if text in _NAMES or text in _CODES:
        return _CODES.get(text, text)

    from langcodes import Language, tag_is_valid
    from langcodes.data_dicts import MACROLANGUAGES

    code = None
    if (tag := _TAG.fullmatch(text)) and tag_is_valid(tag[1]):
        code = Language.get(tag[1]).language
        if MACROLANGUAGES.get(tag[2]) == code:  # as in NIST's `zho-yue`
            code = tag[2]
    elif text.isalpha():
        code = _named(text)
    return _SAME.get(code or "", code)


def _named(name: str) -> str | None:
    """The language with just this name, in English or in any other language."""
    from langcodes import find
    from language_data.names import code_to_names

    with suppress(LookupError):
        # `find` is content with a name's beginning, and would take Hinglish for Hindi.
        code = find(name).language
        if name in (known.casefold() for known in code_to_names(code).values()):
            return code
    return None


def match(text: str, labels: Sequence[str]) -> str | None:
    """The one label that `text` means, if there is exactly one."""
    if text in labels:
        return text
    typed = _fold(text)
    found = [label for label in labels if _fold(label) == typed]
    found = found or [label for label in labels if _fold(name_of(label)) == typed]
    # `en-GB` is English, but it is not `en-US`.
    rivals = [label for label in labels if not ("-" in typed and "-" in _fold(label))]
    for form in (text, typed.partition("-")[0] if _TAG.fullmatch(typed) else text):
        if not found and (code := code_of(form)):
            found = [label for label in rivals if code_of(label) == code]
    return found[0] if len(found) == 1 else None


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold().replace("_", "-")


def resolve(text: str, labels: Sequence[str], owner: str = "the model") -> str:
    """The label that `text` means, or an error that suggests one."""
    if (label := match(text, labels)) is not None:
        return label
    spellings = {form.casefold(): label for label in labels for form in (name_of(label), label)}
    spellings |= {name: code for name, code in _CODES.items() if code in labels}
    close = difflib.get_close_matches(text.strip().casefold(), spellings, n=3, cutoff=0.6)
    hints = [describe(label) for label in dict.fromkeys(spellings[form] for form in close)]
    if hints:
        advice = f"did you mean {' or '.join(hints)}?"
    else:
        advice = f"it has {', '.join(labels[:20])}{', …' if len(labels) > 20 else ''}"
    raise UsageError(f"{owner} has no language {text.strip()!r}; {advice}")


def resolve_all(
    texts: str | Iterable[str], labels: Sequence[str], owner: str = "the model"
) -> list[str]:
    """The labels that a list, or a comma-separated string, means."""
    if isinstance(texts, str):
        texts = [texts] if texts in labels else [text for text in texts.split(",") if text.strip()]
    found = list(dict.fromkeys(resolve(text, labels, owner) for text in texts))
    if not found:
        raise UsageError("the list of languages is empty")
    return found


def describe(label: str) -> str:
    return label if name_of(label) == label else f"{name_of(label)} ({label})"
