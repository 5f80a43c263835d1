"""Grouping clips by voice, so that folds keep a speaker on one side without knowing who it is."""

from collections.abc import Sequence

import numpy as np

from ulimi.units import Floats, Ints

_GROUPS = 8
_LARGEST = 0.75  # of a language's clips: holding out more would leave too little to learn from
_QUEFRENCIES = np.arange(1, 120)  # not 0, which is the level
_MOST_CLUSTERED = 2000  # clustering is quadratic, so the rest join the nearest group


def group_voices(languages: Sequence[Floats]) -> list[Ints]:
    """A group for each clip, from each language's [clips, spectra, bins] log spectra.

    Folds need a speaker's clips together, and lose little when several speakers share a group.
    So there are only a few groups, and no threshold to get wrong.
    """
    from scipy.fft import dct

    if not languages:
        return []
    # The weights give a microphone's fine ripples as much say as the overall slope.
    cepstra = [dct(part)[..., _QUEFRENCIES] * np.sqrt(_QUEFRENCIES) for part in languages]
    centre = np.concatenate(cepstra).mean(axis=0)
    return [_cluster((part - centre).reshape(len(part), -1)) for part in cepstra]


def _cluster(prints: Floats) -> Ints:
    """Average linkage by the angle between prints."""
    from scipy.cluster.hierarchy import cut_tree, linkage
    from scipy.cluster.vq import vq

    if len(prints) < 3:
        return np.arange(len(prints))
    prints = prints / (np.linalg.norm(prints, axis=1, keepdims=True) + 1e-9)
    sample = prints[:: -(-len(prints) // _MOST_CLUSTERED)]
    merges = linkage(sample, "average", "sqeuclidean")
    fewest = len(sample) - np.argmax(merges[:, 3] > _LARGEST * len(sample))
    groups = cut_tree(merges, max(fewest, min(_GROUPS, len(sample) // 3))).ravel()
    if len(sample) == len(prints):
        return np.asarray(groups)
    centres = np.stack([sample[groups == group].mean(axis=0) for group in np.unique(groups)])
    return np.asarray(vq(prints, centres)[0])
