"""A timeline as text that other programs read."""

import html
import json
import re
from pathlib import PurePath

from ulimi.escaping import printable
from ulimi.languages import describe
from ulimi.timeline.stretches import Timeline


def json_lines(timeline: Timeline) -> str:
    channel = {} if timeline.channel is None else {"channel": timeline.channel}
    rows = ({"path": timeline.path} | one.to_json() | channel for one in timeline.stretches)
    return "".join(json.dumps(row) + "\n" for row in rows)


def rttm_field(text: str) -> str:
    """RTTM has no quoting, so a field can hold no space."""
    return printable(re.sub(r"\s", "_", text))


def recording_id(path: str) -> str:
    return rttm_field(PurePath(path).stem)


def rttm(timeline: Timeline) -> str:
    """The language stands in the speaker's field, where diarization tools look for a label."""
    where = f"{recording_id(timeline.path)} {(timeline.channel or 0) + 1}"
    return "".join(
        f"SPEAKER {where} {one.start:.3f} {one.seconds:.3f} <NA> <NA> "
        f"{rttm_field(one.language)} {one.probability:.3f} <NA>\n"
        for one in timeline.stretches
    )


def textgrid(timeline: Timeline) -> str:
    """Praat's long form, with one tier. Its intervals must cover the recording without a gap."""
    intervals, now = [], 0.0
    for stretch in timeline.stretches:
        intervals += [(now, stretch.start, ""), (stretch.start, stretch.end, stretch.language)]
        now = stretch.end
    end = max(now, round(timeline.duration, 3), 0.001)
    intervals = [one for one in (*intervals, (now, end, "")) if one[0] < one[1]]
    lines = [
        *('File type = "ooTextFile"', 'Object class = "TextGrid"', ""),
        *("xmin = 0", f"xmax = {end}", "tiers? <exists>", "size = 1", "item []:", "    item [1]:"),
        '        class = "IntervalTier"',
        '        name = "language"',
        "        xmin = 0",
        f"        xmax = {end}",
        f"        intervals: size = {len(intervals)}",
    ]
    for number, (start, stop, label) in enumerate(intervals, 1):
        quoted = printable(label).replace('"', '""')
        lines += [
            f"        intervals [{number}]:",
            f"            xmin = {start}",
            f"            xmax = {stop}",
            f'            text = "{quoted}"',
        ]
    return "\n".join(lines) + "\n"


def srt(timeline: Timeline) -> str:
    """Subtitles that name the language. Players read tags in them, so the name is escaped."""
    return "".join(
        f"{number}\n{_clock(one.start)} --> {_clock(one.end)}\n"
        f"{html.escape(printable(' '.join(describe(one.language).split())), quote=False)}\n\n"
        for number, one in enumerate(timeline.stretches, 1)
    )


def _clock(time: float) -> str:
    seconds, milliseconds = divmod(round(time * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},{milliseconds:03}"
