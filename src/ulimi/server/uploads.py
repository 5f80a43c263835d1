"""Taking a recording from a request, as its whole body or as a form's file, in memory only."""

import io
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

import anyio
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from ulimi.server.refusal import Refusal
from ulimi.server.settings import MEGABYTE, Limits

_HOW = "send the recording's bytes, as in `curl --data-binary @FILE` or `curl -F file=@FILE`"
_FORM_OVERHEAD = 4096  # so that a file at the limit still fits in a form


class Uploads:
    """Counts the bytes that all requests hold, so that memory has a bound."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.held = 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[tuple[io.BytesIO, dict[str, str]]]:
        """The recording and the form's other fields, with the file's `name` among them."""
        limits, headers = self._limits, request.headers
        kind = headers.get("content-type", "").lower()
        if kind.startswith("application/json"):
            raise Refusal(415, f"the server opens no path or URL: {_HOW}")
        is_form = kind.startswith("multipart/form-data")
        most = limits.upload_bytes + is_form * _FORM_OVERHEAD
        too_large = f"the upload is larger than the limit of {limits.upload_bytes / MEGABYTE:g} MB"
        if int(headers.get("content-length", 0)) > most:
            raise Refusal(413, too_large)
        size = 0

        async def chunks() -> AsyncGenerator[bytes, None]:
            nonlocal size
            stream = request.stream()
            while True:
                with anyio.move_on_after(limits.silence_seconds) as wait:
                    chunk = await anext(stream)
                if wait.cancelled_caught:
                    raise Refusal(408, f"the upload stalled for {limits.silence_seconds:g} s")
                if not chunk:
                    return
                size += len(chunk)
                self.held += len(chunk)
                if size > most:
                    raise Refusal(413, too_large)
                if self.held > limits.held_bytes:
                    raise Refusal(429, "the server holds too many uploads; try again shortly")
                yield chunk

        try:
            if is_form:
                content, fields = await _read_form(headers, chunks())
            else:
                content, fields = b"".join([chunk async for chunk in chunks()]), {}
            if not content:
                raise Refusal(400, f"the upload is empty: {_HOW}")
            with io.BytesIO(content) as audio:
                yield audio, fields
        finally:
            self.held -= size


async def _read_form(
    headers: Headers, chunks: AsyncGenerator[bytes, None]
) -> tuple[bytes, dict[str, str]]:
    parser = MultiPartParser(headers, chunks, max_files=1, max_fields=16, max_part_size=4096)
    parser.spool_max_size = 0  # which means that a file is never moved to disk
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise Refusal(400, f"the form cannot be read: {error.message}") from error
    content = None
    fields: dict[str, str] = {}
    for key, value in form.multi_items():
        if isinstance(value, str):
            fields[key] = ",".join(filter(None, (fields.get(key), value)))
        else:
            content, name = await value.read(), value.filename
            await value.close()
    if content is None:
        raise Refusal(400, f"the form holds no file: {_HOW}")
    return content, {"name": name or ""} | fields
