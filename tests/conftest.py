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
