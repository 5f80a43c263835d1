"""The test sets that the benchmarks share."""

from dataclasses import replace
from pathlib import Path

from ulimi.corpus.reading import read_corpus
from ulimi.corpus.utterance import Utterance

NEW11 = ("cnh", "cv", "dv", "eo", "fy", "ga", "kab", "ky", "rm", "rw", "yue")
"""The Common Voice languages that Whisper base has no token for."""

ASTERISK = Path("/usr/share/asterisk/sounds")


def table(speech, name):
    return read_corpus(speech / f"{name}.tsv")


def known36(speech):
    return [u for u in table(speech, "commonvoice/dev") if u.language not in NEW11]


def new11(speech, split):
    return [u for u in table(speech, f"commonvoice/{split}") if u.language in NEW11]


def crops(utterances, seconds):
    """So many seconds from the middle of each clip."""
    starts = [max(0.0, (float(u.columns["duration"]) - seconds) / 2) for u in utterances]
    return [replace(u, start=s, end=s + seconds) for u, s in zip(utterances, starts, strict=True)]


def asterisk_prompts(step=4):
    """Every fourth telephone prompt of each of Debian's Asterisk voices."""
    return [
        Utterance(path, voice.name[:2], voice.name)
        for voice in sorted(ASTERISK.glob("*_*_*"))
        for path in sorted(voice.glob("*.wav"))[::step]
    ]
