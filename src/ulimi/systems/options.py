"""Settings to and from the text that a user types and a model stores."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from typing import Any, Literal, get_args, get_origin

from ulimi.errors import UsageError
from ulimi.lattice.scales import parse_number

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@contextmanager
def naming(system: str) -> Iterator[None]:
    """Say which system a wrong option belongs to."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{system}: {error}") from None


def apply_options(system: str, presets: Mapping[str, Any], options: Mapping[str, str]) -> Any:
    """The preset that `preset` names, or the default one, with the other options' values."""
    given = {name.lower().replace("-", "_"): text.strip() for name, text in options.items()}
    with naming(system):
        settings = presets[_parse("preset", given.pop("preset", "default"), tuple(presets))]
        kinds = {field.name: field.type for field in fields(settings)}
        if unknown := given.keys() - kinds.keys():
            raise UsageError(f"no option {min(unknown)!r}: choose from preset, {', '.join(kinds)}")
        return replace(settings, **{n: _parse(n, text, kinds[n]) for n, text in given.items()})


def as_options(settings: Any) -> dict[str, str]:
    """Every setting, so that a saved model does not change when the defaults do."""
    return {name: "auto" if v is None else str(v) for name, v in asdict(settings).items()}


def _parse(name: str, text: str, kind: Any) -> Any:
    if get_origin(kind) is Literal:
        kind = get_args(kind)
    try:
        if isinstance(kind, tuple):
            return kind[kind.index(text.lower())]
        if kind is bool:
            return _TRUTHS[text.lower()]
        if kind in (str, int):
            return kind(text)
        return None if text.lower() == "auto" and kind is not float else parse_number(text)
    except (ValueError, KeyError):
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        choices = " or ".join(kind) if isinstance(kind, tuple) else wanted
        raise UsageError(f"{name} must be {choices}, not {text!r}") from None
