"""Keeping users' text as text when it is written into a spreadsheet or a terminal."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""A spreadsheet would run such a cell. Apostrophes match too, so that escaping can be undone."""


def escape_cell(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_cell(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def printable(text: str) -> str:
    """The text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)
