"""One HTML file with every result, which needs no network and runs no script."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from ulimi.errors import UsageError
from ulimi.evaluation.confusion import Confusion
from ulimi.evaluation.grids import Grid, details, overview, system_notes
from ulimi.evaluation.plots import det_plot, pens, reliability_plot
from ulimi.evaluation.summary import Summary, summarise
from ulimi.evaluation.trials import Trials

_TITLE = "Language identification report"
OPENING = '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><!-- Ulimi report -->'
_MATRIX_PIXELS = 1120
_SMALLEST_CELL_WITH_COUNT = 16


def write_report(
    path: Path, systems: Mapping[str, Trials], by: Sequence[str] = (), notes: Sequence[str] = ()
) -> None:
    """Write the report. Systems after the first are also compared with it."""
    summaries = {name: summarise(trials, by) for name, trials in systems.items()}
    style = files("ulimi.evaluation").joinpath("report.css").read_text(encoding="utf-8")
    page = [
        OPENING,
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{_TITLE}</title><style>{style}</style></head><body><h1>{_TITLE}</h1>",
        *(f'<p class="note">{escape(note)}</p>' for note in (*notes, *system_notes(summaries))),
    ]
    figures, charts = list(map(_grid, overview(systems, summaries))), _charts(systems, summaries)
    # One system's figures are narrow enough to stand beside the charts.
    page += [_row(figures + charts)] if len(systems) == 1 else [_row(figures), _row(charts)]
    for name, summary in summaries.items():
        page += [f"<h2>{escape(name)}</h2>", _matrix(summary.confusion)]
        page.append(_row(map(_grid, sorted(details(summary), key=lambda grid: len(grid.rows)))))
    try:
        Path(path).write_text("\n".join([*page, "</body></html>\n"]), "utf-8", errors="replace")
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from error


def _row(sections: Iterable[str]) -> str:
    return f'<div class="row">{"".join(sections)}</div>'


def _section(title: str, content: str, caption: str) -> str:
    below = f'<p class="caption">{escape(caption)}</p>' if caption else ""
    return f"<section><h3>{escape(title)}</h3>{content}{below}</section>"


def _name(text: str) -> str:
    """Isolated, so that a right-to-left name does not reorder its neighbours."""
    return f"<bdi>{escape(text)}</bdi>"


def _grid(grid: Grid) -> str:
    def line(cells: list[str], tag: str) -> str:
        labels = [f'<{tag} class="label">{_name(cell)}</{tag}>' for cell in cells[: grid.labels]]
        figures = [escape(cell) for cell in cells[grid.labels :]]
        if tag == "td":
            figures = [re.sub(r"\[.*\]", r"<small>\g<0></small>", cell) for cell in figures]
        return f"<tr>{''.join(labels)}{''.join(f'<{tag}>{cell}</{tag}>' for cell in figures)}</tr>"

    kind = "figures ragged" if grid.ragged else "figures"
    table = _table(f'class="{kind}"', line(grid.header, "th"), [line(r, "td") for r in grid.rows])
    return _section(grid.title, table, grid.caption)


def _table(attributes: str, head: str, rows: list[str]) -> str:
    body = "\n".join(rows)
    table = f"<table {attributes}><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div class="scroll">{table}</div>'


def _charts(systems: Mapping[str, Trials], summaries: Mapping[str, Summary]) -> list[str]:
    if not any(trials.in_set.any() for trials in systems.values()):
        return []
    legend = "".join(
        f'<span><i style="border-top: 3px {kind} {colour}"></i>{_name(name)}</span>'
        for name, (colour, kind) in zip(systems, pens(len(systems)), strict=True)
    )

    def chart(title: str, svg: str, caption: str) -> str:
        data = base64.b64encode(svg.encode()).decode()
        image = f'<img alt="{title}" src="data:image/svg+xml;base64,{data}">'
        return _section(title, f'<p class="legend">{legend}</p>{image}', caption)

    det = chart(
        "Detection error trade-off (DET)",
        det_plot(list(systems.values())),
        "Every in-set clip against every candidate. Lower left is better, and the dot is the EER.",
    )
    reliability = chart(
        "Reliability diagram",
        reliability_plot([summary.reliability for summary in summaries.values()]),
        "Each dot is a tenth of the clips. Below the diagonal, a system is too sure of itself.",
    )
    return [det, reliability]


def _matrix(confusion: Confusion) -> str:
    """A table rather than a picture: any script shows, and a cell explains itself on hover."""
    size = max(10, min(56, _MATRIX_PIXELS // max(len(confusion.answers), len(confusion.labels))))
    type_size = max(9, min(14, size // 2))
    head = "".join(
        f"<th>{'<em><bdi>no answer</bdi></em>' if answer is None else _name(answer)}</th>"
        for answer in confusion.answers
    )
    rows = []
    for label, counts in zip(confusion.labels, confusion.counts, strict=True):
        total = sum(counts)
        # A count that is too wide for its cell would stretch the whole column.
        digits = int(size / (0.62 * type_size)) if size >= _SMALLEST_CELL_WITH_COUNT else 0
        cells = "".join(
            _cell(label, answer, count, total, digits)
            for answer, count in zip(confusion.answers, counts, strict=True)
        )
        kind = ' class="outside"' if label in confusion.out_of_set else ""
        rows.append(f"<tr{kind}><th>{_name(label)}</th>{cells}</tr>")
    widest = max(len(answer or "no answer") for answer in confusion.answers)
    turned = " turned" if widest * 0.62 * type_size + 4 > size else ""
    attributes = f'class="matrix{turned}" style="--cell: {size}px; --type: {type_size}px"'
    caption = (
        "Rows are the spoken language and columns the top of the ranking. Blue is right and red is "
        "wrong, darker for a larger share of the row. Point at a cell for its figures."
    )
    if confusion.out_of_set:
        caption += " Rows in italics are out of set."
    return _section(
        "Confusion matrix", _table(attributes, f"<tr><th></th>{head}</tr>", rows), caption
    )


def _cell(label: str, answer: str | None, count: int, total: int, digits: int) -> str:
    if not count:
        return "<td></td>"
    # The square root keeps a rare mistake visible.
    strength = 0.08 + 0.92 * (count / total) ** 0.5
    colour = "0 94 156" if answer == label else "190 50 20"
    outcome = "with no answer" if answer is None else f"taken for {answer}"
    title = escape(f"{label} {outcome}: {count:,} of {total:,} ({100 * count / total:.1f} %)")
    dark = ' class="dark"' if strength > 0.65 else ""
    text = count if len(str(count)) <= digits else ""
    return (
        f'<td{dark} style="background: rgb({colour} / {strength:.2f})" title="{title}">{text}</td>'
    )
