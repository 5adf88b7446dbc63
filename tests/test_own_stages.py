import csv
import re
import shlex
import sys
from pathlib import Path

import pytest

from action_mlp import ActionRecognizer, InputError
from action_mlp._util.processes import Worker
from action_mlp.cli import main
from action_mlp.config.builder import compose_config
from tests import tiny

PAGE = (Path(__file__).parents[1] / "docs/stages.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def _the_pages_files(tiny_folder, tmp_path, monkeypatch):
    for name, text in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "clips").symlink_to(tiny_folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    yield
    sys.modules.pop("my_stages", None)


def test_the_pages_stages_train_and_load_only_when_trusted(monkeypatch, capsys):
    train, predict = (shlex.split(line) for line in re.findall(r"action-mlp ((?:train|predict) .*)", PAGE))
    path = sys.path[:]
    main([*train, *tiny.overrides("mds", "protocol=none")])
    del sys.modules["my_stages"]
    sys.path[:] = path

    with pytest.raises(InputError, match="if you trust it"):
        ActionRecognizer.load("runs/own/model.safetensors")
    with pytest.raises(SystemExit, match="needs the module 'my_stages'"):
        main(predict)
    monkeypatch.syspath_prepend(Path("my_conf").absolute())
    main(predict)

    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [row["prediction"] for row in rows] == [move for move in tiny.MOVES for _ in range(3)]


def test_a_module_in_the_working_folder_is_found_in_workers_too():
    Path("my_conf/my_stages.py").rename("my_stages.py")
    model = ActionRecognizer.from_config(
        compose_config(["pipeline=mds", "descriptor=pixels"], Path("my_conf"))
    )
    descriptor = model.extraction.by_name["points"].descriptor

    worker = Worker(lambda _: descriptor.channel)
    try:
        assert worker.ready()(None) == "pixels"
    finally:
        worker.stop()


def test_a_swap_refits_only_that_stage_and_those_after_it(tiny_folder):
    paths = sorted(tiny_folder.glob("*/person01*"))

    def written(*swaps):
        def entries():
            return {(path, path.stat().st_ino) for path in Path("cache").rglob("*.safetensors")}

        before = entries()
        config = compose_config(
            ["pipeline=mds", *tiny.overrides("mds", "cache=cache", *swaps)], Path("my_conf")
        )
        ActionRecognizer.from_config(config).fit(paths, list(tiny.MOVES))
        return [path.read_bytes() for path, _ in entries() - before]

    assert sum(b"channel/surf" in entry for entry in written()) == 3
    other_codebook = written("codebook=kmeans")
    (other_classifier,) = written("classifier=nearest_mean")

    assert other_codebook
    assert not any(b"channel/surf" in entry for entry in other_codebook)
    assert b'"means"' in other_classifier
