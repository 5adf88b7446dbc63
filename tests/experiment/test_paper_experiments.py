import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from omegaconf import OmegaConf

from action_mlp.cli._training import train
from action_mlp.config.builder import compose_config
from action_mlp.config.pipelines import CONF
from action_mlp.data.formats.mpii import ANNOTATIONS, TEST_SUBJECTS
from action_mlp.io.video import write_video
from tests import tiny

MOVES = ("down", "right")
FRAMES = 19


@pytest.fixture(scope="module")
def kitchen(tmp_path_factory):
    """MPII Cooking's layout: the test subjects and one who always trains, with two actions a recording."""
    root, rows = tmp_path_factory.mktemp("kitchen"), []
    for subject in (*TEST_SUBJECTS, "s11"):
        name, number = f"{subject}-d01-cam-002", int(subject[1:])
        write_video(root / f"{name}.mp4", torch.cat([tiny.sliding(m, number, FRAMES) for m in MOVES]), 25)
        rows += [
            f"{number},{name},{i * FRAMES + 1},{(i + 1) * FRAMES},{i + 2},{m}" for i, m in enumerate(MOVES)
        ]
    (root / ANNOTATIONS).write_text("\n".join(rows))
    return root


@pytest.mark.parametrize("experiment", ["midlevel_mpii", "tree_nodes_mpii"])
def test_an_mpii_experiment_runs_the_seven_rounds(kitchen, tmp_path, experiment):
    overrides = [f"experiment={experiment}", f"data.root={kitchen}", *tiny.overrides("midlevel")]

    metrics = train(compose_config(overrides), tmp_path)

    assert [fold["fold"] for fold in metrics["per_fold"]] == list(TEST_SUBJECTS)
    assert metrics["map"] == 1


@pytest.mark.parametrize("table", ["table1", "table2", "table3"])
def test_a_table_sweeps_a_setting_that_its_experiment_has(table):
    (setting,) = OmegaConf.load(Path(CONF, "experiment", f"{table}.yaml")).hydra.sweeper.params

    config = compose_config([f"experiment={table}"])

    assert OmegaConf.select(config, setting) is not None
    assert config.data._target_.endswith("MPIICookingDataModule")


def test_a_table_is_one_command_on_other_data_too(tiny_folder, tmp_path):
    script = Path(__file__).parents[2] / "train.py"
    elsewhere = ["data=folder", f"data.root={tiny_folder}", "protocol=holdout", "out=table"]

    subprocess.run(
        [sys.executable, script, "experiment=table2", *elsewhere, *tiny.overrides("midlevel")],
        cwd=tmp_path,
        check=True,
    )

    jobs = [tmp_path / "table" / job for job in "01"]
    assert [OmegaConf.load(job / "config.yaml").proposer.size_weight for job in jobs] == [0.5, 0]
    assert [json.loads((job / "metrics.json").read_text())["accuracy"] for job in jobs] == [1, 1]
