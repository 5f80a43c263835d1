"""Grouping clips by voice, so that folds keep a speaker on one side without knowing who it is."""

import numpy as np

from ulimi.units import Floats, Ints

_GROUPS = 8
_MOST_CLUSTERED = 2000  # clustering is quadratic, so the rest join the nearest group


def group_voices(prints: Floats) -> Ints:
    """A group for each of one language's [clips, width] voice prints.

    Folds need a speaker's clips together, and lose little when several speakers share a group.
    So there are only a few groups, from Ward's clustering, and no threshold to get wrong.
    """
    from scipy.cluster.hierarchy import fcluster, ward
    from scipy.cluster.vq import vq

    if len(prints) < 3:
        return np.arange(len(prints))
    prints = (prints - prints.mean(axis=0)) / (prints.std(axis=0) + 1e-6)
    sample = prints[:: -(-len(prints) // _MOST_CLUSTERED)]
    groups = fcluster(ward(sample), min(_GROUPS, max(2, len(prints) // 3)), "maxclust")
    if len(sample) == len(prints):
        return np.asarray(groups)
    centres = np.stack([sample[groups == group].mean(axis=0) for group in np.unique(groups)])
    return np.asarray(vq(prints, centres)[0])
