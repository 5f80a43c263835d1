"""A folder for each language."""

import re
from pathlib import Path

from ulimi.audio.files import AUDIO_SUFFIXES, find_files
from ulimi.corpus.paths import (
    ALL_SPLIT_NAMES,
    FOLDER_LATTICE_SUFFIXES,
    Split,
    best_split_name,
    visible,
    without_gz,
)
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError

_SPEAKER = re.compile(r"(speaker|spkr?|talker|voice|reader)([\W_]+\w.*|\d.*|[a-rt-z])|id\d+", re.I)
_SUFFIXES = AUDIO_SUFFIXES | FOLDER_LATTICE_SUFFIXES
_AUDIO_FOLDERS = ("audio", "clips", "wav", "wavs", "recordings")


def split_folder(folder: Path, split: Split) -> Path | None:
    """The sub-folder for the split, if the folder is divided into splits."""
    children = {p.name.lower(): p for p in visible(folder) if p.is_dir()}
    present = ALL_SPLIT_NAMES & set(children)
    # One such name among others may be a language: `val` is Valencian to some.
    if not present or (len(present) == 1 < len(children) and not present & {"train", "test"}):
        return None
    chosen = best_split_name(present, split)
    if chosen is None:
        raise CorpusError(f"{folder}: no {split} folder. Name the folder to read.")
    return children[chosen]


def read_language_folders(root: Path, split: Split) -> list[Utterance]:
    entries = visible(root)
    if loose := [p for p in entries if p.suffix.lower() in AUDIO_SUFFIXES and p.is_file()]:
        raise CorpusError(
            f"{root}: no language for {len(loose)} of its clips, such as {loose[0].name}. "
            "Put each clip in a folder named after its language, or name a table that lists them."
        )
    utterances = []
    for folder in filter(Path.is_dir, entries):
        files = _clips(split_folder(folder, split) or folder)
        if files and folder.name.lower() in _AUDIO_FOLDERS:
            raise CorpusError(
                f"{folder}: {folder.name!r} is not a language. Name the table that lists these "
                "clips, or a folder that holds a folder for each language."
            )
        for file in files:
            inner = file.relative_to(folder).parts[:-1]
            speaker = _speaker(inner)
            utterances.append(
                Utterance(
                    file,
                    folder.name.strip(),
                    # Each language numbers its own speakers.
                    speaker=speaker and f"{folder.name}/{speaker}",
                    id=file.relative_to(root).as_posix(),
                    columns={"folder": "/".join(inner)} if inner else {},
                )
            )
    return utterances


def _clips(folder: Path) -> list[Path]:
    """The audio and lattice files. A lattice named like a recording is only its side file."""
    files = find_files(folder, _SUFFIXES)
    audio = {file for file in files if file.suffix.lower() in AUDIO_SUFFIXES}
    stems = {file.with_suffix("") for file in audio}
    return [
        file for file in files if file in audio or without_gz(file).with_suffix("") not in stems
    ]


def _speaker(folders: tuple[str, ...]) -> str | None:
    """Sub-folders may as well be days or sources, and false speakers would flatter the folds."""
    for parent, name in zip(("", *folders), folders, strict=False):
        if parent.lower() == "speakers" or _SPEAKER.fullmatch(name):
            return name
    return None
