"""The results as tables of plain text, which the terminal and the report each draw their way."""

from collections.abc import Mapping
from dataclasses import dataclass

from ulimi.errors import UsageError
from ulimi.evaluation.intervals import compare
from ulimi.evaluation.summary import Summary
from ulimi.evaluation.trials import Trials

_TITLES = {
    "accuracy": "Accuracy",
    "decision_accuracy": "Accuracy, unknown as wrong",
    "unknown_rate": "Unknown, in set",
    "out_of_set_unknown_rate": "Unknown, out of set",
    "eer": "EER",
    "cavg": "Cavg",
    "min_cavg": "Cavg, minimum",
    "cavg_open": "Cavg, open set",
    "cprimary": "Cprimary",
    "min_cprimary": "Cprimary, minimum",
    "cllr": "Cllr",
    "min_cllr": "Cllr, minimum",
    "ece": "Calibration error",
}
_PERCENTAGES = ("accuracy", "rate", "eer")


@dataclass(frozen=True)
class Grid:
    """The first `labels` columns are text, and the rest are figures.

    Figures are aligned on the right, unless they are `ragged`: followed by intervals.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    labels: int = 1
    ragged: bool = False


def overview(systems: Mapping[str, Trials], summaries: Mapping[str, Summary]) -> list[Grid]:
    """Every system's figures side by side, then how each differs from the first."""
    if not systems:
        raise UsageError("there are no systems to report on")
    rows = [
        ["Clips", *(f"{s.clips:,}" for s in summaries.values())],
        ["Languages spoken", *(str(s.languages) for s in summaries.values())],
        ["Candidates", *(str(s.candidates) for s in summaries.values())],
    ]
    for name, title in _TITLES.items():
        if any(_worth_showing(name, summary) for summary in summaries.values()):
            rows.append([title, *(_with_interval(name, s) for s in summaries.values())])
    units = " or ".join(sorted({s.resampled for s in summaries.values()}))
    caption = f"In brackets: 95 % intervals, from resampling {units}."
    return [Grid("Results", ["", *summaries], rows, caption, ragged=True), *_differences(systems)]


def details(summary: Summary) -> list[Grid]:
    """One system's commonest mistakes and its breakdowns."""
    grids = []
    if pairs := summary.confusion.most_confused():
        rows = [[p.language, p.taken_for, f"{p.clips:,}", _figure("rate", p.share)] for p in pairs]
        grids.append(
            Grid("Most confused", ["Spoken", "Taken for", "Clips", "Share"], rows, labels=2)
        )
    for column, groups in summary.by.items():
        names = ["accuracy", "eer", "cavg", "cllr", "unknown_rate", "out_of_set_unknown_rate"]
        names = [name for name in names if _worth_showing(name, summary)]
        rows = [
            [g.name, f"{g.metrics.clips:,}", *(_figure(n, getattr(g.metrics, n)) for n in names)]
            for g in groups
        ]
        grids.append(
            Grid(f"By {column}", [column, "Clips", *map(_TITLES.__getitem__, names)], rows)
        )
    return grids


def system_notes(summaries: Mapping[str, Summary]) -> list[str]:
    """The summaries' notes, each with its system's name unless it holds for all of them."""
    notes = []
    for name, summary in summaries.items():
        for note in summary.notes:
            shared = all(note in other.notes for other in summaries.values())
            notes.append(note if shared else f"{name}: {note}")
    return list(dict.fromkeys(notes))


def _differences(systems: Mapping[str, Trials]) -> list[Grid]:
    (first, baseline), *others = systems.items()
    changes = {
        name: found
        for name, trials in others
        if sorted(trials.ids) == sorted(baseline.ids) and (found := compare(trials, baseline))
    }
    if not changes:
        return []
    rows = []
    for name in next(iter(changes.values())):
        cells = []
        for change in (found[name] for found in changes.values()):
            value, low, high = (
                _figure(name, v, "+") for v in (change.value, change.low, change.high)
            )
            cells.append(f"{value} [{low}, {high}]".replace(" %", "").replace("-", "−"))
        rows.append([_TITLES[name] + (", points" if name.endswith(_PERCENTAGES) else ""), *cells])
    caption = "Paired 95 % intervals. A difference whose interval holds 0 may be chance."
    return [Grid(f"Difference from {first}", ["", *changes], rows, caption, ragged=True)]


def _worth_showing(name: str, summary: Summary) -> bool:
    if name in ("decision_accuracy", "unknown_rate") and not summary.unknown_rate:
        return summary.unknown_rate is not None and summary.out_of_set_clips > 0
    return getattr(summary, name) is not None


def _with_interval(name: str, summary: Summary) -> str:
    text = _figure(name, getattr(summary, name))
    if interval := summary.intervals.get(name):
        text += f" [{_figure(name, interval.low)}, {_figure(name, interval.high)}]".replace(
            " %", ""
        )
    return text


def _figure(name: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "–"
    return f"{100 * value:{sign}.1f} %" if name.endswith(_PERCENTAGES) else f"{value:{sign}.3f}"
