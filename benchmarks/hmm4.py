"""The `hmm` system on `hmm4`: accuracy, letter errors, and one pass against four.

    python benchmarks/hmm4.py SPEECH [--folds] [NAME...]

It trains on Common Voice's `train.tsv` and tests on `dev.tsv`. With `--folds` it tests on five
folds of the training speakers, which is where settings are chosen.
"""

import argparse
import time
from itertools import compress
from pathlib import Path

import numpy as np
from tasks import table

from ulimi.corpus.folds import assign_folds
from ulimi.frontends.gather import gather
from ulimi.hmm.accuracy import error_rate
from ulimi.systems.hmm import HmmSystem

LANGUAGES = ("cs", "en", "nl", "pl")
PAPER = {"preset": "paper"}
CONFIGURATIONS = {
    "default": {},
    "words": {"tokens": "words", "order": "2"},
    **{name: {"criterion": name} for name in ("hd1", "hd2", "full")},
    "mfcc": {"features": "mfcc"},
    "paper": PAPER,
    **{f"paper-{name}": PAPER | {"criterion": name} for name in ("hd1", "hd2", "full")},
}


def timed(decoder, frames):
    start = time.process_time()
    return decoder.decode(frames), time.process_time() - start


def trials(options, training, test, apart):
    """For each test utterance, what the single pass finds and what the separate ones do."""
    system = HmmSystem.configure(options)
    clips = [clip for one in gather(training, system.frontends, jobs=1) for clip in one.clips]
    recognizer = system.fit(clips).recognizer
    single = [recognizer.decoder]
    separate = [recognizer.build([number]) for number in range(len(LANGUAGES) * apart)]
    references = system.sources.transcripts(test)
    for one in gather(list(references), system.frontends, jobs=1):
        frames = np.concatenate([clip.evidence[system.frontend]["frames"] for clip in one.clips])
        for decoder in single + separate:
            decoder.decode(frames[:5])  # so that nothing is loaded or built while it is timed
        (found, seconds), *others = (timed(decoder, frames) for decoder in single + separate)
        yield {
            "right": LANGUAGES[found.language] == one.utterance.language,
            "tokens": (
                system.sources.tokens(references[one.utterance]),
                [token.text for token in found.spoken],
            ),
            "seconds": (
                seconds,
                sum(taken for _, taken in others),
                sum(c.seconds for c in one.clips),
            ),
            "agrees": apart and found.language == np.argmax([other.score for other, _ in others]),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(CONFIGURATIONS))
    parser.add_argument("--folds", action="store_true")
    given = parser.parse_intermixed_args()
    training, test = (
        [u for u in table(given.speech, f"commonvoice/{split}") if u.language in LANGUAGES]
        for split in ("train", "dev")
    )
    splits = [(training, test)]
    if given.folds:
        folds = assign_folds([u.language for u in training], [u.speaker for u in training])
        splits = [
            (list(compress(training, folds != fold)), list(compress(training, folds == fold)))
            for fold in range(5)
        ]
    for name in given.names or CONFIGURATIONS:
        apart = name in ("default", "paper")
        rows = [row for split in splits for row in trials(CONFIGURATIONS[name], *split, apart)]
        right, agrees = (np.mean([row[key] for row in rows]) for key in ("right", "agrees"))
        one, four, speech = np.sum([row["seconds"] for row in rows], axis=0)
        print(
            f"{name}: {right:.1%} of {len(rows)} languages right, "
            f"{error_rate(row['tokens'] for row in rows):.1%} of tokens wrong, "
            f"searched at {speech / one:.0f} × real time",
            f"| {four / one:.1f} × as fast as apart, and agrees on {agrees:.1%}" * apart,
            flush=True,
        )


if __name__ == "__main__":
    main()
