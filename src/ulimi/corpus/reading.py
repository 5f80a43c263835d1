"""Telling which form a corpus has, and reading it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ulimi.audio.files import AUDIO_SUFFIXES
from ulimi.corpus.folders import read_language_folders, split_folder
from ulimi.corpus.kaldi import read_kaldi
from ulimi.corpus.labels import first_spellings, label_clashes
from ulimi.corpus.lhotse import manifests_in, read_lhotse
from ulimi.corpus.manifests import read_manifest
from ulimi.corpus.paths import ALL_SPLIT_NAMES, SPLIT_NAMES, Split, best_split_name, visible
from ulimi.corpus.releases import is_release_language, read_release_table
from ulimi.corpus.textfiles import read_text
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError, UsageError

_TABLE_SUFFIXES = (".tsv", ".csv", ".jsonl")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers", ".parquet")


def read_corpus(path: Path, *, split: Split = "train") -> list[Utterance]:
    """The utterances of a corpus in any supported form, each with an id of its own.

    `split` says which part to take from a folder that is divided into training and test data.
    No audio is opened: `check_corpus` finds the missing files.
    """
    if split not in SPLIT_NAMES:
        raise UsageError(f"split is 'train' or 'test', not {split!r}")
    path = Path(path)
    try:
        utterances = _read_folder(path, split) if path.is_dir() else _read_file(path)
    except OSError as error:
        raise CorpusError(f"{error.filename or path}: cannot be read: {error.strerror}") from error
    if not utterances:
        raise CorpusError(f"{path}: no utterances found")
    spellings = first_spellings(u.language for u in utterances)
    if clashes := label_clashes(spellings.values()):
        raise CorpusError("\n".join(f"{path}: {clash}" for clash in clashes))
    return list(_tidy(utterances, spellings))


def _read_file(path: Path) -> list[Utterance]:
    if path.name == "wav.scp":
        return read_kaldi(path.parent)
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise CorpusError(f"{path}: save this table as CSV or TSV first")
    if path.suffix.lower() in AUDIO_SUFFIXES:
        raise CorpusError(f"{path}: a corpus is a table or a folder, not one recording")
    text = read_text(path)
    for read in (read_lhotse, read_release_table):
        if (utterances := read(path, text)) is not None:
            return utterances
    return read_manifest(path, text)


def _read_folder(folder: Path, split: Split) -> list[Utterance]:
    if (folder / "wav.scp").exists():
        return read_kaldi(folder)
    if files := manifests_in(folder, split) or _split_tables(folder, split):
        return [utterance for file in files for utterance in _read_file(file)]
    if part := split_folder(folder, split):
        return _read_folder(part, split)
    return read_language_folders(folder, split)


def _split_tables(folder: Path, split: Split, depth: int = 2) -> list[Path]:
    """The split's table in this folder, or in each language's folder of a release."""
    entries = visible(folder)
    tables = {p.stem.lower(): p for p in entries if p.suffix.lower() in _TABLE_SUFFIXES}
    if chosen := best_split_name(tables, split):
        return [tables[chosen]]
    if ALL_SPLIT_NAMES & set(tables) or is_release_language(folder):
        names = ", ".join(table.name for table in tables.values())
        raise CorpusError(f"{folder}: no table for {split}. Name the one to read: {names}")
    children = [p for p in entries if p.is_dir()]
    if not (inner := [child for child in children if is_release_language(child)]):
        # Releases unpack into a wrapper: `cv-corpus-…/`, or FLEURS's `data/`.
        inner = [p for p in children if p.name == "data" or p.name.startswith("cv-corpus")]
    return [t for child in inner if depth for t in _split_tables(child, split, depth - 1)]


def _tidy(utterances: list[Utterance], spellings: dict[str, str]) -> Iterator[Utterance]:
    """Give each utterance an id of its own, and each language one encoding of its accents."""
    seen: Counter[str] = Counter()
    for u in utterances:
        seen[u.id] += 1
        name, language = u.id if seen[u.id] == 1 else f"{u.id}#{seen[u.id]}", spellings[u.language]
        yield (
            u if (name, language) == (u.id, u.language) else replace(u, id=name, language=language)
        )
