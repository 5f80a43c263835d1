"""Score files in the layout of NIST's Language Recognition Evaluations, and their keys."""

import csv
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np

from ulimi.corpus.kaldi import read_entries
from ulimi.corpus.labels import first_spellings, fold_label, label_clashes
from ulimi.corpus.manifests import find_fields, labelled_rows
from ulimi.corpus.reading import read_corpus
from ulimi.corpus.tables import Table, column_name, parse_table
from ulimi.corpus.textfiles import blame, holds_json, numbered_lines, read_text
from ulimi.errors import CorpusError
from ulimi.escaping import escape_cell, unescape_cell
from ulimi.evaluation.trials import Trials
from ulimi.units import Floats

_STARTS_AS_NUMBER = re.compile(r"[-+−(]?([.,]?\d|inf$|nan$)", re.IGNORECASE)
_LARGEST_SCORE = 1e30


@dataclass(frozen=True)
class _Truth:
    """One row of a key."""

    id: str
    language: str
    speaker: str | None = None
    columns: dict[str, str] = field(default_factory=dict)


def write_scores(path: Path, trials: Trials) -> None:
    """Write a TSV with `segmentid` and then a column of log likelihoods for each language."""
    try:
        with Path(path).open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerow(["segmentid", *map(escape_cell, trials.languages)])
            for name, scores in zip(trials.ids, trials.scores, strict=True):
                writer.writerow([escape_cell(name), *scores.tolist()])
    except OSError as error:
        raise CorpusError(f"{path}: cannot be written: {error.strerror}") from error


def read_trials(key: Path, scores: Path) -> Trials:
    """The scores of each clip in the key, which is a table of ids and languages or any corpus."""
    key, scores = Path(key), Path(scores)
    truths = _read_key(key)
    languages, ids, matrix = _read_scores(scores, {truth.language for truth in truths})
    rows = _match([truth.id for truth in truths], ids)
    if missing := [truth.id for truth in truths if truth.id not in rows]:
        raise CorpusError(
            f"{scores}: no scores for {len(missing)} of the {len(truths)} clips in {key}, "
            f"such as {', '.join(map(repr, missing[:5]))}. Its first id is {ids[0]!r}."
        )
    labels = first_spellings(truth.language for truth in truths)
    spelling = {fold_label(label): label for label in labels.values()}
    return Trials(
        [spelling.get(fold_label(language), language) for language in languages],
        matrix[[rows[truth.id] for truth in truths]],
        [labels[truth.language] for truth in truths],
        [truth.id for truth in truths],
        speakers=[truth.speaker for truth in truths],
        columns=[truth.columns for truth in truths],
    )


def _match(wanted: list[str], ids: list[str]) -> dict[str, int]:
    """The row for each id. One side may add a folder or a suffix, where that leaves no doubt."""
    rows = {name: row for row, name in enumerate(ids)}
    if not any(name in rows for name in wanted):
        ours, theirs = ([PurePosixPath(name).stem for name in names] for names in (wanted, ids))
        stems = {stem: row for row, stem in enumerate(theirs)}
        if len(stems) == len(ids) and len(set(ours)) == len(wanted):
            return {n: stems[stem] for n, stem in zip(wanted, ours, strict=True) if stem in stems}
    return rows


def _read_key(path: Path) -> list[_Truth]:
    truths = None if path.is_dir() else _read_plain_key(path)
    if truths is None:
        truths = []
        for u in read_corpus(path, split="test"):
            span = {} if u.end is None else {"duration": f"{u.end - u.start:g}"}
            truths.append(_Truth(u.id, u.language, u.speaker, {**u.columns, **span}))
    if not truths:
        raise CorpusError(f"{path}: the key lists no clips")
    _refuse_repeats(path, [truth.id for truth in truths], [truth.language for truth in truths])
    return truths


def _read_plain_key(path: Path) -> list[_Truth] | None:
    """A key that names no audio, or None if the file should be read as a corpus."""
    text = read_text(path)
    table = parse_table(path, text, _is_key_header)
    if table is None:
        lines = [line.split() for _, line in numbered_lines(text)]
        if path.name == "wav.scp" or holds_json(text) or any(len(words) != 2 for words in lines):
            return None
        if lines and find_fields([column_name(lines[0][0])]):
            raise CorpusError(f"{path}: the header has no 'language' column")
        return [_Truth(name, language) for name, (_, language) in read_entries(path).items()]
    if "path" in find_fields(table.names):
        return None
    truths = []
    for line, cells, others in labelled_rows(table):
        if not cells["id"]:
            raise CorpusError(f"{path}, line {line}: the id is empty")
        truths.append(_Truth(cells["id"], cells["language"], cells.get("speaker"), others))
    return truths


def _is_key_header(names: list[str]) -> bool:
    found = find_fields(names)
    return "language" in found and ("id" in found or "path" in found)


def _id_column(names: list[str]) -> str | None:
    # `id` is also Indonesian, so it names the clips only as a last resort, and as the first column.
    found = find_fields([name for name in names if name != "id"])
    first = next(filter(None, names), None)
    return found.get("id") or found.get("path") or (first if first == "id" else None)


def _read_scores(path: Path, labels: set[str]) -> tuple[list[str], list[str], Floats]:
    text = read_text(path)
    table = parse_table(path, text, lambda names: len(names) > 2 and bool(_id_column(names)))
    if table is None:
        raise CorpusError(f"{path}: no header with 'segmentid' and then two or more languages")
    if not table.rows:
        raise CorpusError(f"{path}: there are no scores under the header")
    id_column = table.names.index(_id_column(table.names) or "")
    columns = [
        i
        for i, cell in enumerate(table.header)
        if i != id_column and (cell in labels or _holds_scores(table, i))
    ]
    if len(columns) < 2:
        raise CorpusError(f"{path}: fewer than two columns hold scores")
    languages = [unescape_cell(table.header[i]) for i in columns]
    ids = [unescape_cell(cells[id_column]) for _, cells in table.rows]
    _refuse_repeats(path, ids, languages)
    matrix = np.empty((len(ids), len(languages)))
    for row, (line, cells) in enumerate(table.rows):
        with blame(path, line):
            matrix[row] = [_score(table, cells[i], table.header[i]) for i in columns]
    return languages, ids, matrix


def _holds_scores(table: Table, column: int) -> bool:
    """Row numbers, durations and remarks may stand among the scores."""
    name = table.names[column]
    if not name or "duration" in name or set(find_fields([name])) - {"id"}:
        return False
    cells = [row[column] for _, row in table.rows]
    return not any(cells) or any(map(_STARTS_AS_NUMBER.match, cells))


def _score(table: Table, cell: str, language: str) -> float:
    try:
        score = table.number(cell)
    except ValueError as error:
        raise ValueError(f"the score for {language}: {error if cell else 'missing'}") from None
    if not (abs(score) <= _LARGEST_SCORE or score == -math.inf):
        raise ValueError(f"the score for {language}: {cell!r} is not a log likelihood")
    return score


def _refuse_repeats(path: Path, ids: list[str], labels: list[str]) -> None:
    repeats = [f"{name!r} is listed {n} times" for name, n in Counter(ids).items() if n > 1]
    if problems := label_clashes(first_spellings(labels).values()) + repeats[:5]:
        raise CorpusError("\n".join(f"{path}: {problem}" for problem in problems))
