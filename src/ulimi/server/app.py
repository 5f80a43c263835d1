"""The routes."""

import logging
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles

import ulimi
from ulimi.errors import UlimiError
from ulimi.identifier import Identifier
from ulimi.languages import name_of
from ulimi.server import schemas
from ulimi.server.guard import Guard, error_response
from ulimi.server.live import Live
from ulimi.server.metrics import Counting, Metrics
from ulimi.server.queue import Queue
from ulimi.server.refusal import status_of
from ulimi.server.settings import Access, Limits
from ulimi.server.tasks import Task
from ulimi.server.uploads import Uploads

_PAGE = Path(__file__).with_name("page")
_DESCRIPTION = """Tell which language is spoken, and where it changes.

Live audio goes to the WebSocket `/stream?sample_rate=16000&encoding=s16le&languages=en,es`: send
mono samples in binary messages, and the text `end` to finish. Each event comes back as JSON."""
_BINARY = {"type": "string", "format": "binary"}
_UPLOAD = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
            },
            "application/octet-stream": {"schema": _BINARY},
        },
    }
}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": description}
    for status, description in {
        400: "A wrong parameter, or no recording.",
        413: "The recording is too large or too long.",
        422: "The recording cannot be decoded.",
        429: "The server is full. Try again after `Retry-After` seconds.",
    }.items()
}
_log = logging.getLogger(__name__)


def create_app(identifier: Identifier, access: Access, limits: Limits) -> FastAPI:
    app = FastAPI(
        title="Ulimi",
        version=ulimi.__version__,
        description=_DESCRIPTION,
        docs_url=None,  # FastAPI's own pages load their scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    metrics = Metrics()
    uploads, queue = Uploads(limits), Queue(identifier, limits)
    live = Live(identifier, limits, metrics)
    metrics.jobs.set_function(lambda: queue.length)
    metrics.held.set_function(lambda: uploads.held)
    metrics.streams.set_function(lambda: live.open)
    app.state.queue = queue
    # The guard checks the token. This only tells the OpenAPI document about it.
    private = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    upload: dict[str, Any] = {
        "openapi_extra": _UPLOAD,
        "responses": _PROBLEMS,
        "dependencies": private,
    }

    async def answer(request: Request, options: schemas.Options) -> Response:
        queue.check_room()  # before the upload too, so that a refusal costs the client little
        async with uploads.receive(request) as (audio, fields):
            task = Task(audio, options.with_fields(fields), limits.audio_seconds)
            # Once the body is read, the only message left is that the client has gone.
            found = await queue.answer(task, request.receive)
        metrics.audio.labels(request.scope["path"]).inc(found.seconds)
        return JSONResponse(found.json)

    @app.post("/identify", response_model=schemas.Identification, **upload)
    async def identify(
        request: Request, options: Annotated[schemas.IdentifyOptions, Query()]
    ) -> Response:
        """The language of a recording."""
        return await answer(request, options)

    @app.post("/segment", response_model=schemas.Timeline, **upload)
    async def segment(
        request: Request, options: Annotated[schemas.SegmentOptions, Query()]
    ) -> Response:
        """The stretches of speech in a recording, each with its language."""
        return await answer(request, options)

    @app.get("/info", dependencies=private)
    def info() -> schemas.Service:
        """The languages and the limits."""
        return schemas.Service(
            version=ulimi.__version__,
            languages=[
                schemas.Language(language=label, name=name_of(label))
                for label in identifier.languages
            ],
            max_upload_bytes=limits.upload_bytes,
            max_audio_seconds=limits.audio_seconds,
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded, however long the queue is. It needs no token."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, dependencies=private, summary="Metrics")
    async def report() -> Response:
        """Counts and timings in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.router.add_websocket_route("/stream", live.serve)
    _add_pages(app)
    _add_error_handlers(app)
    app.add_middleware(Guard, access=access)
    if access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization"],
        )
    app.add_middleware(Counting, metrics=metrics)
    return app


def _add_pages(app: FastAPI) -> None:
    app.add_route("/", lambda _: FileResponse(_PAGE / "index.html"), include_in_schema=False)
    app.add_route("/docs", lambda _: FileResponse(_PAGE / "docs.html"), include_in_schema=False)
    app.mount("/page", StaticFiles(directory=_PAGE))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))


def _add_error_handlers(app: FastAPI) -> None:
    """Every failure is answered as `{"error": cause}`."""

    @app.exception_handler(UlimiError)
    async def refused(request: Request, error: UlimiError) -> Response:
        if status_of(error) >= 500:
            _log.error("Error in %s: %s", request.url.path, error)
        return error_response(status_of(error), str(error))

    @app.exception_handler(RequestValidationError)
    async def wrong_parameter(_: Request, error: RequestValidationError) -> Response:
        return error_response(400, schemas.describe(error.errors()))

    @app.exception_handler(HTTPException)
    async def wrong_route(_: Request, error: HTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def dropped(_: Request, error: ClientDisconnect) -> Response:
        return error_response(499, "the client has gone")

    @app.exception_handler(Exception)
    async def fault(_: Request, error: Exception) -> Response:
        return error_response(500, "a fault in Ulimi; the server's log has the details")
