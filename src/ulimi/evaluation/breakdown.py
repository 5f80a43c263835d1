"""The figures for each language, each duration, or each value of a column."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ulimi.corpus.tables import column_name
from ulimi.errors import UsageError
from ulimi.evaluation.metrics import Metrics, measure
from ulimi.evaluation.trials import Trials
from ulimi.units import Floats

NO_VALUE = "(none)"
_DURATION_EDGES = (2, 3, 5, 10, 30)
_MAX_NUMERIC_VALUES = 8
_BINS = 5


@dataclass(frozen=True)
class Group:
    name: str
    metrics: Metrics


def break_down(trials: Trials, column: str) -> list[Group]:
    """The metrics of each group of clips, with every candidate still in play."""
    rows = defaultdict(list)
    for row, key in enumerate(_keys(trials, column_name(column))):
        rows[key].append(row)
    return [Group(key[1], measure(trials.take(rows[key]))) for key in sorted(rows)]


def check_columns(
    by: Sequence[str],
    rows: Sequence[Mapping[str, str]] | None,
    speakers: Sequence[str | None] | None,
    timed: bool | np.bool_,
) -> None:
    """Refuse a column that the clips do not have."""
    available = {"language", *(name for row in rows or () for name in row)}
    available |= {"speaker"} if speakers is not None and any(speakers) else set()
    available |= {"duration"} if timed else set()
    for column in by:
        if column_name(column) not in available:
            names = ", ".join(sorted(available))
            raise UsageError(
                f"no column {column!r} to break the results down by. There are: {names}"
            )


def durations(trials: Trials) -> Floats:
    """Each clip's seconds, from the trials or else their `duration` column. NaN where unknown."""
    if trials.seconds is not None:
        return trials.seconds
    return np.array([_number(cell) for cell in _cells(trials, "duration")])


def _keys(trials: Trials, column: str) -> list[tuple[float, str]]:
    """For each clip, its group's place in the order and its name."""
    if column == "language":
        return _text_keys(trials.labels)
    if column == "speaker" and trials.speakers is not None and any(trials.speakers):
        return _text_keys(trials.speakers)
    if column == "duration" and np.isfinite(seconds := durations(trials)).any():
        return _duration_keys(seconds)
    check_columns([column], trials.columns, trials.speakers, np.isfinite(durations(trials)).any())
    cells = _cells(trials, column)
    values = np.array([_number(cell) for cell in cells])
    given = np.array([cell.lower() not in ("", "-", "na", "n/a", "nan") for cell in cells])
    if given.any() and np.isfinite(values[given]).all() and not column.endswith("_id"):
        return _numeric_keys(values)
    return _text_keys(cells)


def _cells(trials: Trials, column: str) -> list[str]:
    return [row.get(column, "") for row in trials.columns or [{}] * len(trials)]


def _number(cell: str) -> float:
    try:
        return float(cell.removesuffix("%"))
    except ValueError:
        return math.nan


def _text_keys(cells: Sequence[str | None]) -> list[tuple[float, str]]:
    return [(0, cell) if cell else (math.inf, NO_VALUE) for cell in cells]


def _duration_keys(seconds: Floats) -> list[tuple[float, str]]:
    edges = _DURATION_EDGES
    between = [f"{low} to {high} s" for low, high in pairwise(edges)]
    names = [f"under {edges[0]} s", *between, f"{edges[-1]} s or more"]
    return _binned_keys(seconds, np.searchsorted(edges, seconds, side="right").tolist(), names)


def _numeric_keys(values: Floats) -> list[tuple[float, str]]:
    """A group for each value if there are few, and otherwise five of about equal size."""
    known = np.sort(values[np.isfinite(values)])
    distinct = np.unique(known)
    tops = distinct.tolist()
    if len(distinct) > _MAX_NUMERIC_VALUES:
        # Each bin takes its share of what is left, so a common value such as 0 costs only one.
        tops, rest = [], known
        while len(rest):
            tops.append(rest[math.ceil(len(rest) / (_BINS - len(tops))) - 1])
            rest = rest[rest > tops[-1]]
    bottoms = [distinct[0], *(distinct[distinct > top][0] for top in tops[:-1])]
    names = [
        f"{low:.10g}" if low == high else f"{low:.10g} to {high:.10g}"
        for low, high in zip(bottoms, tops, strict=True)
    ]
    return _binned_keys(values, np.searchsorted(tops, values).tolist(), names)


def _binned_keys(values: Floats, bins: list[int], names: list[str]) -> list[tuple[float, str]]:
    return [
        (index, names[index]) if math.isfinite(value) else (math.inf, NO_VALUE)
        for value, index in zip(values, bins, strict=True)
    ]
