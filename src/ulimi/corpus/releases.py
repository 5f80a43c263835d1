"""Common Voice and FLEURS, as their archives unpack."""

import re
from pathlib import Path

from ulimi.corpus.tables import tab_cells
from ulimi.corpus.textfiles import numbered_lines
from ulimi.corpus.utterance import Utterance
from ulimi.errors import CorpusError

_FLEURS_ROW = re.compile(r"\d+\t[^\t\n]+\.\w+(\t[^\t\n]*){3}\t\d+\t[^\t\n]*")
# Common Voice's Hong Kong locale is spoken Cantonese; the other two follow Whisper's codes.
_CODES = {"zh-hk": "yue", "cmn": "zh", "fil": "tl"}


def language_code(locale: str) -> str:
    """`af` from FLEURS's `af_za`, and `sv` from Common Voice's `sv-SE`."""
    first = re.split(r"[_-]", locale)[0]
    return _CODES.get(locale.lower()) or _CODES.get(first, first)


def is_release_language(folder: Path) -> bool:
    """Whether the folder is laid out like one language of a release."""
    return any((folder / f"{name}.tsv").is_file() for name in ("train", "dev", "test", "validated"))


def read_release_table(path: Path, text: str) -> list[Utterance] | None:
    """The utterances of one of a release's tables, or None if the text is not one.

    Neither release quotes its cells, and their sentences hold unbalanced quotation marks.
    """
    first = text[:65536].lstrip().partition("\n")[0]
    names = set(tab_cells(first.lower()))
    in_release = "up_votes" in names or (path.parent / "clips").is_dir()
    if {"client_id", "path"} <= names and "language" not in names and in_release:
        return _read_common_voice(path, text)
    return _read_fleurs(path, text) if _FLEURS_ROW.fullmatch(first) else None


def _read_common_voice(path: Path, text: str) -> list[Utterance]:
    lines = numbered_lines(text)
    header = tab_cells(next(lines)[1].lower())
    clips, folder_name = path.parent / "clips", path.resolve().parent.name
    utterances = []
    for number, line in lines:
        row = dict(zip(header, tab_cells(line), strict=False))
        name = row.pop("path", "").removeprefix("clips/")
        if not name:
            raise CorpusError(f"{path}, line {number}: the path is empty")
        # The earliest releases leave out both the suffix and the locale.
        if not (language := language_code(row.get("locale") or folder_name)):
            raise CorpusError(f"{path}, line {number}: neither the row nor its folder has a locale")
        utterances.append(
            Utterance(
                clips / (name if "." in name else f"{name}.mp3"),
                language,
                speaker=row.pop("client_id", None) or None,
                text=row.pop("sentence", None) or None,
                id=name,
                columns=row,
            )
        )
    return utterances


def _read_fleurs(path: Path, text: str) -> list[Utterance]:
    places = (path.parent / "audio" / path.stem, path.parent / path.stem, path.parent / "audio")
    archive = path.parent / "audio" / f"{path.stem}.tar.gz"
    if archive.exists() and not any(place.is_dir() for place in places[:2]):
        raise CorpusError(f"{archive}: unpack it first: tar -xf {archive} -C {archive.parent}")
    audio = next((place for place in places if place.is_dir()), places[0])
    locale = path.absolute().parent.name
    if not (language := language_code(locale)):
        raise CorpusError(f"{path}: a FLEURS table's folder is named for its locale, as in af_za")
    utterances = []
    for number, line in numbered_lines(text):
        if not _FLEURS_ROW.fullmatch(line):
            raise CorpusError(f"{path}, line {number}: not the seven columns of a FLEURS table")
        sentence, name, _, words, _, samples, gender = tab_cells(line)
        columns = {
            "sentence_id": sentence,
            "duration": f"{float(samples) / 16_000:g}",
            "gender": gender,
            "locale": locale,
        }
        utterances.append(Utterance(audio / name, language, text=words, id=name, columns=columns))
    return utterances
