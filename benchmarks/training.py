"""The time that `ulimi train` takes, with no evidence cached and then again.

python benchmarks/training.py SPEECH
"""

import os
import sys
import tempfile
from pathlib import Path

from speed import timed
from tasks import table

from ulimi.frontends.whisper.store import ensure_graph

LANGUAGES = 20


def main():
    utterances = table(Path(sys.argv[1]), "commonvoice/train")
    labels = sorted({u.language for u in utterances})[:LANGUAGES]
    graphs = ensure_graph("base").parent
    for each in (5, 50):
        rows = [
            u for label in labels for u in [u for u in utterances if u.language == label][:each]
        ]
        audio = sum(float(u.columns["duration"]) for u in rows)
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ULIMI_CACHE"] = folder
            Path(folder, "graphs").symlink_to(graphs)
            lines = [
                "path\tlanguage\tspeaker",
                *(f"{u.path}\t{u.language}\t{u.speaker}" for u in rows),
            ]
            (corpus := Path(folder, "corpus.tsv")).write_text("\n".join(lines))
            command = [sys.executable, "-m", "ulimi", "train", corpus, "--out"]
            cold, again = (timed([*command, Path(folder, name)])[0] for name in ("one", "two"))
        speed = f"{cold:.1f} s ({audio / cold:.0f} × real time), again {again:.1f} s"
        print(f"{len(rows)} clips, {audio / 60:.0f} minutes: {speed}", flush=True)


if __name__ == "__main__":
    main()
