"""Fit a built-in model: Whisper's language token fused with a linear back end.

    python recipes/builtin.py COMMON_VOICE FLEURS --size base --out src/ulimi/models/base

Every choice is made on folds of these two corpora. Besides plain folds, each fold takes some
languages' speech away, to learn how far to trust the back end where it has heard little or
nothing. `--without` leaves languages out of everything, to measure learning them afresh.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from ulimi.corpus.selection import names_of, select
from ulimi.folder import write_model
from ulimi.frontends.gather import gather
from ulimi.frontends.voice import Voice
from ulimi.frontends.whisper.encoder import token_languages
from ulimi.frontends.whisper.frontend import WhisperFrontEnd
from ulimi.languages import code_of
from ulimi.provenance import Provenance
from ulimi.scoring.fusion import log_softmax
from ulimi.systems.builtin import CUES, KINDS, BuiltInSystem
from ulimi.systems.discriminant import Discriminant, Metric
from ulimi.systems.embedding import EmbeddingSystem, statistics_of
from ulimi.systems.world import FILE, World
from ulimi.training.train import calibrated
from ulimi.training.validation import HeldOut, fold_clips, score_held_out

FOLDS = 5
SHRINKAGE = 0.4  # less than a user's corpus needs, since there is far more speech here
THRESHOLD = 0.005  # few people speak none of the built-in languages, so `unknown` should be rare
ACCENT_COST = 0.003  # the accuracy on Common Voice that may be spent on accented English

# What each kind of trial weighs when the cues' weights are fitted.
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
    OTHER_CORPUS: 1,
    LITTLE: 0.5,
    NOTHING: 0.2,
}


@dataclass(frozen=True)
class Test:
    """Held-out clips, and a system that was fitted without them."""

    name: str
    system: BuiltInSystem
    clips: list

    def __post_init__(self):
        object.__setattr__(self, "cues", self.system.cues(self.clips).astype(np.float32))
        truth = [self.system.languages.index(clip.language) for clip in self.clips]
        object.__setattr__(self, "truth", np.array(truth))


def fit_back_end(clips, frontend, languages):
    """The system with its back end fitted and its cues not yet weighed, and the statistics."""
    found = statistics_of(clips, frontend)
    metric = Metric(found.covariance, np.sqrt(found.covariance.diagonal()), SHRINKAGE)
    centre = found.means.mean(axis=0)
    rows = [languages.index(language) for language in found.languages]
    means, directions = np.zeros((2, len(languages), len(centre)), np.float32)
    means[rows], directions[rows] = found.means, metric.discriminant(found.means, centre).directions
    tokens = {code: index for index, code in enumerate(token_languages(frontend.encoder))}
    counts = Counter(clip.language for clip in clips if clip.variant is None)
    system = BuiltInSystem(
        frontend,
        np.array([tokens.get(language, -1) for language in languages]),
        np.array([counts[language] for language in languages]),
        means,
        Discriminant(centre, directions),
        np.zeros((len(KINDS), len(CUES))),
        0.0,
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


def fit_weights(tests):
    """Multiclass logistic regression, with one set of weights for each kind of language."""
    tests = [test for test in tests if IMPORTANCE[test.name]]
    shape = (len(KINDS), len(CUES))
    spread = np.sqrt(np.mean([np.square(test.cues).mean(axis=(0, 1)) for test in tests], axis=0))
    total = sum(IMPORTANCE[test.name] * len(test.clips) for test in tests)

    def cost(flat):
        weights = flat.reshape(shape) / spread
        loss, gradient = 0.05 * flat @ flat, 0.1 * flat.reshape(shape)
        for test in tests:
            kinds, rows = test.system.kinds, np.arange(len(test.truth))
            posterior = log_softmax(np.einsum("nlc,lc->nl", test.cues, weights[kinds].astype("f4")))
            loss -= IMPORTANCE[test.name] * posterior[rows, test.truth].sum(dtype=float)
            error = np.exp(posterior)
            error[rows, test.truth] -= 1
            pull = np.einsum("nl,nlc->lc", error, test.cues) / spread
            np.add.at(gradient, kinds, IMPORTANCE[test.name] * pull)
        return loss / total, gradient.ravel() / total

    found = minimize(
        cost, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options={"maxiter": 300}
    )
    return found.x.reshape(shape) / spread


def accuracy(tests, name, weights=None, accent=0.0):
    """On the clips as they are. Without weights, the accuracy of Whisper's token alone."""
    right = []
    for test in (test for test in tests if test.name == name):
        if weights is None:
            scores = test.cues[:, :, CUES.index("Whisper")]
        else:
            scores = replace(test.system, weights=weights, accent=accent).weigh(test.cues)
        whole = [clip.variant is None for clip in test.clips]
        right += (scores.argmax(axis=1) == test.truth)[whole].tolist()
    return np.mean(right)


def keep_whispers_reach(tests, weights):
    """The largest bonus for English that costs little, then whatever lift languages with little
    or no speech need to be found as often as Whisper finds them."""
    plain = accuracy(tests, PLAIN, weights)
    accent = max(a for a in range(9) if accuracy(tests, PLAIN, weights, a) >= plain - ACCENT_COST)
    lifts = ((LITTLE, KINDS.index("token, little speech")), (NOTHING, KINDS.index("token only")))
    for name, kind in lifts * 2:
        while accuracy(tests, name, weights, accent) < accuracy(tests, name):
            weights[kind, CUES.index("Whisper")] += 0.1
    return weights, float(accent)


def hold_out_for_calibration(tests, weights, accent):
    parts = [
        score_held_out([replace(test.system, weights=weights, accent=accent)], test.clips)
        for test in tests
        if test.name in (PLAIN, FLEURS_SHARED)
    ]
    return HeldOut.join(parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("common_voice", type=Path, help="a corpus that names its speakers")
    parser.add_argument("fleurs", type=Path, help="a corpus of more languages, with less of each")
    parser.add_argument("--size", default="base", choices=["tiny", "base", "small"])
    parser.add_argument("--without", default="", help="languages to leave out, as a,b")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    frontend = WhisperFrontEnd(args.size)
    variants = {variant: [frontend] for variant in EmbeddingSystem.variants}
    heard = []
    for corpus, frontends in ((args.common_voice, [frontend]), (args.fleurs, [frontend, Voice()])):
        rows = [replace(u, language=code_of(u.language)) for u in select(corpus, "train")]
        rows = [u for u in rows if u.language not in args.without.split(",")]
        heard.append([one for one in gather(rows, frontends, variants) if one.clips])
    (first, first_folds), (second, second_folds) = (fold_clips(part, FOLDS) for part in heard)
    clips, folds = first + second, np.concatenate([first_folds, second_folds])
    in_fleurs = np.arange(len(clips)) >= len(first)
    languages = tuple(sorted({*token_languages(args.size), *(clip.language for clip in clips)}))

    tests = list(make_tests(clips, folds, in_fleurs, frontend, languages))
    weights, accent = keep_whispers_reach(tests, fit_weights(tests))
    print(f"Accuracy on folds among {len(languages)} languages{'Whisper':>14}{'fused':>8}")
    for name in IMPORTANCE:
        print(f"{name:44}{accuracy(tests, name):8.1%}{accuracy(tests, name, weights, accent):8.1%}")

    system, statistics = fit_back_end(clips, frontend, languages)
    provenance = Provenance().including(names_of([args.common_voice, args.fleurs]), clips)
    system = replace(system, weights=weights, accent=accent)
    model = calibrated([system], hold_out_for_calibration(tests, weights, accent), provenance)
    model = replace(model, open_set=replace(model.open_set, threshold=THRESHOLD))
    write_model(model, args.out, overwrite=True)
    (args.out / FILE).write_bytes(World.of(statistics).to_bytes())


if __name__ == "__main__":
    main()
