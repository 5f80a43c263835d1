"""Peak memory of hearing a corpus and training HMMs on it, for one hour of speech and for ten.

    python benchmarks/hmm_memory.py SPEECH

The speech is `accented`, repeated. The model's size is held, so that only the corpus grows.
"""

import sys
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from tasks import table

from ulimi.frontends.gather import gather
from ulimi.systems.hmm import HmmSystem


def train(speech, hours):
    rows, seconds = [], 0.0
    for number, utterance in enumerate(cycle(table(speech, "accented/train"))):
        if (seconds := seconds + float(utterance.columns["duration"])) > 3600 * hours:
            break
        rows.append(replace(utterance, id=str(number)))
    options = {"features": "mfcc", "states": "500", "gaussians": "1"}
    system = HmmSystem.configure(options | {"lexicon": str(speech / "accented/lexicon.txt")})
    system.fit([clip for one in gather(rows, system.frontends, jobs=1) for clip in one.clips])


def main():
    if len(sys.argv) > 2:
        return train(Path(sys.argv[1]), float(sys.argv[2]))
    from speed import timed

    for hours in (1, 10):
        _, megabytes, _ = timed([sys.executable, __file__, sys.argv[1], str(hours)])
        print(f"{hours} h: {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
