"""Each page's commands and programs run as written, in order, and its links lead somewhere.

The server's page is run in tests/server.
"""

import csv
import gzip
import io
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer
from manual import PAGES, ROOT, examples
from sounds import read, write

from ulimi.cli import app
from ulimi.hmm.units import units_of
from ulimi.timeline.formats import rttm, textgrid
from ulimi.timeline.stretches import Stretch, Timeline

NEEDS_A_SERVICE = re.compile("ulimi serve|--scheduler|dask_jobqueue|websockets")
RUNNABLE = [
    page
    for page in PAGES
    if any(
        "ulimi" in code.split("/")[0] and not NEEDS_A_SERVICE.search(code)
        for _, code in examples(page)
    )
]


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, "excel-tab").writerows(rows)


def write_corpora(folder, common_voice):
    for name, split in (("train", "train"), ("test", "dev"), ("labelled-calls", "dev")):
        rows = [(u.path, u.language, u.speaker, u.text) for u in common_voice(split, "en pl", 6)]
        write_table(folder / f"{name}.tsv", [("path", "language", "speaker", "text"), *rows])
    labels = ["#!MLF!#\n"]
    for u in common_voice("train", "en pl", 6):
        phones = "".join(f"{unit}\n" for word in units_of(u.text) for unit in word.units)
        labels.append(f'"*/{u.path.stem}.lab"\n{phones}.\n')
        for parent in ("clips", "aligned"):
            (folder / parent / u.language).mkdir(parents=True, exist_ok=True)
        (folder / "clips" / u.language / u.path.name).symlink_to(u.path)
        (folder / "aligned" / u.language / f"{u.path.stem}.lab").write_text(phones, "utf-8")
    (folder / "phones.mlf").write_text("".join(labels), "utf-8")


def write_calls(folder):
    samples = read(ROOT / "examples/synthetic-english-spanish.opus")[:, : 9 * 16_000]
    for name in ("call.wav", "calls/call.wav", "interviews/one.wav"):
        (folder / name).parent.mkdir(exist_ok=True)
        write(folder / name, samples)
    (folder / "paths.txt").write_text("call.wav\n")
    timeline = Timeline("call.wav", 9, (Stretch(0, 5, "en"), Stretch(5, 9, "es")))
    (folder / "grids").mkdir()
    (folder / "grids/call.TextGrid").write_text(textgrid(timeline))
    for name in ("reference", "other-system"):
        (folder / f"{name}.rttm").write_text(rttm(timeline))
    return samples[0]


def write_research_files(folder, formats):
    (folder / "a.slf").write_bytes(
        gzip.decompress((formats / "slf/ami_134465.lat.gz").read_bytes())
    )
    archive = (formats / "kaldi/ami_134465.compact.txt").read_bytes()
    (folder / "lat.1.gz").write_bytes(gzip.compress(b"utt7 \n" + archive.partition(b"\n")[2]))
    shutil.copy(formats / "kaldi/ami_134465.words.txt", folder / "words.txt")
    write_table(folder / "key.tsv", [("segmentid", "language"), *enumerate(["en", "zu"] * 3)])
    for name, lead in (("old", 0), ("new", 9)):
        rows = [(n, n - lead * (n % 2), 2.5) for n in range(6)]
        write_table(folder / f"{name}.tsv", [("segmentid", "en", "zu"), *rows])


@pytest.mark.parametrize("page", RUNNABLE)
def test_a_page_runs_as_written(page, tmp_path, monkeypatch, command, common_voice, formats):
    if "units=espeak --" in PAGES[page].read_text("utf-8") and not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    write_corpora(tmp_path, common_voice)
    write_research_files(tmp_path, formats)
    samples = write_calls(tmp_path)
    names = {"samples": samples, "chunks": [samples[::2]]}
    for kind, code in examples(page):
        if NEEDS_A_SERVICE.search(code):
            continue
        if kind == "python":
            exec(code, names)
        elif code.startswith("ulimi "):
            line, _, source = code.partition(" < ")
            if source:
                pipe = io.BufferedReader(io.BytesIO(Path(source).read_bytes()))
                monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
            status, _, messages = command(*shlex.split(line, comments=True)[1:])
            assert status == 0, f"{code}\n{messages}"


@pytest.mark.parametrize("page", PAGES)
def test_the_options_that_a_page_names_exist(page):
    def options(command):
        own = {name for parameter in command.params for name in parameter.opts}
        return own.union(*map(options, getattr(command, "commands", {}).values()))

    scripts = "".join(path.read_text("utf-8") for path in ROOT.glob("[br]e*/*.py"))
    known = options(typer.main.get_command(app)) | {"--help", "--data-binary", "--skip", "--until"}
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", PAGES[page].read_text("utf-8")))
    assert not {option for option in named - known if f'"{option}"' not in scripts}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
