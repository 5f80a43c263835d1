"""Tables 3 to 11 of Niesler and Willett (2006), for any transcribed corpus.

    python recipes/multilingual_hmm.py TRAIN TEST... --languages en,nl,cs,pl

Each TEST is a column, as the paper's development and evaluation sets are, but nothing is tuned on
them: the penalty is tuned on speakers set aside from TRAIN. --folds adds a column that tests every
utterance of TRAIN and the first TEST, in five folds of speakers. Corpora joined by commas are one
set. Figures are in per cent.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ulimi.corpus.folds import assign_folds
from ulimi.corpus.selection import select
from ulimi.corpus.utterance import Utterance
from ulimi.evaluation.intervals import bootstrap, compare
from ulimi.evaluation.trials import Trials
from ulimi.frontends.base import Clip
from ulimi.frontends.gather import gather
from ulimi.hmm.accuracy import error_rate
from ulimi.model import durations
from ulimi.parallel import count_cores, in_threads
from ulimi.systems.base import System
from ulimi.systems.hmm import HmmSystem
from ulimi.systems.registry import system_class
from ulimi.units import Floats

# The paper takes two rounds of each criterion. Each starts from the HML models, which are cached.
MODELS = {
    "HML": ("hmm", {"criterion": "ml"}),
    "HD1": ("hmm", {"criterion": "hd1", "rounds": "2", "stop": "no"}),
    "HD2": ("hmm", {"criterion": "hd2", "rounds": "2", "stop": "no"}),
    "full": ("hmm", {"criterion": "full", "rounds": "2", "stop": "no"}),
    "default": ("hmm", {"preset": "default"}),
    "pwrlm": ("pwrlm", {"preset": "default"}),
    "gmm": ("gmm", {}),
}
TRAIN = "train"


@dataclass(frozen=True)
class Outcome:
    """One utterance's scores, and its tokens as said and as heard once its language is given."""

    utterance: Utterance
    seconds: float
    scores: Floats
    tokens: tuple[list[str], list[str]] | None


Results = Mapping[str, Mapping[str, list[Outcome]]]
"""By model, and then by test set."""


def configure(model: str, options: Mapping[str, str], jobs: int) -> System:
    name, own = MODELS[model]
    if name == "gmm":
        settings = HmmSystem.configure(options).settings
        options = {key: str(getattr(settings, key)) for key in ("features", "rate", "encoder")}
    elif "preset" in own:
        options = {"features": HmmSystem.configure(options).settings.features, **options}
    return system_class(name).configure({**options, **own}).with_jobs(jobs)


def test(system: System, heard: Sequence[list[Clip]], transcribe: bool, jobs: int) -> list[Outcome]:
    """`heard` has the windows of each utterance."""
    said = {}
    if transcribe and isinstance(system, HmmSystem):
        said = system.sources.transcripts(clips[0].utterance for clips in heard)
        loops = {
            name: system.recognizer.decoder.among([n]) for n, name in enumerate(system.languages)
        }

    def outcome(clips: list[Clip]) -> Outcome:
        utterance, seconds, tokens = clips[0].utterance, durations(clips), None
        if utterance in said:
            frames = np.concatenate([clip.evidence[system.frontend]["frames"] for clip in clips])
            found = loops[utterance.language].decode(frames)
            spoken = [token.text for token in found.spoken] if found else []
            tokens = system.sources.tokens(said[utterance]), spoken
        scores = np.average(system.score(clips), axis=0, weights=seconds)
        return Outcome(utterance, float(seconds.sum()), scores, tokens)

    return list(in_threads(outcome, heard, jobs))


class Tables:
    def __init__(self, results: Results, languages: list[str]) -> None:
        self.results, self.languages = results, languages
        self.first = next(iter(results))
        self.tests = {name: own for name, own in results[self.first].items() if name != TRAIN}

    def trials(self, outcomes: list[Outcome]) -> Trials:
        rows = [outcome.utterance for outcome in outcomes]
        scores, ids = np.array([o.scores for o in outcomes]), list(map(str, range(len(rows))))
        speakers = [u.speaker for u in rows]
        return Trials(self.languages, scores, [u.language for u in rows], ids, None, speakers)

    def share(self, outcomes: list[Outcome], answer: str | None = None) -> str:
        """Of utterances taken for this language, or for their own."""
        taken = [(self.languages[o.scores.argmax()], o.utterance.language) for o in outcomes]
        return percent([found == (answer or own) for found, own in taken])

    def by_language(self, title: str, figure: Callable[[list[Outcome]], str]) -> None:
        rows = {
            name: [figure(spoken_in(name, own)) for own in self.tests.values()]
            for name in self.languages
        }
        show(title, list(self.tests), rows | {"all": list(map(figure, self.tests.values()))})

    def by_part(self, title: str, parts: Mapping[str, Callable[[str, Outcome], bool]]) -> None:
        columns = [(part, name) for part in parts for name in self.tests]

        def take(model: str, part: str, name: str) -> list[Outcome]:
            return [o for o in self.results[model][name] if parts[part](name, o)]

        heads = [f"{part}, {name} ({len(take(self.first, part, name))})" for part, name in columns]
        show(title, heads, {m: [self.share(take(m, *c)) for c in columns] for m in self.results})

    def accuracy(self, model: str, name: str) -> str:
        """With the first model's 95 % interval, or that of another's difference from it."""
        own, base = (self.trials(self.results[m][name]) for m in (model, self.first))
        found = (bootstrap(own) if model == self.first else compare(own, base))["accuracy"]
        sign = "" if model == self.first else "+"
        span = f"{100 * found.low:{sign}.1f} to {100 * found.high:{sign}.1f}"
        return f"{self.share(self.results[model][name])} ({span})"

    def print(self, column: str, least: float) -> None:
        results, sets = self.results, list(self.results[self.first])
        self.by_language(f"Table 3: {self.first}'s token errors", errors)
        for name, own in self.tests.items():
            rows = {
                language: [self.share(spoken, answer) for answer in self.languages]
                for language in self.languages
                if (spoken := spoken_in(language, own))
            }
            show(f"Tables 4, 5: {name} taken for", self.languages, rows)
        heads = [f"{name} ({len(results[self.first][name])})" for name in sets]
        show("Table 6: accuracy", heads, {m: [self.accuracy(m, n) for n in sets] for m in results})
        rows = {model: [errors(results[model][name]) for name in self.tests] for model in results}
        show("Table 7: token errors", list(self.tests), rows)
        self.by_language("Table 8: seconds of speech", lambda own: mean([o.seconds for o in own]))
        means = {name: np.mean([o.seconds for o in own]) for name, own in self.tests.items()}
        self.by_part(
            "Table 9: accuracy",
            {
                "shorter": lambda name, o: o.seconds <= means[name],
                "longer": lambda name, o: o.seconds > means[name],
            },
        )

        def mixed(outcome: Outcome) -> bool | None:
            cell = outcome.utterance.columns.get(column)
            return float(cell.replace(",", ".")) >= least if cell else None

        if all(mixed(outcome) is None for own in self.tests.values() for outcome in own):
            print(f"\nTables 10 and 11 need each utterance's share of foreign words in {column!r}.")
            return
        self.by_language(
            "Table 10: code-mixed",
            lambda own: percent([m for m in map(mixed, own) if m is not None]),
        )
        self.by_part(
            "Table 11: accuracy",
            {"mixed": lambda _, o: mixed(o) is True, "others": lambda _, o: mixed(o) is False},
        )


def spoken_in(language: str, outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.utterance.language == language]


def mean(values: Sequence[float]) -> str:
    return f"{np.mean(values):.1f}" if values else ""


def percent(truths: Sequence[bool]) -> str:
    return mean([100 * truth for truth in truths])


def errors(outcomes: list[Outcome]) -> str:
    pairs = [outcome.tokens for outcome in outcomes if outcome.tokens]
    return f"{100 * error_rate(pairs):.1f}" if pairs else ""


def show(title: str, columns: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def voice(utterance: Utterance) -> object:
    return utterance.speaker or (utterance.path, utterance.key)


def parse() -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("train")
    add("tests", nargs="+", metavar="test")
    add("--languages", help="a,b; all of the corpus's by default")
    add("--models", nargs="+", choices=MODELS, default=["HML", "HD1", "HD2"])
    add(
        "--option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="of hmm, over preset=paper",
    )
    add("--folds", action="store_true")
    add("--same-speakers", action="store_true", help="allow tests on the training speakers")
    add("--mixed-column", default="foreign_share", help="the share of an utterance's foreign words")
    add("--mixed", type=float, default=0.75, help="the least share in a code-mixed utterance")
    add("--jobs", type=int)
    return parser, parser.parse_args()


def main() -> None:
    parser, arguments = parse()
    options = {"preset": "paper"} | dict(option.split("=", 1) for option in arguments.option)
    jobs = count_cores(arguments.jobs)
    train = select(arguments.train.split(","), "train", arguments.languages)
    languages, sets = sorted({u.language for u in train}), {TRAIN: train}
    for number, corpora in enumerate(arguments.tests, 1):
        rows = [u for u in select(corpora.split(","), "test") if u.language in languages]
        if not rows:
            parser.error(f"{corpora} has none of the languages")
        if set(map(voice, rows)) & set(map(voice, train)) and not arguments.same_speakers:
            parser.error(f"{corpora} shares speakers or recordings with TRAIN")
        sets[f"test {number}"] = rows
        print(f"test {number}: {corpora}")

    frontends = HmmSystem.configure(options).frontends
    heard = {
        name: [one.clips for one in gather(rows, frontends, jobs=jobs) if one.clips]
        for name, rows in sets.items()
    }
    runs = [(heard[TRAIN], heard)]
    if arguments.folds:
        both = heard[TRAIN] + heard["test 1"]
        rows = [clips[0].utterance for clips in both]
        folds = assign_folds([u.language for u in rows], list(map(voice, rows)))
        if (folds < 0).any():
            parser.error("--folds needs two speakers in each language")
        runs += [
            (list(compress(both, folds != fold)), {"folds": list(compress(both, folds == fold))})
            for fold in np.unique(folds)
        ]

    results: dict[str, dict[str, list[Outcome]]] = {model: {} for model in arguments.models}
    for training, tests in runs:
        for model, outcomes in results.items():
            system = configure(model, options, jobs).fit([c for clips in training for c in clips])
            for name, own in tests.items():
                outcomes.setdefault(name, []).extend(test(system, own, name != TRAIN, jobs))
    Tables(results, languages).print(arguments.mixed_column, arguments.mixed)


if __name__ == "__main__":
    main()
