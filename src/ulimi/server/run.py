"""Starting the server: bind, load the model, say where it listens, and serve until stopped."""

import logging
import socket
import ssl
from contextlib import suppress
from pathlib import Path

import anyio
import uvicorn

from ulimi.errors import UlimiError, UsageError
from ulimi.identifier import Identifier
from ulimi.server.app import create_app
from ulimi.server.live import LARGEST_MESSAGE
from ulimi.server.settings import Access, Limits, is_loopback

_LAST_SECONDS = 10  # for requests that are under way when the server is told to stop
_log = logging.getLogger(__name__)


def serve(
    identifier: Identifier,
    port: int,
    access: Access,
    limits: Limits,
    certificate: Path | None = None,
    key: Path | None = None,
) -> None:
    app = create_app(identifier, access, limits)
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws_max_size=LARGEST_MESSAGE,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=_LAST_SECONDS,
        ssl_certfile=certificate,
        ssl_keyfile=key,
    )
    try:
        config.load()
    except (OSError, ssl.SSLError) as error:
        raise UsageError(f"{certificate}: not a PEM certificate with its key ({error})") from error

    async def start(listener: socket.socket) -> None:
        await app.state.queue.warm_up()
        host, port = listener.getsockname()[:2]
        host = f"[{host}]" if ":" in host else host
        _log.info("Listening on %s://%s:%d", "https" if certificate else "http", host, port)
        if not certificate and not is_loopback(access.host):
            _log.warning("Without --certificate, the token and the audio cross the network openly.")
        async with anyio.create_task_group() as group:
            group.start_soon(app.state.queue.keep_warm)
            await uvicorn.Server(config).serve([listener])
            group.cancel_scope.cancel()

    with _listen(access.host, port) as listener, suppress(KeyboardInterrupt):
        identifier.model.prepare()
        anyio.run(start, listener)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise UlimiError(f"cannot listen on {host}, port {port}: {cause}") from error
    # Connections inherit this. Without it, each answer would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
