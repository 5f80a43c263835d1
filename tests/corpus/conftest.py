import pytest


@pytest.fixture
def write(tmp_path):
    """Write a file under the test's folder. Its content is its name, unless one is given."""

    def write(name, content=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = name if content is None else content
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
