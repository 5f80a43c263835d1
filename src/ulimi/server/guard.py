"""What every request passes first: its Host, its Origin and its token."""

import hmac
import re
from urllib.parse import unquote

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ulimi.server.refusal import Refusal
from ulimi.server.settings import Access

_PUBLIC = re.compile(r"/(|docs|health|openapi\.json|(page|swagger)/[\w.-]+)")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_HEADERS = {
    # Swagger UI sets styles inline. No script is inline, and nothing comes from elsewhere.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; media-src blob:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def error_response(status: int, message: str) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    return JSONResponse({"error": message}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._app
        if scope["type"] != "lifespan":
            try:
                self._check(scope)
            except Refusal as refusal:
                answer = error_response(refusal.status, str(refusal))
        await answer(scope, receive, send_with_headers)

    def _check(self, scope: Scope) -> None:
        access, headers = self._access, Headers(scope=scope)
        host = headers.get("host", "").lower()
        named = _HOST.fullmatch(host)
        if not named or not access.answers_to(named[1] or named[2]):
            raise Refusal(400, f"this server does not answer to {host!r}; see --allow-host")
        # Browsers name the page that makes a request. Other clients send no Origin.
        origin = headers.get("origin")
        if origin not in (None, f"http://{host}", f"https://{host}", *access.origins):
            raise Refusal(403, f"pages from {origin!r} may not call it; see --allow-origin")
        if access.token and not _PUBLIC.fullmatch(scope["path"]):
            given = _token(scope, headers)
            if not given:
                raise Refusal(401, "a token is needed: send 'Authorization: Bearer TOKEN'")
            if not hmac.compare_digest(given.encode(), access.token.encode()):
                raise Refusal(401, "the token is wrong")


def _token(scope: Scope, headers: Headers) -> str:
    # A browser can give a WebSocket no header but its protocols, and a URL would end up in logs.
    for protocol in scope.get("subprotocols", ()):
        if protocol.startswith("token."):
            return unquote(protocol.removeprefix("token."))
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
