import base64
import io
from collections import Counter
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from rich.console import Console

from ulimi.errors import UsageError
from ulimi.evaluation.metrics import measure
from ulimi.evaluation.plots import pens
from ulimi.evaluation.report import write_report
from ulimi.evaluation.text import render

AWKWARD = ["<script>x</script>", '$\\frac$ "q"', "[/red]:smile:", "粵語 العربية"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.tips, self.texts = Counter(), [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.tips += [value for name, value in attributes if name == "title"]

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture(scope="module")
def systems(simulate):
    columns = [{"room": "<i>hall</i>"}] * 80
    return {
        "<b>old</b>": simulate(80, AWKWARD, columns=columns),
        "[bold]new": simulate(80, AWKWARD, gap=3, columns=columns),
    }


@pytest.fixture(scope="module")
def page(systems, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(path, systems, by=["room"], notes=["3 speakers <were> in training"])
    return Page(path)


def test_users_text_stays_text_in_the_report(page, systems):
    assert {*AWKWARD, *systems, "<i>hall</i>", "3 speakers <were> in training"} <= set(page.texts)
    assert page.tags["script"] == page.tags["b"] == 0


def test_the_report_holds_its_own_charts_with_a_curve_for_each_system(page):
    assert len(page.links) == 2
    for link in page.links:
        svg = base64.b64decode(link.removeprefix("data:image/svg+xml;base64,")).decode()
        assert ElementTree.fromstring(svg).tag.endswith("svg")
        assert [colour in svg for colour, _ in pens(3)] == [True, True, False]


def test_the_report_shows_the_measured_figures(page, systems):
    assert "Difference from <b>old</b>" in page.texts
    for trials in systems.values():
        assert f"{100 * measure(trials).accuracy:.1f} %" in page.texts
        right, total = (trials.right & (trials.truth == 1)).sum(), (trials.truth == 1).sum()
        tip = f"{AWKWARD[1]} taken for {AWKWARD[1]}: {right} of {total} "
        assert any(text.startswith(tip) for text in page.tips)


def test_a_test_that_is_all_out_of_set_still_gets_a_report(simulate, tmp_path):
    trials = replace(simulate(3), labels=["x"] * 3, statuses=["unknown", "unknown", "ok"])
    write_report(tmp_path / "report.html", {"base": trials})
    assert "66.7 %" in Page(tmp_path / "report.html").texts


def test_a_report_that_cannot_be_written_says_why(simulate, tmp_path):
    with pytest.raises(UsageError, match="cannot be written"):
        write_report(tmp_path / "absent/report.html", {"base": simulate(5)})


def test_the_terminal_shows_users_text_as_it_is(systems):
    output = io.StringIO()
    Console(file=output, width=120).print(render(systems, ["room"], ["[link] \x1b[2J"]))
    text = output.getvalue()
    assert all(name in text for name in [*AWKWARD, *systems, "By room", "[link]"])
    assert f"{100 * measure(systems['[bold]new']).accuracy:.1f} % [" in text
    assert "\x1b" not in text
