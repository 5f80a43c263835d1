"""CMU Sphinx's own lattices: a word on each node, and its acoustic score on the edges out of it."""

import math
import re

import numpy as np

from ulimi.lattice.formats.fields import Fields
from ulimi.lattice.formats.nodes import NodeTable, blame_lines, with_terminals
from ulimi.lattice.formats.source import Source
from ulimi.lattice.graph import NULL, Lattice

_FRAMES_PER_SECOND = 100
_LOG_BASE = re.compile(rb"#\s*-logbase\s+(\d+\.\d+(?:e[-+]?\d+)?)\s", re.IGNORECASE)
_PRONUNCIATION = re.compile(r"(?<=.)\(\d+\)$")


def read_sphinx(source: Source) -> Lattice:
    """The format has no language model scores."""
    fields, bounds = Fields.scan(source)
    first, widths = bounds[:-1], np.diff(bounds)
    heads = fields[first]
    initials = source.array[heads.starts]
    sections = {heads.text(int(line)).lower(): line for line in np.flatnonzero(initials > ord("9"))}
    for name in ("nodes", "initial", "final", "edges", "end"):
        if name not in sections:
            raise source.error_at_end(f"there is no {name.title()} line: is the file cut off?")

    def columns(lines: slice, count: int) -> list[Fields]:
        heads[lines].require(widths[lines] >= count, f"{count} fields are expected after {{}}")
        return [fields[first[lines] + column] for column in range(count)]

    def value(name: str) -> Fields:
        return columns(slice(sections[name], sections[name] + 1), 2)[1]

    defined, names, frames = columns(slice(sections["nodes"] + 1, sections["initial"]), 3)
    declared = value("nodes")
    declared.require(declared.integers() == len(defined), f"{{}} nodes, but {len(defined)} follow")
    if not len(defined):
        raise declared.error(0, "the lattice has no nodes")
    numbering = NodeTable(defined)
    numbers, distinct = names.distinct()
    index: dict[str, int] = {}
    known = [index.setdefault(_PRONUNCIATION.sub("", w), len(index)) for w in distinct.texts()]
    label = np.array(known, np.int32)[numbers]

    origins, targets, scores = columns(slice(sections["edges"] + 1, sections["end"]), 3)
    origin = numbering.positions(origins)
    stated = _LOG_BASE.search(source.data, 0, int(heads.starts[0]))
    base = float(stated[1]) if stated else 1.0001
    if stated and not 1 < base < math.inf:
        raise source.error_at(stated.start(), f"{base} cannot be the base of a log")
    graph = Lattice(
        origin,
        numbering.positions(targets),
        label[origin],
        scores.numbers() * math.log(base),
        np.zeros(len(origin)),
        tuple(index),
        frames.integers() / _FRAMES_PER_SECOND,
    )
    start, end = numbering.positions(value("initial")), numbering.positions(value("final"))
    edges = NULL, int(label[end[0]])
    return with_terminals(graph, len(defined), start, end, edges, blame_lines(origins))
