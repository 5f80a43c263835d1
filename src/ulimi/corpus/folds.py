"""Folds for cross-validation that keep each voice on one side."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from ulimi.units import Ints

FOLDS = 5
NEVER_HELD_OUT = -1


def assign_folds(
    languages: Sequence[str], *groupings: Sequence[Hashable], count: int | None = None
) -> Ints:
    """A fold for each item, such that every language is still learnt when any fold is held out.

    Items that share a group of the first grouping (the speaker) share a fold. A language that
    would then fall into a single fold is split by the next grouping (the recording), and so on;
    one that cannot be split at all is never held out.

    Without a `count` there are five folds, or as many as most languages can fill. Otherwise a fold
    might take speech from one language alone, and its model would favour all the others.
    """
    labels = np.asarray(languages)
    if count is None:
        folds = assign_folds(languages, *groupings, count=FOLDS)
        filled = sorted(len(set(folds[labels == language])) for language in set(languages))
        count = max(2, filled[(len(filled) - 1) // 2]) if filled else FOLDS
        return folds if count == FOLDS else assign_folds(languages, *groupings, count=count)
    folds = np.full(len(labels), NEVER_HELD_OUT)
    for groups in groupings:
        waiting = np.flatnonzero(folds == NEVER_HELD_OUT).tolist()
        members: defaultdict[Hashable, list[int]] = defaultdict(list)
        for item in waiting:
            members[groups[item]].append(item)

        # The largest group first, each to the fold that has least of its languages.
        load: defaultdict[str, Ints] = defaultdict(lambda: np.zeros(count, int))
        total = np.zeros(count, int)
        for items in sorted(members.values(), key=len, reverse=True):
            sizes = Counter(labels[items])
            fold = np.lexsort((total, np.sum([load[language] for language in sizes], axis=0)))[0]
            folds[items] = fold
            total[fold] += len(items)
            for language, size in sizes.items():
                load[language][fold] += size

        unsplit = [language for language, sizes in load.items() if np.count_nonzero(sizes) < 2]
        folds[np.isin(labels, unsplit)] = NEVER_HELD_OUT
    return folds
