"""Train a recognizer of one language, to serve as a tokenizer for the n-gram systems.

    python recipes/recognizer.py CORPUS... --language en --out DIR --option tokens=words

`ulimi train` needs two languages, because it also learns to tell them apart. The options are those
of the `hmm` system. The lexicon `cmudict` is the one that comes with PocketSphinx.
"""

import argparse
from pathlib import Path

import numpy as np
import pocketsphinx

from ulimi.corpus.selection import names_of, select
from ulimi.folder import check_destination, write_model
from ulimi.frontends.gather import gather
from ulimi.model import Model
from ulimi.parallel import count_cores
from ulimi.provenance import Provenance
from ulimi.scoring.fusion import Fusion
from ulimi.systems.hmm import HmmSystem


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpora", type=Path, nargs="+", metavar="CORPUS")
    parser.add_argument("--language", required=True, help="the rows to keep")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--option", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()

    options = dict(option.split("=", 1) for option in arguments.option)
    if options.get("lexicon") == "cmudict":
        options["lexicon"] = pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")
    check_destination(arguments.out, overwrite=False)
    system = HmmSystem.configure(options).with_jobs(count_cores(arguments.jobs))
    utterances = select(arguments.corpora, "train", [arguments.language])
    system.check(utterances)
    heard = gather(utterances, system.frontends, jobs=arguments.jobs)
    clips = [clip for one in heard for clip in one.clips]
    provenance = Provenance().including(names_of(arguments.corpora), clips)
    unchanged = Fusion(np.ones(1), np.zeros(1), np.zeros(1), np.ones(1))
    write_model(Model((system.fit(clips),), unchanged, None, provenance), arguments.out)


if __name__ == "__main__":
    main()
