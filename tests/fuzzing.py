"""Damaging valid files, for tests that only Ulimi's own errors come out of a parser.

ULIMI_FUZZ=20 runs twenty times as many examples, and other ones each time.
"""

import copy
import json
import os
import re

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_FACTOR = int(os.environ.get("ULIMI_FUZZ", 0))

# An overflow or a NaN that NumPy only warns of would reach the user's terminal, or their results.
strictly = pytest.mark.filterwarnings("error::RuntimeWarning")

_NUMBERS = "0 1 -1 2 7 0.5 1e-320 1e308 -1e308 1e30 -1e30 1e999 inf -inf nan"
_NUMBERS += " 2147483647 4294967296 ² ٣ 1_0 1,5"
_TEXTS = [*_NUMBERS.split(), "9" * 5000, "x" * 300, "", "~x", "..", "/", "a\0b", "=", "#", "é"]
_MARKS = [*"\n\r\t \"'\\,;:|_=#{}[]()\0\x1c\x85\xa0\u2028\ufeff", "\n\n"]
_PIECES = [text.encode() for text in _TEXTS + _MARKS] + [b"\xff", b"\xff\xfe", b"\x7f\xff\xff\xff"]
_VALUES = [None, True, [], {}, [[]], [None], {"a": None}, "\ud800", 10**400, 10**9, *_TEXTS]
_VALUES += [0, 1, -1, 2, 0.5, 1e308, float("inf"), float("nan")]


def fuzz(examples):
    return settings(
        max_examples=examples * (_FACTOR or 1),
        derandomize=not _FACTOR,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def damaged(draw, content):
    """The bytes after a few edits to their words, marks and lines."""
    for _ in range(draw(st.integers(1, 3))):
        way = draw(st.sampled_from(["number", "number", "word", "word", "line"]))
        if way == "number" and (numbers := list(re.finditer(rb"-?\d[\d.]*", content))):
            start, end = numbers[draw(st.sampled_from(range(len(numbers))))].span()
            number = draw(st.sampled_from(_NUMBERS.split())).encode()
            content = content[:start] + number + content[end:]
            continue
        by_line = way == "line"
        parts = content.splitlines(True) if by_line else re.findall(rb"(?s)[\w.+-]+|.", content)
        at = draw(st.sampled_from(range(len(parts) + 1)))
        removed = draw(st.sampled_from([1, 1, 1, 1, 0, 2, 4, len(parts)]))
        new = draw(st.sampled_from(_PIECES) | st.sampled_from([b"", *parts]))
        content = b"".join([*parts[:at], new, *parts[at + removed :]])
    return content


@st.composite
def damaged_json(draw, value):
    """The value with one or two of its parts, at any depth, replaced or removed."""
    value = copy.deepcopy(value)
    for _ in range(draw(st.integers(1, 2))):
        if places := list(_places(value)):
            parent, key = places[draw(st.sampled_from(range(len(places))))]
            if draw(st.integers(0, 7)) == 7:
                del parent[key]
            else:
                parent[key] = copy.deepcopy(draw(st.sampled_from(_VALUES)))
    return value


def damaged_records(records):
    return damaged_json(records).map(lambda found: "\n".join(map(json.dumps, found)).encode())


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value)))[:24]:
            yield value, key
            yield from _places(value[key])
