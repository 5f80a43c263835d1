"""A picture of a timeline: the waveform, coloured by language."""

import io
import re
import warnings
from pathlib import Path, PurePath

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ulimi.audio.decode import Audio
from ulimi.errors import UlimiError, UsageError
from ulimi.escaping import printable
from ulimi.languages import name_of
from ulimi.storage import write_atomically
from ulimi.timeline.stretches import Timeline
from ulimi.units import Floats

_COLUMNS = 1200
_BLOCK = 30.0
_MAKER = "Ulimi timeline"
_MAKER_KEYS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}
_SIGNED = re.compile(rb"(Software\0|<dc:title>|/Creator \()" + _MAKER.encode())


def check_plot(path: Path) -> None:
    """Before the long work. Only an earlier plot may be replaced."""
    if path.suffix.lower() not in _MAKER_KEYS:
        raise UsageError(f"{path}: a plot's name ends in {', '.join(_MAKER_KEYS)}")
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"{path}: not a file in a folder that exists")
    if path.exists() and not (path.is_file() and _SIGNED.search(path.read_bytes())):
        raise UsageError(f"{path}: this would overwrite a file that is not a plot of a timeline")


def write_plot(path: Path, timeline: Timeline, audio: Audio) -> None:
    check_plot(path)
    suffix, picture = path.suffix.lower(), io.BytesIO()
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = _draw(timeline, _peaks(audio, timeline.channel))
        figure.savefig(picture, format=suffix[1:], dpi=120, metadata={_MAKER_KEYS[suffix]: _MAKER})
    try:
        write_atomically(path, picture.getvalue())
    except OSError as error:
        raise UlimiError(f"{path}: cannot be written: {error.strerror}") from error


def _peaks(audio: Audio, channel: int | None) -> Floats:
    """The highest sample in each column of the picture, from 0 to 1."""
    peaks = np.zeros(_COLUMNS)
    for start in np.arange(0, audio.duration, _BLOCK).tolist():
        end = min(start + _BLOCK, audio.duration)
        block = np.abs(audio.read(start, end))
        level = block.max(axis=0) if channel is None else block[channel]
        times = np.linspace(start, end, len(level), endpoint=False)
        np.maximum.at(peaks, (times / audio.duration * _COLUMNS).astype(int), level.astype(float))
    return np.asarray(peaks / max(peaks.max(), 1e-12))


def _draw(timeline: Timeline, peaks: Floats) -> Figure:
    unit, scale = ("s", 1) if timeline.duration < 300 else ("min", 60)
    times = (np.arange(_COLUMNS) + 0.5) * timeline.duration / _COLUMNS / scale
    figure = Figure((8, 2.1), layout="constrained")
    axes = figure.subplots()
    axes.fill_between(times, -peaks, peaks, color="#c4c4c4", linewidth=0.4)
    legend = []
    for language, colour in timeline.colours.items():
        own = [one for one in timeline.stretches if one.language == language]
        spans = [(one.start / scale, one.seconds / scale) for one in own]
        inside = np.any([(times >= at) & (times < at + width) for at, width in spans], axis=0)
        axes.fill_between(times, -peaks, peaks, where=inside, color=colour, linewidth=0.4)
        axes.broken_barh(spans, (-1.5, 0.38), color=colour, linewidth=0)
        name = printable(name_of(language))
        legend.append(Patch(color=colour, label=f" {name} {100 * timeline.shares[language]:.0f} %"))
        for one in own:
            text = f"{name}  {one.probability:.2f}".replace("1.00", ">0.99")
            if one.seconds / timeline.duration > 0.0095 * (len(text) + 1):
                middle = (one.start + one.end) / 2 / scale
                axes.text(middle, -1.32, text, color="white", size=8, ha="center", va="center")
    if legend:
        axes.legend(
            handles=legend[:6], ncols=6, frameon=False, loc="lower right", bbox_to_anchor=(1, 0.95)
        )
    axes.set_title(printable(PurePath(timeline.path).name)[:60], loc="left", size=10)
    axes.set(xlim=(0, timeline.duration / scale), ylim=(-1.55, 1.05), yticks=[])
    axes.set_xlabel(f"Time ({unit})")
    axes.spines[["left", "right", "top"]].set_visible(False)
    return figure
