"""The queue, and the processes that work on it.

Uploads are decoded in other processes, so that one which crashes or hangs the decoder costs only
its own request. AnyIO starts them as they are needed and replaces any that die.
"""

import io
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from importlib import resources
from typing import Any

import anyio
import anyio.to_process

from ulimi.identifier import Identifier
from ulimi.parallel import count_cores
from ulimi.server import jobs
from ulimi.server.refusal import Refusal
from ulimi.server.schemas import Options
from ulimi.server.settings import Limits

_GRACE = 3.0
"""Seconds that an abandoned job may still run, since replacing its worker costs about as much."""


class Workers:
    def __init__(self, identifier: Identifier, limits: Limits) -> None:
        self.count = count_cores(identifier.jobs)
        self.jobs = 0
        self._identifier = replace(identifier, jobs=1)
        self._limits = limits
        self._turns = anyio.Semaphore(self.count)
        self._processes = anyio.CapacityLimiter(self.count)

    async def warm_up(self) -> None:
        """Start a worker on some speech, so that a model which cannot run fails at once."""
        speech = resources.files("ulimi.frontends.whisper").joinpath("priming.flac").read_bytes()
        job = jobs.Job(io.BytesIO(speech), Options(), math.inf)
        await anyio.to_process.run_sync(jobs.run, job, self._identifier)

    def check_room(self) -> None:
        if self.jobs >= self.count + self._limits.queue:
            raise Refusal(429, "the server's queue is full; try again shortly")

    async def answer(self, job: jobs.Job, gone: Callable[[], Awaitable[object]]) -> dict[str, Any]:
        """Wait for a turn and do the job, unless `gone` returns first because the client left."""
        self.check_room()
        started = False
        outcome: dict[str, Any] | Exception = Refusal(499, "the client has gone")

        async def watch() -> None:
            await gone()
            await anyio.sleep(_GRACE if started else 0)
            group.cancel_scope.cancel()

        self.jobs += 1
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(watch)
                async with self._turns:
                    started = True
                    try:
                        outcome = await self._work(job)
                    except Exception as error:  # the group would wrap it
                        outcome = error
                group.cancel_scope.cancel()
        finally:
            self.jobs -= 1
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _work(self, job: jobs.Job) -> dict[str, Any]:
        async def send(identifier: Identifier | None) -> dict[str, Any]:
            return await anyio.to_process.run_sync(
                jobs.run, job, identifier, cancellable=True, limiter=self._processes
            )

        seconds = self._limits.work_seconds
        try:
            with anyio.fail_after(seconds):
                try:
                    return await send(None)
                except jobs.NoModel:
                    return await send(self._identifier)
        except TimeoutError as error:
            raise Refusal(504, f"no answer within the limit of {seconds:g} s") from error
        except (anyio.BrokenWorkerProcess, MemoryError) as error:
            raise Refusal(500, "the worker crashed or ran out of memory on this upload") from error
