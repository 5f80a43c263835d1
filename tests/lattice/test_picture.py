from xml.etree import ElementTree

import pytest

from ulimi.errors import UsageError
from ulimi.lattice.formats.file import read_lattice
from ulimi.lattice.graph import Lattice
from ulimi.lattice.picture import draw
from ulimi.lattice.scales import Scales


def texts(path):
    return [node.text for node in ElementTree.parse(path).iterfind(".//{*}text")]


def test_a_picture_shows_the_best_path_and_its_rivals(formats, tmp_path):
    draw(read_lattice(formats / "sphinx/goforward.lat"), Scales(0.05), tmp_path / "a.svg", 30)
    words = [text for text in texts(tmp_path / "a.svg") if text[0].isalpha()]
    assert {"go", "forward", "ten", "meters", "for"} <= set(words)
    assert len(words) == 30 + len(["seconds", "best path"])


def test_words_stay_text(tmp_path):
    words = ["<script>&", r"$\frac$"]
    draw(Lattice.chain(words), Scales(), tmp_path / "a.svg")
    assert set(words) <= set(texts(tmp_path / "a.svg"))


def test_an_unknown_kind_of_picture_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"\.svg"):
        draw(Lattice.chain([]), Scales(), tmp_path / "a.doc")


def test_letters_that_the_font_lacks_get_one_message(tmp_path, caplog, recwarn):
    for name in ("a.svg", "a.png"):
        draw(Lattice.chain(["食", "左"]), Scales(), tmp_path / name)
    assert "食" in texts(tmp_path / "a.svg")
    assert [record.args for record in caplog.records] == [(tmp_path / "a.png",)]
    assert not recwarn
