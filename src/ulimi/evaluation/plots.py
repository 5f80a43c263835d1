"""The report's charts, as SVG.

No name of a system or language is drawn here. The page sets those as HTML, where the browser has
fonts for every script and nothing is read as mathematics.
"""

import io
from collections.abc import Sequence
from itertools import cycle, islice
from typing import Literal, TypeAlias

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from ulimi.evaluation.calibration import ReliabilityBin
from ulimi.evaluation.metrics import Tally
from ulimi.evaluation.trials import Trials
from ulimi.timeline.stretches import COLOURS
from ulimi.units import Floats

Pen: TypeAlias = tuple[str, Literal["solid", "dashed", "dotted"]]

_DET_PERCENTAGES = (0.1, 0.5, 1, 2, 5, 10, 20, 40, 60)


def pens(count: int) -> list[Pen]:
    """A colour and a kind of line for each system."""
    kinds: tuple[Literal["solid", "dashed", "dotted"], ...] = ("solid", "dashed", "dotted")
    return list(islice(cycle((colour, kind) for kind in kinds for colour in COLOURS), count))


def det_plot(systems: Sequence[Trials]) -> str:
    """Misses against false alarms over all trials, on normal deviate scales, with each EER."""
    ticks = ndtri(np.array(_DET_PERCENTAGES) / 100)
    labels = [f"{percentage:g}" for percentage in _DET_PERCENTAGES]
    figure, axes = _square("False alarms (%)", "Misses (%)", ticks, labels)

    def deviate(rates: Floats) -> Floats:
        # A rate below the chart's range runs along its edge, so that a perfect system shows.
        return np.asarray(np.maximum(ndtri(np.minimum(rates, 0.9999)), ticks[0]))

    for trials, (colour, kind) in zip(systems, pens(len(systems)), strict=True):
        if not trials.in_set.any():
            continue
        tally = Tally(trials)
        roc = tally.roc(tally.once)
        misses, false_alarms = map(deviate, roc.rates())
        axes.plot(
            false_alarms, misses, color=colour, linestyle=kind, drawstyle="steps-pre", zorder=3
        )
        eer = deviate(np.array([roc.eer()]))
        axes.plot(eer, eer, "o", color=colour, markeredgecolor="white", clip_on=False, zorder=4)
    return _svg(figure)


def reliability_plot(systems: Sequence[Sequence[ReliabilityBin]]) -> str:
    """Accuracy against the probability of the best language. The diagonal is calibrated."""
    ticks = np.linspace(0, 1, 6)
    labels = [f"{100 * tick:.0f}" for tick in ticks]
    figure, axes = _square("Probability of the best language (%)", "Accuracy (%)", ticks, labels)
    for bins, (colour, kind) in zip(systems, pens(len(systems)), strict=True):
        x, y = [b.probability for b in bins], [b.accuracy for b in bins]
        axes.plot(x, y, color=colour, linestyle=kind, marker="o", ms=4, clip_on=False, zorder=3)
    return _svg(figure)


def _square(x_title: str, y_title: str, ticks: Floats, labels: list[str]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.add_subplot(aspect="equal", xlabel=x_title, ylabel=y_title)
    limits = ticks[0], ticks[-1]
    axes.plot(limits, limits, color="#9aa3ad", linewidth=0.8, linestyle=(0, (4, 4)))
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=limits, ylim=limits)
    axes.grid(color="#e6e9ed")
    axes.tick_params(length=0, pad=6)
    for spine in axes.spines.values():
        spine.set_color("#c5cbd3")
    return figure, axes


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    # A fixed salt and no date make the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "ulimi"}):
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
