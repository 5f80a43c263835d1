"""The commands and programs that the manual shows."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

_BLOCK = re.compile(r"(?m)^```(\w*)\n((?s:.*?))^```|(?<=\n\n)((?: {4}.*\n)+)")


def examples(page):
    """("python", program) and ("sh", line), in order. A synopsis, with its brackets, is neither."""
    for kind, fenced, indented in _BLOCK.findall(PAGES[page].read_text("utf-8")):
        if kind == "python":
            yield kind, fenced
        elif kind in ("sh", "") and "[--" not in (text := fenced or indented):
            yield from (("sh", line.strip()) for line in text.replace("\\\n", " ").splitlines())
