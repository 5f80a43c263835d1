"""The `ulimi` command. Each sub-command parses, calls and prints, and imports only when it runs."""

import io
import logging
import signal
import sys
from typing import Annotated

import typer

import ulimi
from ulimi.cli import (
    cache,
    evaluate,
    explain,
    identify,
    languages,
    lattice,
    segment,
    serve,
    stream,
    train,
    transcribe,
)
from ulimi.errors import UlimiError, UsageError
from ulimi.escaping import printable

app = typer.Typer(
    help="Tell which language is spoken, and learn new languages from minutes of audio.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(identify.identify)
app.command()(segment.segment)
app.command()(stream.stream)
app.command()(transcribe.transcribe)
app.command()(serve.serve)
app.command()(languages.languages)
app.command()(train.train)
app.command()(train.calibrate)
app.command()(evaluate.evaluate)
app.command()(explain.explain)
app.add_typer(lattice.app, name="lattice")
app.add_typer(cache.app, name="cache")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ulimi {ulimi.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream while it is on screen.
        print(printable(record.getMessage()), file=sys.stderr)


def main() -> None:
    """Exits with 0 if every input was answered, 1 if something failed, and 2 for a wrong call."""
    sys.stdout = sys.stdout or io.StringIO()  # either is None if the caller closed it
    sys.stderr = sys.stderr or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("ulimi")
    log.setLevel(logging.INFO)
    log.handlers = [_ToStandardError()]
    try:
        try:
            app(prog_name="ulimi")
        finally:
            sys.stdout.flush()  # here, where a full disk can still be reported
    except SystemExit as stopped:
        if stopped.code == 128 + signal.SIGINT:
            # Threads may have a recording to finish. A second Ctrl-C does not wait for them.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        raise
    except UlimiError as error:
        log.error("Error: %s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        log.error("Error: there is not enough memory for this input")
        sys.exit(1)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            log.error("Error: %s: %s", error.filename or "cannot go on", error.strerror or error)
        sys.stdout = io.StringIO()  # or Python would try its unwritten text again at exit
        sys.exit(1)
