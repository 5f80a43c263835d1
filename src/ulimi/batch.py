"""Answering many recordings, so that one which crashes or hangs the decoder harms no other."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Generic, Literal, TypeVar

from ulimi import parallel, watchdog
from ulimi.audio.decode import each_channel
from ulimi.audio.excerpt import Excerpt
from ulimi.audio.inputs import AudioInput, as_excerpt, expand_folders
from ulimi.corpus.paths import FOLDER_LATTICE_SUFFIXES, is_lattice
from ulimi.errors import InputError, UlimiError, UsageError
from ulimi.frontends.base import FrontEnd

Answer = TypeVar("Answer")
Source = AudioInput | Excerpt
Channel = int | Literal["each"] | None

_OWN_FILE = re.compile(r"/dev/(stdin|fd/)|/proc/self/")  # as a shell's `<(command)` is named
_WORKER_BYTES = 150_000_000  # before it loads a front end
_WORKERS_ON_A_GPU = 2


def find_sources(inputs: Iterable[AudioInput], track: int = 0) -> Iterator[Source]:
    """Each recording in the inputs and their folders, and each entry of an archive of lattices.

    Files stay mere names, which take little room when there are millions.
    """
    if isinstance(inputs, str | os.PathLike):
        inputs = [inputs]
    # A folder with no recordings is left as it is, and may hold lattices.
    for audio in expand_folders(expand_folders(inputs), FOLDER_LATTICE_SUFFIXES):
        keys = entry_keys(Path(audio)) if isinstance(audio, str | os.PathLike) else []
        if len(keys) > 1:
            yield from (replace(as_excerpt(audio, track=track), key=key) for key in keys)
        else:
            yield audio


def entry_keys(path: Path) -> list[str]:
    """The keys of a file of lattices. A fault in it is reported when it is heard."""
    if is_lattice(path) and os.path.isfile(path):  # noqa: PTH113
        from ulimi.frontends.lattice_files import open_lattices

        with suppress(InputError):
            return list(open_lattices(path))
    return []


def check_channel(excerpt: Excerpt, channel: Channel) -> None:
    if channel is not None and isinstance(excerpt.source, Path) and is_lattice(excerpt.source):
        raise InputError(f"{excerpt.name}: lattices and transcripts have no channels to choose")


def excerpt_of(source: Source, sample_rate: int | None = None, track: int = 0) -> Excerpt:
    return source if isinstance(source, Excerpt) else as_excerpt(source, sample_rate, track)


@dataclass(frozen=True)
class Batch(Generic[Answer]):
    """`answer` takes an excerpt and a number of threads; `fail` takes one and what went wrong.

    `timeout` is the seconds that one call to the decoder may take, or 0 for no limit.
    """

    answer: Callable[[Excerpt, int], Answer]
    fail: Callable[[Excerpt, str], Answer]
    frontends: Collection[FrontEnd]
    cores: int
    device: str = "cpu"
    channel: Channel = None
    timeout: float = watchdog.TIMEOUT

    def __post_init__(self) -> None:
        if not 0 <= self.timeout < 1e6:
            raise UsageError(f"the timeout is a number of seconds, or 0; not {self.timeout:g}")

    def over(
        self,
        inputs: Iterable[AudioInput],
        sample_rate: int | None = None,
        track: int = 0,
        progress: Callable[[int, int], None] | None = None,
    ) -> Iterator[Answer]:
        """The answers for all the inputs, in order. Only `progress` needs them counted first."""
        sources = find_sources(inputs, track)
        counted = list(sources) if progress else []
        excerpts = (excerpt_of(source, sample_rate, track) for source in counted or sources)
        for done, answers in enumerate(self.run(excerpts), 1):
            if progress:
                progress(done, len(counted))
            yield from answers

    def run(self, excerpts: Iterable[Excerpt]) -> Iterator[list[Answer]]:
        """For each excerpt, an answer for each channel that was asked for, or else its error."""
        excerpts = iter(excerpts)
        if not (first := list(islice(excerpts, self.cores))):
            return
        for frontend in self.frontends:
            frontend.prepare()
        # Whole recordings side by side use the cores better than one recording spread over them.
        jobs = min(len(first), self._room()) if len(first) > 1 else 1
        work = partial(self._attempt, threads=1 if parallel.cluster.get() else self.cores // jobs)
        for travels, run in groupby(chain(first, excerpts), can_travel):
            if travels:
                yield from parallel.in_processes(work, run, jobs, self._rescue)
            else:
                yield from parallel.in_threads(work, run, jobs)

    def _room(self) -> int:
        """How many workers fit in half of the free memory, each with its own front ends."""
        import psutil

        each = _WORKER_BYTES + sum(frontend.memory for frontend in self.frontends)
        fit = max(1, int(psutil.virtual_memory().available) // (2 * each))
        return fit if self.device == "cpu" else min(fit, _WORKERS_ON_A_GPU)

    def _attempt(self, excerpt: Excerpt, threads: int) -> list[Answer]:
        watchdog.allow(excerpt.source, self.timeout)
        try:
            check_channel(excerpt, self.channel)
            if self.channel != "each":
                return [self.answer(replace(excerpt, channel=self.channel), threads)]
            with each_channel(excerpt) as channels:
                return [self.answer(one, threads) for one in channels]
        except InputError as error:
            return [self.fail(excerpt, str(error))]
        except UlimiError:
            raise  # such as missing weights, which would fail every recording alike
        except Exception as error:
            return self._rescue(excerpt, f"it cannot be heard ({type(error).__name__}: {error})")

    def _rescue(self, excerpt: Excerpt, cause: str) -> list[Answer]:
        return [self.fail(excerpt, f"{excerpt.name}: {cause}")]


def can_travel(excerpt: Excerpt) -> bool:
    """Open files mean nothing to another process. Arrays need no decoder, and stay here too."""
    return isinstance(excerpt.source, Path) and not _OWN_FILE.match(str(excerpt.source))
