"""Evidence that is too bulky to keep in memory for a whole corpus."""

from collections.abc import Callable, Iterator, Mapping

from ulimi.frontends.base import FrontEnd
from ulimi.units import Arrays


class Recalled(Mapping[FrontEnd, Arrays]):
    """One window's evidence. That of a `bulky` front end is fetched each time it is asked for."""

    def __init__(
        self,
        evidence: Mapping[FrontEnd, Arrays],
        fetch: Callable[[FrontEnd], list[Arrays]],
        window: int,
    ) -> None:
        self._kept = {key: None if key.bulky else arrays for key, arrays in evidence.items()}
        self._fetch, self._window = fetch, window

    def __getitem__(self, frontend: FrontEnd) -> Arrays:
        kept = self._kept[frontend]
        return self._fetch(frontend)[self._window] if kept is None else kept

    def __contains__(self, frontend: object) -> bool:
        return frontend in self._kept

    def __iter__(self) -> Iterator[FrontEnd]:
        return iter(self._kept)

    def __len__(self) -> int:
        return len(self._kept)
