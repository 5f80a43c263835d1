"""The WebSocket for live audio: raw samples come in, and `Stream`'s events go out."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import anyio
import anyio.to_thread
import numpy as np
from starlette.websockets import WebSocket, WebSocketDisconnect

import ulimi
from ulimi.errors import UlimiError, UsageError
from ulimi.identifier import Identifier
from ulimi.parallel import count_cores
from ulimi.server.metrics import Metrics
from ulimi.server.refusal import Refusal, status_of
from ulimi.server.schemas import StreamOptions
from ulimi.server.settings import Limits

PROTOCOL = "ulimi"
LARGEST_MESSAGE = 1 << 20

Outcome = TypeVar("Outcome")


class Live:
    """Streams need no decoder, so they run on threads here, where no upload can hold them up."""

    def __init__(self, identifier: Identifier, limits: Limits, metrics: Metrics) -> None:
        self._threads = anyio.CapacityLimiter(count_cores(identifier.jobs))
        self._identifier = replace(identifier, jobs=1)
        self._limits, self._metrics = limits, metrics
        self.open = 0

    async def serve(self, socket: WebSocket) -> None:
        # Accepted even to be refused, since a browser shows its page nothing of a failed handshake.
        with suppress(WebSocketDisconnect):
            await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
            self.open += 1
            try:
                if self.open > self._limits.streams:
                    raise Refusal(429, "the server has too many streams open; try again shortly")
                await self._listen(socket)
                last, code = {"event": "end"}, 1000
            except UlimiError as error:
                last = {"event": "error", "error": str(error)}
                code = {429: 1013, 500: 1011}.get(status_of(error), 1008)
            finally:
                self.open -= 1
            await socket.send_json(last)
            await socket.close(code)

    async def _listen(self, socket: WebSocket) -> None:
        query = socket.query_params
        options = StreamOptions().with_fields({key: ",".join(query.getlist(key)) for key in query})
        rate = options.sample_rate
        stream = await self._apart(lambda: ulimi.Stream(options.choose(self._identifier), rate))
        kind = np.dtype("<i2" if options.encoding == "s16le" else "<f4")
        left = b""
        while (chunk := await self._receive(socket)) is not None:
            chunk = left + chunk
            samples = np.frombuffer(chunk, kind, len(chunk) // kind.itemsize)
            left = chunk[samples.nbytes :]  # a message may end in the middle of a sample
            self._metrics.audio.labels("/stream").inc(len(samples) / rate)
            # A second at a time, so that a client with a backlog takes turns with the others.
            for start in range(0, len(samples), rate):
                for event in await self._apart(stream.feed, samples[start : start + rate]):
                    await socket.send_json(event.to_json())
        for event in await self._apart(stream.close):
            await socket.send_json(event.to_json())

    async def _receive(self, socket: WebSocket) -> bytes | None:
        """The next audio, or None when the client says that there is no more."""
        seconds = self._limits.silence_seconds
        try:
            with anyio.fail_after(seconds):
                message = await socket.receive()
        except TimeoutError as error:
            raise Refusal(408, f"no audio came for {seconds:g} s") from error
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if (text := message.get("text")) is None:
            return bytes(message["bytes"])
        if text.strip() != "end":
            raise UsageError("send audio in binary messages, and then the text 'end'")
        return None

    async def _apart(self, work: Callable[..., Outcome], *arguments: object) -> Outcome:
        return await anyio.to_thread.run_sync(work, *arguments, limiter=self._threads)
