"""Which languages are taken for which."""

from dataclasses import dataclass

import numpy as np

from ulimi.evaluation.trials import Trials


@dataclass(frozen=True)
class ConfusedPair:
    """`share` is of all the clips in `language`."""

    language: str
    taken_for: str
    clips: int
    share: float


@dataclass(frozen=True)
class Confusion:
    """`counts[i][j]` clips in `labels[i]` have `answers[j]` at the top of their ranking.

    The in-set labels open both lists, so right answers lie on the diagonal. Out-of-set labels
    follow in `labels`. In `answers` follow any other candidates that were chosen, then None if
    some clips got no answer.
    """

    labels: list[str]
    answers: list[str | None]
    counts: list[list[int]]
    out_of_set: list[str]

    def most_confused(self, limit: int = 10) -> list[ConfusedPair]:
        """The commonest mistakes on in-set clips."""
        in_set = len(self.labels) - len(self.out_of_set)
        pairs = [
            ConfusedPair(label, answer, clips, clips / sum(row))
            for label, row in zip(self.labels[:in_set], self.counts, strict=False)
            for answer, clips in zip(self.answers, row, strict=True)
            if clips and answer is not None and answer != label
        ]
        return sorted(pairs, key=lambda pair: (-pair.clips, -pair.share))[:limit]


def confusion(trials: Trials) -> Confusion:
    def by_name(indices: set[int]) -> list[int]:
        return sorted(indices - {-1}, key=lambda index: trials.languages[index])

    chosen = set(trials.top.tolist())
    spoken = by_name(set(trials.truth.tolist()))
    columns = spoken + by_name(chosen - set(spoken)) + [-1] * (-1 in chosen)
    out_of_set = sorted(trials.out_of_set_labels())
    labels = [trials.languages[index] for index in spoken] + out_of_set
    row_of = {label: row for row, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(trials.languages) + 1), dtype=int)
    np.add.at(counts, (np.array([row_of[label] for label in trials.labels]), trials.top), 1)
    answers = [trials.languages[index] if index >= 0 else None for index in columns]
    return Confusion(labels, answers, counts[:, columns].tolist(), out_of_set)
