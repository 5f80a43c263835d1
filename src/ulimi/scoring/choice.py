"""What the caller knows beforehand: the candidates, their priors and the `unknown` threshold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ulimi.errors import UsageError
from ulimi.languages import resolve, resolve_all
from ulimi.units import Floats


@dataclass(frozen=True, eq=False)
class Choice:
    """`columns` picks the candidates from a model's languages, and `log_prior` weighs them."""

    columns: list[int]
    log_prior: Floats
    threshold: float


def make_choice(
    labels: Sequence[str],
    languages: str | Iterable[str] | None,
    prior: Mapping[str, float] | None,
    threshold: float,
) -> Choice:
    """Candidates that have no prior of their own share what is left equally."""
    if not 0 <= threshold <= 1:
        raise UsageError(f"the threshold is between 0 and 1, not {threshold:g}")
    candidates = list(labels) if languages is None else resolve_all(languages, labels)
    given: dict[str, float] = {}
    for text, chance in (prior or {}).items():
        label = resolve(text, labels)
        if label not in candidates:
            raise UsageError(f"{text!r} has a prior but is not among the chosen languages")
        if label in given:
            raise UsageError(f"{text!r} has two priors")
        if not 0 <= chance <= 1:
            raise UsageError(f"the prior of {text!r} is between 0 and 1, not {chance:g}")
        given[label] = chance
    left = 1 - sum(given.values())
    if left < -1e-6:
        raise UsageError(f"the priors add up to {1 - left:g}, which is more than 1")
    share = left / max(1, len(candidates) - len(given))
    chances = {label: given.get(label, share) for label in candidates}
    possible = {label: chance for label, chance in chances.items() if chance > 1e-12}
    if not possible:
        raise UsageError("every language has a prior of 0")
    columns = [labels.index(label) for label in possible]
    return Choice(columns, np.log(list(possible.values())), threshold)
