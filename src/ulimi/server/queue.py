"""The queue of uploads that wait for a worker.

Workers are processes, so an upload that crashes or hangs the decoder costs only its own request.
"""

import io
import math
import pickle
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import resources

import anyio
import anyio.to_thread

from ulimi.errors import WorkerError
from ulimi.identifier import Identifier
from ulimi.parallel import count_cores
from ulimi.server.refusal import Refusal
from ulimi.server.schemas import Options
from ulimi.server.settings import Limits
from ulimi.server.tasks import Answer, Task, run
from ulimi.workers import Crew, Job, unpack

_GRACE = 3.0  # seconds that an abandoned task may still run: a new worker costs about as much
_NUDGE = 20.0  # seconds, well within the time after which an idle worker leaves


class Queue:
    """`length` counts the tasks that are being worked on too."""

    def __init__(self, identifier: Identifier, limits: Limits) -> None:
        self.length = 0
        self._workers = count_cores(identifier.jobs)
        self._job = Job.of(partial(run, replace(identifier, jobs=1)))
        self._limits = limits
        self._warnings: set[str] = set()
        self._turns = anyio.Semaphore(self._workers)
        self._threads = anyio.CapacityLimiter(math.inf)

    async def warm_up(self) -> None:
        """Start a worker on some speech, so that a model which cannot run fails at once."""
        speech = resources.files("ulimi.frontends.whisper").joinpath("priming.flac").read_bytes()
        await self._work(Task(io.BytesIO(speech), Options(), math.inf))

    async def keep_warm(self) -> None:
        """Keep one worker through quiet spells, so that the next request need not wait for it."""
        while True:
            await anyio.sleep(_NUDGE)
            if not self.length:
                async with self._turns:
                    with suppress(WorkerError), anyio.move_on_after(_NUDGE):
                        await self._work(None)

    def check_room(self) -> None:
        if self.length >= self._workers + self._limits.queue:
            raise Refusal(429, "the server's queue is full; try again shortly")

    async def answer(self, task: Task, gone: Callable[[], Awaitable[object]]) -> Answer:
        """Wait for a turn and do the task, unless `gone` returns first because the client left."""
        self.check_room()
        started = False
        seconds = self._limits.work_seconds
        outcome: Answer | Exception = Refusal(499, "the client has gone")

        async def watch() -> None:
            await gone()
            await anyio.sleep(_GRACE if started else 0)
            group.cancel_scope.cancel()

        self.length += 1
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(watch)
                async with self._turns:
                    started = True
                    try:
                        with anyio.fail_after(seconds):
                            outcome = await self._work(task)
                    except TimeoutError:
                        outcome = Refusal(504, f"no answer within the limit of {seconds:g} s")
                    except Exception as error:  # the group would wrap it
                        outcome = error
                group.cancel_scope.cancel()
        finally:
            self.length -= 1
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _work(self, task: Task | None) -> Answer:
        """Cancelling this kills the worker."""
        crew = Crew(self._job)
        try:
            reply = await anyio.to_thread.run_sync(
                crew.run, pickle.dumps(task), abandon_on_cancel=True, limiter=self._threads
            )
        finally:
            crew.stop()
        answer: Answer = unpack(reply, self._warnings)
        return answer
