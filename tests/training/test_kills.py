import subprocess
import sys

import pytest

# Saves the built-in model again and again, each time dying at one file operation later.
SCRIPT = """
import itertools, os, pathlib, shutil, sys, ulimi
from ulimi.folder import fingerprint
start, folder = sys.argv[1], pathlib.Path("models/new")
old, new = ulimi.load("small"), ulimi.load("tiny")
whole = {fingerprint(one.model) for one in ([old, new] if start == "a model" else [new])}
for step in itertools.count():
    shutil.rmtree(folder.parent, ignore_errors=True)
    (folder if start == "empty" else folder.parent).mkdir(parents=True)
    if start == "a model":
        old.save(folder)
    if not (child := os.fork()):
        steps = itertools.count()
        changes = {"open", "os.rename", "os.remove", "os.mkdir"}
        sys.addaudithook(lambda event, _: event in changes and next(steps) == step and os._exit(9))
        new.save(folder, overwrite=True)
        os._exit(0)
    if not os.waitpid(child, 0)[1]:
        break
    if start == "a model" or (folder / "model.json").exists():
        assert fingerprint(ulimi.load(folder).model) in whole
    else:
        assert folder.exists() == (start == "empty")
    new.save(folder, overwrite=(folder / "model.json").exists())
    assert (len(os.listdir(folder)), os.listdir(folder.parent)) == (2, ["new"])
print(step)
"""


@pytest.mark.parametrize("start", ["nothing", "empty", "a model"])
def test_a_kill_at_any_step_of_saving_leaves_a_whole_model_or_none(tmp_path, start):
    steps = subprocess.check_output([sys.executable, "-c", SCRIPT, start], cwd=tmp_path)
    assert int(steps) >= 6
