import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("ULIMI_TEST_DATA", ROOT.parent / "shared"))


def _folder(path, what):
    if not path.is_dir():
        pytest.skip(f"{what} not found at {path}")
    return path


@pytest.fixture(scope="session")
def speech():
    """The folder of real speech corpora."""
    return _folder(DATA / "speech", "real speech")


@pytest.fixture(scope="session")
def formats():
    """The folder of sample files that other tools wrote."""
    return _folder(DATA / "formats", "sample files")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests build their own graphs and evidence, and leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ULIMI_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def prompts():
    """Debian's Asterisk telephone prompts."""
    return _folder(Path("/usr/share/asterisk/sounds/en_US_f_Allison"), "Asterisk's prompts").parent


@pytest.fixture(scope="session")
def hold_music():
    return sorted(_folder(Path("/usr/share/asterisk/moh"), "Asterisk's hold music").glob("*.wav"))


@pytest.fixture(scope="session")
def common_voice(speech):
    """A function that gives a split's first utterances in each of some languages."""
    from ulimi.corpus.reading import read_corpus

    splits = {name: read_corpus(speech / f"commonvoice/{name}.tsv") for name in ("train", "dev")}

    def utterances(split, languages, count=None):
        rows = splits[split]
        return [
            utterance
            for language in languages.split()
            for utterance in [row for row in rows if row.language == language][:count]
        ]

    return utterances


@pytest.fixture
def command(monkeypatch, capsys):
    """A function that runs `ulimi` in this process and gives its exit code, output and messages."""
    import logging
    import sys

    from ulimi.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ulimi", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capsys.readouterr()

    yield run
    logging.getLogger("ulimi").handlers = []


@pytest.fixture(scope="session")
def archive(examples, tmp_path_factory):
    """A folder of 24 different clips of a second, in a folder for each language."""
    from sounds import RATE, read, write

    folder = tmp_path_factory.mktemp("archive")
    for language in ("english", "german", "spanish"):
        (folder / language).mkdir()
        samples = read(examples / f"synthetic-{language}.opus")[0]
        for index in range(8):
            start = index * RATE // 3
            write(folder / language / f"{index}.wav", samples[start : start + RATE])
    return folder
