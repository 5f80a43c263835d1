"""Where caches live, and how files are written so that no reader sees half of one."""

import os
import re
import uuid
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("ULIMI_CACHE") or platformdirs.user_cache_path("ulimi"))


def beside(path: Path) -> Path:
    """A hidden, unused name in the same folder, from which a rename to `path` is atomic."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}")


def meant_for(name: str) -> str:
    """The name that `beside` began from, for what a killed writer left. Others are unchanged."""
    return re.sub(r"\A\.(.+)\.[0-9a-f]{32}\Z", r"\1", name)


def write_atomically(path: Path, content: bytes, *, durable: bool = False) -> None:
    """`durable` also outlasts a power cut, which a cache that checks its entries need not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = beside(path)
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
