import json

import pytest
import torch

from action_mlp.cli import main
from action_mlp.experiment.scene_only import nears
from action_mlp.io import write_video
from tests import tiny


@pytest.mark.parametrize("own_places", [True, False])
def test_a_run_says_whether_the_scene_gives_the_class_away(tmp_path, capsys, own_places):
    for k, move in enumerate(tiny.MOVES):
        for person in range(1, 5):
            light = torch.eye(3)[k if own_places else person % 3, :, None, None]
            frames = (tiny.sliding(move, person) * (0.6 + 0.4 * light)).to(torch.uint8)
            write_video(tmp_path / "clips" / move / f"person{person:02}_{move}.mp4", frames, 25)

    main(
        [
            "train",
            str(tmp_path / "clips"),
            "--out",
            str(tmp_path / "run"),
            *tiny.overrides("fast", "refit=false"),
        ]
    )

    scene_only = json.loads((tmp_path / "run" / "metrics.json").read_text())["scene_only_accuracy"]
    assert scene_only == 1 if own_places else scene_only < 0.6
    for text in capsys.readouterr().err, (tmp_path / "run" / "report.html").read_text("utf-8"):
        assert ("Film every action in each place" in text) == own_places


def test_a_scene_that_does_no_better_than_the_commonest_class_is_no_cause_for_alarm():
    labels = ["a"] * 90 + ["b"] * 10

    assert [nears(share, 0.91, labels) for share in (0.9, 0.92, 1.0)] == [False, False, True]
