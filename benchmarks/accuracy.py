"""Accuracy and calibration of the built-in models, and of models trained from little speech.

    python benchmarks/accuracy.py SPEECH built-in [--model base]
    python benchmarks/accuracy.py SPEECH learning --unaware DIR
    python benchmarks/accuracy.py SPEECH voices

SPEECH is laid out as docs/benchmarks.md says. DIR is a built-in model that `recipes/builtin.py`
fitted without the eleven new languages.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from tasks import NEW11, asterisk_prompts, crops, known36, new11, table

import ulimi
from ulimi.evaluation.metrics import measure
from ulimi.evaluation.run import run
from ulimi.loading import whisper_alone
from ulimi.systems.world import read_world
from ulimi.training.train import Trainer


def test(identifier, utterances):
    return measure(run(identifier, utterances).trials)


def built_in(speech, size, quick):
    ours, whisper = ulimi.load(size), ulimi.Identifier.of(whisper_alone(size))
    dev, known = table(speech, "commonvoice/dev"), known36(speech)
    sets = {"known36": known, "accented English": table(speech, "accented/dev")}
    if not quick:
        sets |= {
            "telephone prompts": asterisk_prompts(),
            "known36, 1 s crops": crops(known, 1),
            "known36, 2 s crops": crops(known, 2),
            "all47": dev,
            "all47, 2 s crops": crops(dev, 2),
        }
    print(f"{size:20}{'clips':>6}{'Whisper':>9}{'Ulimi':>8}{'ECE: Whisper':>14}{'Ulimi':>7}")
    for name, utterances in sets.items():
        old, new = test(whisper, utterances), test(ours, utterances)
        accuracies = f"{old.decision_accuracy:9.1%}{new.decision_accuracy:8.1%}"
        print(f"{name:20}{new.clips:6}{accuracies}{old.ece:14.3f}{new.ece:7.3f}", flush=True)


def learning(speech, unaware):
    options = {"embedding.world": str(unaware)}
    if set(NEW11) & set(read_world(unaware).languages):
        raise SystemExit(f"{unaware} has heard some of {', '.join(NEW11)}")
    train, dev = new11(speech, "train"), table(speech, "commonvoice/dev")
    found = test(ulimi.train(train, options=options), dev)
    print(
        f"new11: {found.accuracy:.1%}, ECE {found.ece:.3f}; unknown for {found.unknown_rate:.1%} "
        f"of its own clips and {found.out_of_set_unknown_rate:.1%} of the others"
    )

    draws = []
    for random in map(np.random.default_rng, range(10)):
        shuffled = [train[index] for index in random.permutation(len(train))]
        few = [u for label in NEW11 for u in [u for u in shuffled if u.language == label][:10]]
        draws.append(test(ulimi.train(few, options=options), new11(speech, "dev")).accuracy)
    print(f"new11, 10 clips: {np.mean(draws):.1%} ({min(draws):.1%} to {max(draws):.1%})")

    before = ulimi.load(unaware)
    base = replace(before.model, systems=(replace(before.model.systems[0], world=unaware),))
    after = Trainer().extend(train, base)
    old, new = (test(model, known36(speech)).decision_accuracy for model in (before, after))
    added = test(after, new11(speech, "dev")).decision_accuracy
    print(f"extended by new11: {added:.1%} on them; known36 from {old:.1%} to {new:.1%}")

    everything = table(speech, "commonvoice/train")
    model = ulimi.train(everything)
    found, cropped = test(model, dev), test(model, crops(dev, 2))
    print(f"all47: {found.accuracy:.1%}, ECE {found.ece:.3f}, on 2 s crops {cropped.ece:.3f}")
    # The shipped world has heard FLEURS, so a model that is tested on FLEURS must do without it.
    model = ulimi.train(everything, options={"embedding.world": "none"})
    print(f"all47 on FLEURS: {test(model, table(speech, 'fleurs/dev')).accuracy:.1%}")


def voices(speech):
    """Cross-validated accuracy with the speakers named, hidden, and wrongly all distinct."""
    named = new11(speech, "train") + new11(speech, "dev")
    for name, utterances in {
        "folds by speaker": named,
        "speakers hidden, folds by voice": [replace(u, speaker=None) for u in named],
        "folds by clip": [replace(u, speaker=str(u.path)) for u in named],
    }.items():
        model = ulimi.train(utterances, options={"embedding.world": "none"})
        print(f"{name}: {model.validation.right.mean():.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("part", choices=["built-in", "learning", "voices"])
    parser.add_argument("--model", default="base")
    parser.add_argument("--quick", action="store_true", help="only known36 and accented English")
    parser.add_argument("--unaware", type=Path)
    args = parser.parse_args()
    logging.getLogger("ulimi").setLevel(logging.ERROR)
    if args.part == "built-in":
        built_in(args.speech, args.model, args.quick)
    elif args.part == "voices":
        voices(args.speech)
    else:
        learning(args.speech, args.unaware)


if __name__ == "__main__":
    main()
