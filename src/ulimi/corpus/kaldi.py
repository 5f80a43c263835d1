"""Kaldi data directories."""

import re
from pathlib import Path

from ulimi.corpus.manifests import parse_time
from ulimi.corpus.paths import locate_from_recipe
from ulimi.corpus.pipes import Source, parse_pipe
from ulimi.corpus.textfiles import blame, numbered_lines, read_text
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError


def read_kaldi(folder: Path) -> list[Utterance]:
    """The utterances of `segments`, or of `wav.scp` where there is no such file."""
    if not (folder / "utt2lang").exists():
        raise CorpusError(f"{folder}: no utt2lang, which gives each utterance's language")
    tables = {file.name[4:]: _values(file) for file in folder.glob("utt2*") if not file.suffix}
    languages, speakers = tables.pop("lang"), tables.pop("spk", {})
    if "dur" in tables:
        tables["duration"] = tables.pop("dur")
    texts = _values(folder / "text") if (folder / "text").exists() else {}
    sources = _sources(folder)
    files = {f: locate_from_recipe(f, folder) for f in {s.file for s in sources.values()}}
    utterances = []
    for name, source in sources.items():
        if not languages.get(name):
            raise CorpusError(f"{folder / 'utt2lang'}: no language for the utterance {name!r}")
        speaker = speakers.get(name)
        utterances.append(
            Utterance(
                files[source.file],
                languages[name],
                # Kaldi's way to say that speakers are unknown is to make each utterance its own.
                speaker=speaker if speaker and speaker != name else None,
                text=texts.get(name) or None,
                start=source.start,
                end=source.end,
                channel=source.channel,
                id=name,
                columns={column.lower(): table.get(name, "") for column, table in tables.items()},
            )
        )
    if stray := [name for name in languages if name not in sources]:
        raise CorpusError(
            f"{folder / 'utt2lang'}: no audio in wav.scp or segments for {len(stray)} "
            f"of its utterances, such as {stray[0]!r}"
        )
    return utterances


def read_entries(path: Path) -> dict[str, tuple[int, str]]:
    """For each line's first word, its number and the rest of it."""
    entries: dict[str, tuple[int, str]] = {}
    for number, line in numbered_lines(read_text(path)):
        name, *rest = line.strip().split(maxsplit=1)
        if name in entries:
            raise CorpusError(f"{path}, line {number}: {name!r} is also on line {entries[name][0]}")
        entries[name] = number, "".join(rest)
    return entries


def _values(path: Path) -> dict[str, str]:
    return {name: value for name, (_, value) in read_entries(path).items()}


def _sources(folder: Path) -> dict[str, Source]:
    recordings = {}
    for name, (line, entry) in read_entries(folder / "wav.scp").items():
        with blame(folder / "wav.scp", line):
            recordings[name] = _recording(entry)
    if not (folder / "segments").exists():
        return recordings
    segments = {}
    for name, (line, entry) in read_entries(folder / "segments").items():
        with blame(folder / "segments", line):
            segments[name] = _segment(entry.split(), recordings)
    return segments


def _recording(entry: str) -> Source:
    if entry.endswith("|"):
        return parse_pipe(entry)
    if not entry:
        raise ValueError("expected a recording's id and then its file")
    if re.search(r"\.ark:\d+$", entry):
        raise ValueError("audio inside an archive cannot be read. Extract it with wav-copy.")
    return Source(entry)


def _segment(words: list[str], recordings: dict[str, Source]) -> Source:
    if len(words) not in (3, 4) or not all(word.isdecimal() for word in words[3:]):
        raise ValueError("expected: utterance recording start end [channel]")
    if words[0] not in recordings:
        raise ValueError(f"the recording {words[0]!r} is not in wav.scp")
    start, end = parse_time(words[1]), parse_time(words[2])
    source = recordings[words[0]].cut(start, None if end == -1 else end)
    return source.on_channel(int(words[3]) if words[3:] else None)
