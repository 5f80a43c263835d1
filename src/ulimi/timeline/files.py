"""Files made from a timeline, which never replace a file that is already there."""

import filecmp
import os
import re
import wave
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePath

import numpy as np

from ulimi.audio.decode import Audio
from ulimi.errors import UlimiError
from ulimi.storage import beside
from ulimi.timeline.stretches import Timeline
from ulimi.units import SAMPLE_RATE

_BLOCK = 30.0
_CUT = re.compile(r"_\d{5,}\.\d{3}-\d{5,}\.\d{3}(\.\d+)?\.wav$")
_LONGEST_NAME = 200  # bytes, which leaves room for times and a suffix


def common_folder(names: Iterable[str]) -> Path | None:
    folders = {os.path.dirname(os.path.abspath(name)) for name in names}  # noqa: PTH100, PTH120
    return Path(os.path.commonpath(folders)) if len(folders) > 1 else None


def stem_of(timeline: Timeline, root: Path | None = None) -> str:
    """What the recording's files are called. Its folders below `root` keep namesakes apart."""
    channel = "" if timeline.channel is None else f".channel{timeline.channel}"
    path = PurePath(os.path.relpath(timeline.path, root) if root else PurePath(timeline.path).name)
    return "/".join(map(_safe, [*path.parent.parts, path.stem])) + channel


def is_cut(name: str, folder: Path) -> bool:
    return bool(_CUT.search(name)) and Path(name).resolve().is_relative_to(folder.resolve())


def write_text(path: Path, text: str) -> Path:
    """The path that was written, which has a number added if `path` holds something else."""
    with _draft(path) as draft:
        draft.write_text(text, "utf-8", "backslashreplace")
        return _keep(draft, path)


def cut(audio: Audio, timeline: Timeline, folder: Path, root: Path | None = None) -> list[Path]:
    """Write each stretch as FOLDER/LANGUAGE/NAME_START-END.wav, in 16 bits at 16 kHz."""
    channels = list(range(audio.channels)) if timeline.channel is None else [timeline.channel]
    paths = []
    for stretch in timeline.stretches:
        name = f"{stem_of(timeline, root)}_{stretch.start:09.3f}-{stretch.end:09.3f}.wav"
        path = folder / _safe(stretch.language) / name
        with _draft(path) as draft:
            with wave.open(str(draft), "wb") as file:
                file.setparams((len(channels), 2, SAMPLE_RATE, 0, "NONE", ""))
                for start in np.arange(stretch.start, stretch.end, _BLOCK).tolist():
                    block = audio.read(start, min(stretch.end, start + _BLOCK))[channels].T
                    samples = np.rint(block * 32768).clip(-32768, 32767).astype(np.int16)
                    file.writeframes(samples.tobytes())
            paths.append(_keep(draft, path))
    return paths


def _safe(text: str) -> str:
    """A name that stays in its folder, and that every file system takes."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]|^\.', "_", text) or "_"
    return name.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore").replace("?", "_")


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    draft = beside(path.with_name("draft"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UlimiError(f"{path}: cannot be written: {error.strerror or error}") from error


def _keep(draft: Path, path: Path) -> Path:
    """Give the draft the first free name, unless a file there has just this content already."""
    for number in count(1):
        name = path if number == 1 else path.with_stem(f"{path.stem}.{number}")
        try:
            name.touch(exist_ok=False)  # claims the name, even against another process
        except FileExistsError:
            if name.is_file() and filecmp.cmp(draft, name, shallow=False):
                break
        else:
            draft.replace(name)
            break
    return name
