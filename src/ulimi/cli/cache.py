"""`ulimi cache`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ulimi.errors import UlimiError
from ulimi.escaping import printable

app = typer.Typer()


class Kind(StrEnum):
    evidence = "evidence"
    graphs = "graphs"
    compiled = "compiled"


@app.callback(invoke_without_command=True)
def show(context: typer.Context) -> None:
    """Show what is cached, or clear it."""
    if context.invoked_subcommand:
        return
    from rich.filesize import decimal

    from ulimi import caches, storage

    folder = storage.cache_folder()
    places = {
        Kind.evidence: f"{folder / 'evidence'} (limit {decimal(caches.size_limit())})",
        Kind.graphs: str(folder / "graphs"),
        Kind.compiled: str(Path(caches.__file__).parent),
    }
    for kind, place in places.items():
        sizes = [entry.size for entry in getattr(caches, kind)()]
        print(f"{kind:<9}{len(sizes):>9,} files{decimal(sum(sizes)):>12}  {printable(place)}")


@app.command()
def clear(
    kinds: Annotated[
        list[Kind] | None, typer.Argument(help="evidence and graphs by default.")
    ] = None,
) -> None:
    """Delete what Ulimi has cached, and nothing else."""
    from rich.filesize import decimal

    from ulimi import caches

    for kind in kinds or [Kind.evidence, Kind.graphs]:
        entries = list(getattr(caches, kind)())
        try:
            for entry in entries:
                Path(entry.path).unlink(missing_ok=True)
        except OSError as error:
            raise UlimiError(f"{error.filename}: cannot be deleted ({error.strerror})") from error
        freed = decimal(sum(entry.size for entry in entries))
        print(f"Deleted {len(entries):,} files of {kind} ({freed})")
