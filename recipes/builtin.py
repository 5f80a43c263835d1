"""Fit a built-in model: Whisper's language token fused with a linear back end.

    python recipes/builtin.py COMMON_VOICE FLEURS --size base --out src/ulimi/models/base

Everything is fitted on these two corpora, by folds. Besides plain folds, each fold takes some
languages' speech away, to learn how far to trust the back end where it has heard little or
nothing. `--without` leaves languages out of everything, to measure learning them afresh.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from langcodes import Language

from ulimi.corpus.selection import names_of, select
from ulimi.folder import write_model
from ulimi.frontends.gather import gather
from ulimi.frontends.voice import Voice
from ulimi.frontends.whisper.encoder import token_languages
from ulimi.frontends.whisper.frontend import WhisperFrontEnd
from ulimi.languages import code_of
from ulimi.provenance import Provenance
from ulimi.systems.builtin import CUES, KINDS, WHISPER, BuiltInSystem
from ulimi.systems.discriminant import Discriminant, Metric
from ulimi.systems.embedding import EmbeddingSystem, statistics_of
from ulimi.systems.referee import Referee
from ulimi.systems.world import FILE, World
from ulimi.training.train import calibrated
from ulimi.training.validation import HeldOut, fold_clips, score_held_out

FOLDS = 5
SHRINKAGE = 0.6  # less than a user's corpus needs, since there is far more speech here
THRESHOLD = 0.005  # few people speak none of the built-in languages, so `unknown` should be rare

# Languages are not equally likely in real traffic, and a back end that has heard few accents takes
# one for the speaker's first language. These are set, not fitted: see docs/built-in-model.md.
WIDELY_SPOKEN = 5
ENGLISH = 10
ESPERANTO = 1 / 5  # its speakers are all learners, so the back end takes any learner for one

MORE_VARIANTS = ("telephone", "crop+noise", "speed")  # of Common Voice, for the default model
UNITS, STEPS, BATCH = 24, 3000, 128

# What each kind of trial weighs when the referee is fitted.
PLAIN = "Common Voice, by speaker"
FLEURS_SHARED = "FLEURS, languages also in Common Voice"
FLEURS_ONLY = "FLEURS, other languages"
OTHER_CORPUS = "FLEURS, trained on Common Voice alone"
LITTLE = "Common Voice, trained on FLEURS alone"
NOTHING = "languages left out"
IMPORTANCE = {
    PLAIN: 1,
    FLEURS_SHARED: 0,
    FLEURS_ONLY: 0.5,
    OTHER_CORPUS: 1.5,
    LITTLE: 0.5,
    NOTHING: 0.3,
}


class Test:
    """Held-out clips, and a system that was fitted without them."""

    def __init__(self, name, system, clips):
        self.name, self.system, self.clips = name, system, clips
        self.cues = system.cues(clips)
        self.truth = np.array([system.languages.index(clip.language) for clip in clips])
        self.whole = np.array([clip.variant is None for clip in clips])


def fit_back_end(clips, frontend, languages):
    """The system with its back end fitted and no referee yet, and the statistics."""
    found = statistics_of(clips, frontend)
    metric = Metric(found.covariance, np.sqrt(found.covariance.diagonal()), SHRINKAGE)
    centre = found.means.mean(axis=0)
    rows = [languages.index(language) for language in found.languages]
    means, directions = np.zeros((2, len(languages), len(centre)), np.float32)
    means[rows], directions[rows] = found.means, metric.discriminant(found.means, centre).directions
    tokens = {code: index for index, code in enumerate(token_languages(frontend.encoder))}
    counts = Counter(clip.language for clip in clips if clip.variant is None)
    speakers = [Language.get(code).speaking_population() for code in languages]
    reach = np.log10(np.clip(speakers, 1e7, 1e8) / 1e7)
    system = BuiltInSystem(
        frontend,
        np.array([tokens.get(language, -1) for language in languages]),
        np.array([counts[language] for language in languages]),
        means,
        Discriminant(centre, directions),
        reach,
        np.log(ESPERANTO) * (np.array(languages) == "eo"),
        None,
        languages,
    )
    return system, found


def make_tests(clips, folds, in_fleurs, frontend, languages):
    labels = np.array([clip.language for clip in clips])
    in_both = np.isin(labels, np.intersect1d(labels[in_fleurs], labels[~in_fleurs]))
    has_token = np.isin(labels, token_languages(frontend.encoder))
    turn = np.searchsorted(np.unique(labels), labels) % FOLDS
    # All the clips as they are, and a third of their altered copies.
    tested = np.array([clip.variant is None or index % 7 < 2 for index, clip in enumerate(clips)])

    def tests(held_out, keep):
        training = np.flatnonzero(~np.any(list(held_out.values()), axis=0))
        system, _ = fit_back_end([clips[i] for i in training], frontend, languages)
        for name, rows in held_out.items():
            if (rows & keep).any():
                yield Test(name, system, [clips[i] for i in np.flatnonzero(rows & keep)])

    for fold in range(FOLDS):
        out = folds == fold
        plain = {
            PLAIN: out & ~in_fleurs,
            FLEURS_SHARED: out & in_fleurs & in_both,
            FLEURS_ONLY: out & in_fleurs & ~in_both,
        }
        yield from tests(
            plain, tested | ~in_fleurs & np.array([c.variant == "short" for c in clips])
        )
        deprived = {
            NOTHING: (turn == fold) & has_token,
            LITTLE: (turn == (fold + 1) % FOLDS) & in_both & ~in_fleurs,
            OTHER_CORPUS: (turn == (fold + 2) % FOLDS) & in_both & in_fleurs,
        }
        yield from tests(deprived, tested)


def fit_referee(tests):
    """Minimise cross-entropy on the held-out clips, drawn by importance and by their odds."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    tests = [test for test in tests if IMPORTANCE[test.name]]
    cues, truth, kinds, importance = (
        torch.from_numpy(np.concatenate(parts))
        for parts in (
            [test.cues for test in tests],
            [test.truth for test in tests],
            [np.tile(test.system.kinds, (len(test.truth), 1)) for test in tests],
            [IMPORTANCE[test.name] * np.where(test.whole, 1, 0.4) for test in tests],
        )
    )
    system = tests[0].system
    odds = WIDELY_SPOKEN**system.reach * np.where(np.array(system.languages) == "en", ENGLISH, 1)
    linear, output = torch.zeros(len(KINDS), len(CUES)), torch.zeros(UNITS)
    hidden, bias = 0.2 * torch.randn(len(CUES), UNITS), 0.2 * torch.randn(len(KINDS), UNITS)
    parts = [part.requires_grad_() for part in (linear, hidden, bias, output)]
    optimiser = torch.optim.AdamW(parts, 0.03, weight_decay=0.003)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
    draws = torch.multinomial(importance * torch.from_numpy(odds)[truth], STEPS * BATCH, True)
    for batch in draws.view(STEPS, BATCH):
        optimiser.zero_grad()
        scores = Referee(*parts)(cues[batch], kinds[batch])
        torch.nn.functional.cross_entropy(scores, truth[batch]).backward()
        optimiser.step()
        schedule.step()
    referee = Referee(*(part.detach().numpy() for part in parts))
    # With `--without`, no language may show what much speech and no token is worth.
    if (much := KINDS.index("much speech")) not in system.kinds:
        for part in (referee.linear, referee.bias):
            part[much] = part[KINDS.index("little speech")]
    return referee


def accuracy(tests, name, referee=None):
    """On the clips as they are. Without a referee, the accuracy of Whisper's token alone."""
    right = []
    for test in (test for test in tests if test.name == name):
        cues = test.cues[test.whole]
        scores = (
            replace(test.system, referee=referee).weigh(cues) if referee else cues[:, :, WHISPER]
        )
        right += (scores.argmax(axis=1) == test.truth[test.whole]).tolist()
    return np.mean(right)


def keep_findable(tests, referee):
    """Lift languages with little or no speech until they are found as often as by Whisper."""
    lifts = ((LITTLE, KINDS.index("token, little speech")), (NOTHING, KINDS.index("token only")))
    for name, kind in lifts * 2:
        while accuracy(tests, name, referee) < accuracy(tests, name):
            referee.linear[kind, WHISPER] += 0.1


def hold_out_for_calibration(tests, referee):
    return HeldOut.join(
        [
            score_held_out([replace(test.system, referee=referee)], test.clips)
            for test in tests
            if test.name in (PLAIN, FLEURS_SHARED)
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("common_voice", type=Path, help="a corpus that names its speakers")
    parser.add_argument("fleurs", type=Path, help="a corpus of more languages, with less of each")
    parser.add_argument("--size", default="base", choices=["tiny", "base", "small"])
    parser.add_argument("--without", default="", help="languages to leave out, as a,b")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    frontend = WhisperFrontEnd(args.size)
    more = MORE_VARIANTS if args.size == "base" else ()
    heard = []
    for corpus, frontends, extra in (
        (args.common_voice, [frontend], more),
        (args.fleurs, [frontend, Voice()], ()),
    ):
        variants = {variant: [frontend] for variant in (*EmbeddingSystem.variants, *extra)}
        rows = [replace(u, language=code_of(u.language)) for u in select(corpus, "train")]
        rows = [u for u in rows if u.language not in args.without.split(",")]
        heard.append([one for one in gather(rows, frontends, variants) if one.clips])
    (first, first_folds), (second, second_folds) = (fold_clips(part, FOLDS) for part in heard)
    clips, folds = first + second, np.concatenate([first_folds, second_folds])
    in_fleurs = np.arange(len(clips)) >= len(first)
    languages = tuple(sorted({*token_languages(args.size), *(clip.language for clip in clips)}))

    tests = list(make_tests(clips, folds, in_fleurs, frontend, languages))
    referee = fit_referee(tests)
    keep_findable(tests, referee)
    print(f"Accuracy on folds among {len(languages)} languages{'Whisper':>14}{'fused':>8}")
    for name in IMPORTANCE:
        print(f"{name:44}{accuracy(tests, name):8.1%}{accuracy(tests, name, referee):8.1%}")

    system, statistics = fit_back_end(clips, frontend, languages)
    provenance = Provenance().including(names_of([args.common_voice, args.fleurs]), clips)
    system = replace(system, referee=referee)
    model = calibrated([system], hold_out_for_calibration(tests, referee), provenance)
    model = replace(model, open_set=replace(model.open_set, threshold=THRESHOLD))
    write_model(model, args.out, overwrite=True)
    (args.out / FILE).write_bytes(World.of(statistics).to_bytes())


if __name__ == "__main__":
    main()
