"""Write Debian's Asterisk telephone prompts, with their texts, as train.tsv and test.tsv.

    python recipes/asterisk_corpus.py FOLDER

Each language has one voice, and English and Spanish have the same one, so the two tables cannot
have different speakers. They have different prompts: a fifth of the names are for testing, in
every language alike.
"""

import argparse
import csv
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from ulimi.corpus.textfiles import read_text

SOUNDS = Path("/usr/share/asterisk/sounds")
TEXTS = Path("/usr/share/doc")


def prompts(voice: Path) -> Iterator[tuple[str, Path, str]]:
    """The name, file and text of each prompt whose text is plainly what is said."""
    language = voice.name[:2]
    listing = TEXTS / f"asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
    for name, text in dict(re.findall(r"(?m)^([\w/-]+): *(.+)$", read_text(listing))).items():
        path = voice / f"{name}.wav"
        # Brackets hold remarks, and digits, signs and the names of letters are not spelt out.
        unspelt = re.search(r"[\d\[(<*#@]", text) or name.startswith("letters/")
        if path.is_file() and not unspelt:
            yield name, path, text


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a new folder")
    folder = parser.parse_args().folder

    tables: dict[str, list[list[object]]] = {"train": [], "test": []}
    for voice in sorted(SOUNDS.glob("*_*_*")):
        for name, path, text in prompts(voice):
            split = "train" if zlib.crc32(name.encode()) % 5 else "test"
            tables[split].append([path, voice.name[:2], voice.name.rpartition("_")[2], text])
    if not tables["test"]:
        parser.error(f"no prompts under {SOUNDS}: install asterisk-core-sounds-en-wav and the like")
    folder.mkdir(parents=True, exist_ok=True)
    if any((folder / f"{split}.tsv").exists() for split in tables):
        parser.error(f"{folder} already has these tables")
    for split, rows in tables.items():
        with (folder / f"{split}.tsv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, "excel-tab").writerows(
                [["path", "language", "speaker", "text"], *rows]
            )


if __name__ == "__main__":
    main()
