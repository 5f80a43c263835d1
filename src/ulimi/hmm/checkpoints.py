"""What lets an interrupted training go on from its last step."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from ulimi.units import Arrays

VERSION = 2
"""Raised whenever the same speech and settings would give other models."""


class Store(Protocol):
    def get(self, key: str) -> list[Arrays] | None: ...
    def put(self, key: str, windows: list[Arrays]) -> None: ...


def run_steps(
    steps: Sequence[Callable[[Arrays], Arrays]], state: Arrays, store: Store | None, key: object
) -> Arrays:
    """Each step's state from the one before. Those that are stored under `key` are not redone."""
    name, done = f"hmm/{VERSION}/{key!r}", 0
    if store and (stored := store.get(name)):
        state, done = stored[0], int(stored[1]["steps"][0])
    for number, step in enumerate(steps[done:], done + 1):
        state = {label: np.ascontiguousarray(array) for label, array in step(state).items()}
        if store:
            store.put(name, [state, {"steps": np.array([number])}])
    return state
