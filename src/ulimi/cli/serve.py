"""`ulimi serve`."""

from pathlib import Path
from typing import Annotated

import typer

import ulimi
from ulimi.cli import options
from ulimi.errors import UlimiError, UsageError
from ulimi.server.settings import MEGABYTE, Access, Limits


def serve(
    model: options.Model = "base",
    languages: options.Candidates = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = Access.host,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="ULIMI_TOKEN",
            help="A secret that clients must send. Prefer the variable: other users see arguments.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that clients reach it by.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Another site whose pages may call it.")
    ] = None,
    certificate: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A PEM file, to serve HTTPS.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The certificate's key.")
    ] = None,
    max_megabytes: Annotated[
        float, typer.Option(min=0.001, max=1e5, help="The largest upload.")
    ] = Limits.upload_bytes // MEGABYTE,
    max_minutes: Annotated[
        float, typer.Option(min=0.001, max=1e5, help="The longest recording.")
    ] = Limits.audio_seconds // 60,
    max_queue: Annotated[
        int, typer.Option(min=0, help="Requests that may wait for a worker.")
    ] = Limits.queue,
    max_streams: Annotated[int, typer.Option(min=0, help="Live streams at once.")] = Limits.streams,
    timeout: Annotated[
        float, typer.Option(min=1, help="Seconds of work on one request.")
    ] = Limits.work_seconds,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
) -> None:
    """Identify over HTTP and WebSocket, with a web page."""
    origins = tuple(origin.lower().rstrip("/") for origin in allow_origin or ())
    access = Access(host, token, tuple(allow_host or ()), origins)
    limits = Limits(
        round(max_megabytes * MEGABYTE), max_minutes * 60, max_queue, max_streams, timeout
    )
    if key and not certificate:
        raise UsageError("--key needs --certificate")
    try:
        from ulimi.server import run
    except ModuleNotFoundError as error:
        raise UlimiError(f"serving needs {error.name}: pip install 'ulimi[serve]'") from error
    identifier = ulimi.load(model, jobs=jobs, device=device).choosing(languages)
    run.serve(identifier, port, access, limits, certificate, key)
