"""The tables and DET figure of Campbell, Richardson and Reynolds (2007), for any corpus.

    python recipes/word_lattices.py TRAIN TEST --languages en,es,fa,hi,ja,ta,zh --det det.svg

Tables 1 to 3 follow the paper: its kernel, no calibration, and fusion by an equal sum. Table 4 is
Ulimi's own systems, calibrated and fused as `ulimi train` does it. Each is measured on TEST, and
with --folds on five folds of speakers over TRAIN and TEST together. EERs are in per cent.

With --recognizer, a model that Ulimi trained is the tokenizer: `passes` is the paper's Table 1
with its adapted pass, and the `hmm` tables are Ulimi's own systems.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import DetCurveDisplay

from ulimi.corpus.folds import assign_folds
from ulimi.corpus.selection import select
from ulimi.corpus.utterance import Utterance
from ulimi.evaluation.detection import Roc, log_likelihood_ratios, threshold_bins
from ulimi.evaluation.intervals import bootstrap, compare
from ulimi.evaluation.trials import Trials
from ulimi.folder import read_model
from ulimi.frontends.base import Clip
from ulimi.frontends.gather import Heard, gather
from ulimi.model import durations
from ulimi.scoring.fusion import fit_fusion
from ulimi.systems.base import System
from ulimi.systems.registry import system_class
from ulimi.training.validation import HeldOut, cross_validate, fit_systems, fold_clips
from ulimi.units import Floats

JOINED_SECONDS = 30.0

# A system is written as its name and its options.
WORDS, PHONES = "word-svm preset=paper", "phone-svm preset=paper"
EXPONENTS = "1/6 1 1, 1/12 1 1, 1/12 1 2, 1/12 1 5, 1/12 1 1000, 1/12 0 5, 0 1 5"
CTC = "phone-svm tokenizers=ctc"
# DIR stands for the folder that --recognizer names.
OWN_WORDS = "tokenizers=hmm-words:DIR"
HMM_WORDS, HMM_PHONES = (
    f"word-svm {OWN_WORDS},hmm-sounds:DIR",
    "phone-svm tokenizers=hmm-phones:DIR",
)
# The built-in model's statistics are left out: they may have been fitted on these very speakers.
EMBEDDING = "embedding world=none"

TABLES: dict[str, dict[str, list[str]]] = {
    "1": {"1-best": [f"{WORDS} paths=best"], "lattice": [WORDS]},
    "2": {
        "α {}, β {}, γ {}".format(*row.split()): [
            WORDS + " alpha={} beta={} gamma={}".format(*row.split())
        ]
        for row in EXPONENTS.split(",")
    },
    "3": {
        "STT log likelihood": ["stt-likelihood"],
        "phone SVM": [PHONES],
        "word SVM": [WORDS],
        "phone and word SVMs": [PHONES, WORDS],
    },
    "4": {
        "word-svm, 1-best": ["word-svm paths=best"],
        "word-svm": ["word-svm"],
        "phone-svm": ["phone-svm"],
        "word-svm + phone-svm": ["word-svm", "phone-svm"],
    },
    "passes": {
        "1-best": [f"{WORDS} {OWN_WORDS} paths=best"],
        "UDEC": [f"{WORDS} {OWN_WORDS}"],
        "ADEC": [f"{WORDS} {OWN_WORDS}+adapt"],
        "UDEC log likelihood": ["stt-likelihood tokenizer=hmm-words:DIR"],
        "ADEC log likelihood": ["stt-likelihood tokenizer=hmm-words:DIR+adapt"],
    },
    "hmm-phones": {
        "HMM pprlm": ["pprlm tokenizers=hmm-phones:DIR"],
        "HMM phone-svm": [HMM_PHONES],
    },
    "hmm": {
        "phone-svm": ["phone-svm"],
        "HMM word-svm": [HMM_WORDS],
        "HMM phone-svm": [HMM_PHONES],
        "HMM word-svm + HMM phone-svm": [HMM_WORDS, HMM_PHONES],
        "HMM word-svm + phone-svm": [HMM_WORDS, "phone-svm"],
    },
    "hmm-ctc": {
        "HMM word-svm": [HMM_WORDS],
        "CTC phone-svm": [CTC],
        "HMM word-svm + CTC phone-svm": [HMM_WORDS, CTC],
    },
    "prlm": {"prlm, 1-best": ["prlm paths=best"], "prlm": ["prlm"], "pprlm": ["pprlm"]},
    "ctc": {
        "CTC phone-svm, 1-best": [f"{CTC} paths=best"],
        "CTC phone-svm": [CTC],
        "word-svm + CTC phone-svm": ["word-svm", CTC],
        "word-svm + phone-svm + CTC phone-svm": ["word-svm", "phone-svm", CTC],
    },
    "embedding": {
        "embedding": [EMBEDDING],
        "embedding + word-svm + phone-svm": [EMBEDDING, "word-svm", "phone-svm"],
    },
}
AS_IN_THE_PAPER = ("1", "2", "3", "passes")


@dataclass
class Split:
    """Training and test speech with no speaker in common, and the scores worked out so far."""

    train: list[Utterance]
    test: list[Utterance]
    scores: dict[str, Floats] = field(default_factory=dict)
    held_out: dict[str, HeldOut] = field(default_factory=dict)


class Experiment:
    def __init__(
        self, utterances: Sequence[Utterance], english: str, recognizer: str, jobs: int | None
    ) -> None:
        self.english, self.recognizer, self.jobs = english, recognizer, jobs
        self.utterances = utterances
        self.languages = sorted({utterance.language for utterance in utterances})
        self._heard: dict[str, dict[Utterance, Heard]] = {}

    def system(self, written: str) -> System:
        name, *options = written.split()
        if name == "stt-likelihood":
            options.append(f"language={self.english}")
        pairs = (option.replace("DIR", self.recognizer).split("=", 1) for option in options)
        return system_class(name).configure(dict(pairs))

    def heard(self, written: str, utterances: Sequence[Utterance]) -> list[Heard]:
        """What this system hears in those of the utterances that have speech."""
        if written not in self._heard:
            system = self.system(written)
            variants = dict.fromkeys(system.variants, system.frontends)
            everything = gather(self.utterances, system.frontends, variants, jobs=self.jobs)
            self._heard[written] = {one.utterance: one for one in everything}
        return [one for u in utterances if (one := self._heard[written][u]).clips]

    def clips(self, written: str, utterances: Sequence[Utterance]) -> list[Clip]:
        heard = self.heard(written, utterances)
        return [clip for one in heard for clip in one.clips if clip.variant is None]

    def score(self, members: list[str], split: Split, calibrate: bool) -> Floats:
        for written in members:
            system = self.system(written)
            clips, folds = fold_clips(self.heard(written, split.train))
            if written not in split.scores:
                (fitted,) = fit_systems([system], clips)
                split.scores[written] = fitted.score(self.clips(written, split.test))
            if calibrate and written not in split.held_out:
                split.held_out[written] = cross_validate([system], clips, folds)
        scores = np.stack([split.scores[written] for written in members])
        if not calibrate:
            return np.asarray(scores.sum(axis=0))
        parts = [split.held_out[written] for written in members]
        held_out = np.stack([part.scores[0, part.whole] for part in parts])
        whole = parts[0].whole
        fusion = fit_fusion(held_out, parts[0].seconds[whole], parts[0].truth[whole])
        return fusion.apply(scores, durations(self.clips(members[0], split.test)))

    def trials(self, members: list[str], splits: list[Split], calibrate: bool) -> dict[str, Trials]:
        """Trials for the utterances as they are, and for each speaker's joined toward 30 s."""
        scores = np.concatenate([self.score(members, split, calibrate) for split in splits])
        clips = [clip for split in splits for clip in self.clips(members[0], split.test)]
        return {
            name: pooled(self.languages, scores, clips, groups(clips, seconds))
            for name, seconds in (("clips", 0.0), ("joined", JOINED_SECONDS))
        }


def groups(clips: list[Clip], seconds: float) -> list[list[int]]:
    """Each speaker's windows in runs of whole utterances, closed once they reach `seconds`."""
    runs: defaultdict[object, list[list[int]]] = defaultdict(lambda: [[]])
    for index, clip in enumerate(clips):
        own = runs[clip.language, clip.utterance.speaker or clip.utterance]
        is_new = own[-1] and clips[own[-1][-1]].utterance != clip.utterance
        if is_new and sum(clips[at].seconds for at in own[-1]) >= seconds:
            own.append([])
        own[-1].append(index)
    return [run for own in runs.values() for run in own]


def pooled(
    languages: list[str], scores: Floats, clips: list[Clip], runs: list[list[int]]
) -> Trials:
    """A run's score is its windows' mean by duration, as equation 12 gives for pooled counts."""
    seconds = durations(clips)
    return Trials(
        languages,
        np.array([np.average(scores[run], axis=0, weights=seconds[run]) for run in runs]),
        [clips[run[0]].language for run in runs],
        [str(run[0]) for run in runs],
        np.array([seconds[run].sum() for run in runs]),
        [clips[run[0]].utterance.speaker for run in runs],
    )


def detections(trials: Trials, language: str | None) -> tuple[Floats, Floats]:
    """Which trials are targets, and their log likelihood ratios: for one language, or for all."""
    columns = slice(None) if language is None else [list(trials.languages).index(language)]
    is_target = np.eye(len(trials.languages), dtype=bool)[trials.truth]
    return is_target[:, columns].ravel(), log_likelihood_ratios(trials.scores)[:, columns].ravel()


def eer(trials: Trials, language: str | None) -> str:
    is_target, ratios = detections(trials, language)
    bins, count = threshold_bins(ratios[is_target], ratios)
    sides = (np.bincount(bins[side], minlength=count) for side in (is_target, ~is_target))
    return f"{100 * Roc.from_counts(*sides).eer():.1f}"


def draw(results: dict[str, dict[str, Trials]], tasks: dict[str, str | None], path: Path) -> None:
    figure = Figure(figsize=(4.5 * len(tasks), 8.5), layout="constrained")
    for row, length in zip(
        figure.subplots(2, len(tasks), squeeze=False), ("clips", "joined"), strict=True
    ):
        for axes, (task, language) in zip(row, tasks.items(), strict=True):
            for name, trials in results.items():
                found = detections(trials[length], language)
                DetCurveDisplay.from_predictions(*found, name=name, ax=axes)
            limits = -2.4, 0.9  # normal deviates, from below 1 % to above 80 %
            axes.set(title=f"{task}, {length}", xlim=limits, ylim=limits)
            axes.set(xlabel="False alarms", ylabel="Misses")
            axes.grid(color="0.9")
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def report(
    experiment: Experiment, splits: list[Split], tables: list[str], det: Path | None
) -> None:
    tasks: dict[str, str | None] = {"all languages": None}
    if experiment.english in experiment.languages:
        tasks = {"English or not": experiment.english} | tasks
    columns = [(length, task) for length in ("clips", "joined") for task in tasks]
    alone: dict[str, Trials] = {}
    for table in tables:
        print(f"\n| Table {table} |", " | ".join(f"{t}, {n}" for n, t in columns), "| 95 % |")
        print("|---" * (len(columns) + 2) + "|")
        results = {}
        for name, members in TABLES[table].items():
            detects_english = members[0].startswith("stt-likelihood")
            if detects_english and len(tasks) == 1:
                continue
            trials = experiment.trials(members, splits, table not in AS_IN_THE_PAPER)
            cells = [
                "" if detects_english and tasks[task] is None else eer(trials[length], tasks[task])
                for length, task in columns
            ]
            remark = "" if detects_english else interval(trials["clips"], members, alone)
            print(f"| {name} |", " | ".join(cells), f"| {remark} |", flush=True)
            if not detects_english:
                results[name] = trials
        if det and table == "3":
            draw(results, tasks, det)
    for length, last in trials.items():
        print(f"\n{length}: {len(last)} trials, {last.seconds.mean():.1f} s of speech on average")


def interval(trials: Trials, members: list[str], alone: dict[str, Trials]) -> str:
    """The interval of the EER over all languages, and a fusion's change from its best member."""
    own = bootstrap(trials)["eer"]
    text = f"{100 * own.low:.1f} to {100 * own.high:.1f}"
    if len(members) == 1:
        alone[members[0]] = trials
    elif set(members) <= alone.keys():
        changes = (compare(trials, alone[member])["eer"] for member in members)
        change = max(changes, key=lambda change: change.value)
        text += f"; {100 * change.value:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--languages", help="a,b; all of the corpus's by default")
    parser.add_argument("--english", default="en", help="the corpus's label for English")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=["1", "2", "3", "4"])
    parser.add_argument("--folds", action="store_true", help="test on folds of both corpora")
    parser.add_argument("--det", type=Path, help="where to draw Table 3's DET curves")
    parser.add_argument("--recognizer", default="", metavar="DIR", help="for passes and hmm tables")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()

    train = select(arguments.train, "train", arguments.languages)
    test = select(arguments.test, "test", sorted({utterance.language for utterance in train}))
    both, splits = train + test, [Split(train, test)]
    voices = [u.speaker or (u.path, u.key) for u in both]
    if arguments.folds:
        folds = assign_folds([u.language for u in both], voices)
        splits = [
            Split(list(compress(both, folds != fold)), list(compress(both, folds == fold)))
            for fold in np.unique(folds[folds >= 0])
        ]
    elif set(voices[: len(train)]) & set(voices[len(train) :]):
        parser.error("TRAIN and TEST share speakers or recordings; use --folds")
    if arguments.recognizer:
        known = read_model(Path(arguments.recognizer)).provenance
        if any(known.has_clip(u) or known.has_speaker(u) for split in splits for u in split.test):
            parser.error("the recognizer was trained on speakers or clips that would be tested")
    elif any(table.startswith(("passes", "hmm")) for table in arguments.tables):
        parser.error("these tables need --recognizer")
    experiment = Experiment(both, arguments.english, arguments.recognizer, arguments.jobs)
    report(experiment, splits, arguments.tables, arguments.det)


if __name__ == "__main__":
    main()
