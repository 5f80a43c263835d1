"""A picture of a lattice's likeliest arcs."""

import logging
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ulimi.errors import LatticeError, UsageError
from ulimi.lattice.graph import Lattice
from ulimi.lattice.paths import best_path, longest, posteriors
from ulimi.lattice.scales import Scales

_log = logging.getLogger(__name__)

_FORMATS = (".svg", ".png", ".pdf")
_LETTER = 0.075  # inches
_ROW = 0.32
_WIDEST = 60.0

_Bar = tuple[float, float, str]
"""A start, an end and a word."""


def draw(lattice: Lattice, scales: Scales, path: Path, words: int = 60) -> None:
    """Each word as a bar over its time, darker when likelier, with the best path on top.

    Arcs with one word and one span are one bar, whose posterior is their sum. Without times, a
    node's place is the most words that can come before it.
    """
    if path.suffix.lower() not in _FORMATS:
        raise UsageError(f"{path}: a picture's name ends in {', '.join(_FORMATS)}")
    timed = len(lattice.times) > 0
    lattice = lattice if timed else _with_places(lattice)
    bars: dict[_Bar, float] = defaultdict(float)
    chances = posteriors(lattice, scales)[lattice.spoken]
    for bar, posterior in zip(_bars(lattice), chances, strict=True):
        bars[bar] += posterior
    on_best = _bars(best_path(lattice, scales))[:words]
    until = on_best[-1][1] if len(on_best) == words else np.inf
    others = [bar for bar in bars if bar not in on_best and bar[0] < until]
    others.sort(key=bars.__getitem__, reverse=True)
    rows = [on_best, *_stack(others[: words - len(on_best)])]

    shown = [bar for row in rows for bar in row]
    span = max((end for _, end, _ in shown), default=1) - min((b[0] for b in shown), default=0)
    needs = [_LETTER * (len(w) + 1) * span / max(end - start, 1e-3) for start, end, w in shown]
    width = np.clip(np.quantile(needs or [0], 0.9), 6, _WIDEST)
    figure = Figure(figsize=(width, 1 + _ROW * len(rows)), layout="constrained")
    axes, shade = figure.subplots(), matplotlib.colormaps["Blues"]
    for height, row in enumerate(rows):
        for start, end, word in row:
            posterior = bars[start, end, word]
            axes.barh(height, end - start, 0.85, start, color=shade(0.1 + 0.5 * posterior), ec="w")
            text = f"{word}\n{posterior:.2g}"
            axes.text(
                (start + end) / 2, height, text, ha="center", va="center", size=7, parse_math=False
            )
    axes.set(yticks=[0], yticklabels=["best path"], xlabel="seconds" if timed else "words")
    axes.invert_yaxis()
    axes.spines[["left", "right", "top"]].set_visible(False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    # Left as text in SVG, the words are drawn by the viewer's fonts, which know more scripts.
    as_text = matplotlib.rc_context({"svg.fonttype": "none"})
    try:
        with as_text, warnings.catch_warnings(record=True, action="always") as raised:
            figure.savefig(path)
    except OSError as error:
        raise LatticeError(f"{path}: {error.strerror}") from None
    if path.suffix.lower() != ".svg" and any("Glyph" in str(w.message) for w in raised or ()):
        _log.warning("%s: the font lacks some letters; an .svg picture will show them.", path)


def _bars(lattice: Lattice) -> list[_Bar]:
    """One for each arc that carries a word."""
    arcs = lattice.take(lattice.spoken)
    starts, ends = arcs.times[arcs.source].tolist(), arcs.times[arcs.target].tolist()
    return list(zip(starts, ends, (arcs.words[label] for label in arcs.label), strict=True))


def _with_places(lattice: Lattice) -> Lattice:
    steps = lattice.spoken.astype(float)
    return replace(lattice, times=longest(lattice.source, lattice.target, steps, lattice.nodes)[0])


def _stack(bars: list[_Bar]) -> list[list[_Bar]]:
    """Put each bar in the first row where it overlaps no other."""
    rows: list[list[_Bar]] = []
    for bar in bars:
        for row in rows:
            if all(bar[1] <= other[0] or other[1] <= bar[0] for other in row):
                row.append(bar)
                break
        else:
            rows.append([bar])
    return rows
