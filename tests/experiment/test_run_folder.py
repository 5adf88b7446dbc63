import errno
import os
from itertools import count
from pathlib import Path

import pytest

from action_mlp._util.errors import InputError
from action_mlp.experiment.results import Results
from action_mlp.experiment.run_folder import RunFolder


def write(path, text):
    RunFolder(path, overwrite=True, how_to_overwrite="").write(
        Results([], [], {}, False, {"name": text}),
        config_yaml=text,
        save_model=lambda model: model.write_text(text),
        then=lambda folder: (folder / "report.html").write_text(text),
    )


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("done", [False, True], ids=["before a step", "after it"])
def test_whichever_step_of_a_write_fails_the_old_run_stays_whole(tmp_path, monkeypatch, error, done):
    write(tmp_path, "old")
    before, replace = contents(tmp_path), Path.replace

    for failing in count():
        steps = count()

        def step(source, target, failing=failing, steps=steps):
            fails = next(steps) == failing
            if done or not fails:
                replace(source, target)
            if fails:
                raise error

        monkeypatch.setattr(Path, "replace", step)
        try:
            write(tmp_path, "new")
            break
        except type(error):
            assert contents(tmp_path) == before

    assert failing > 10
    assert contents(tmp_path).keys() == before.keys()
    assert contents(tmp_path)["model.safetensors"] == "new"


def test_a_run_that_fails_leaves_no_folder(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    RunFolder(tmp_path / "runs/never written", overwrite=False, how_to_overwrite="")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="cannot be written"):
        write(tmp_path / "run", "new")

    assert not list(tmp_path.iterdir())


def test_a_place_that_cannot_hold_a_folder_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(InputError, match="file is no folder that you can write to"):
        RunFolder(tmp_path / "file/run", overwrite=False, how_to_overwrite="")


def test_a_disk_without_locks_gets_its_results(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)

    write(tmp_path, "new")

    assert contents(tmp_path)["config.yaml"] == "new"
