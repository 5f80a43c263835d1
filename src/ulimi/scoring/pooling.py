"""One answer for a recording from the answers for its windows."""

import numpy as np

from ulimi.scoring.fusion import log_softmax
from ulimi.units import Floats, Ints

_STRAY = 0.02  # the chance that a window is not in the recording's main language
_GAIN = 0.3  # windows share a voice and a channel, so n of them count as only n^0.3
_SWITCH = np.log(200)  # the odds that a window needs before it is given to another language


def pool(windows: Floats, seconds: Floats) -> Floats:
    """[languages] log likelihoods of being the main language, from [windows, languages] ones.

        ℓ(L) = n^0.3 · mean_w log((1 − ε) p_w(L) + ε / languages)

    The floor ε bounds what one window can say against a language, so the language of most of the
    speech wins, however sure the rest is.
    """
    if len(windows) == 1:
        return np.asarray(windows[0])
    floored = np.logaddexp(
        np.log1p(-_STRAY) + log_softmax(windows), np.log(_STRAY / windows.shape[1])
    )
    count = seconds.sum() ** 2 / np.square(seconds).sum()
    # A trace of the plain mean keeps the order of the languages that lie below the floor.
    mean = np.average(floored + 0.01 * log_softmax(windows), axis=0, weights=seconds)
    return np.asarray(min(count, 16) ** _GAIN * mean)


def assign(windows: Floats, main: int) -> Ints:
    """Each window's language: the main one, unless another is far likelier."""
    favoured = windows.copy()
    favoured[:, main] += _SWITCH
    return np.asarray(favoured.argmax(axis=1))
