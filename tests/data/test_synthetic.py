from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch

from action_mlp.data.modules import FolderDataModule
from action_mlp.data.synthetic import clips as synthetic
from action_mlp.data.synthetic.clips import render_demo
from action_mlp.data.synthetic.figures import ACTIONS
from action_mlp.io.video import read_video
from tests.data.small_files import set_up


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return render_demo(tmp_path_factory.mktemp("demo") / "clips", actors=3)


def test_every_actor_performs_every_action(demo):
    data = set_up(FolderDataModule(demo))

    assert [(clip.label, clip.group) for clip in data.clips] == [
        (action, f"person0{actor}") for action in sorted(ACTIONS) for actor in (1, 2, 3)
    ]


def test_the_seed_fixes_the_clips(demo, tmp_path):
    name = "stir/person01_stir.mp4"
    same, other = (render_demo(tmp_path / str(seed), seed=seed, actors=1) / name for seed in (0, 1))

    assert same.read_bytes() == (demo / name).read_bytes() != other.read_bytes()


def test_size_and_background_go_with_the_actor_not_the_class(demo):
    tops = torch.cat(
        [read_video(path, 0, 1).frames[..., :16, :] for path in demo.glob("*/person01_*")]
    ).float()

    assert (tops - tops[0]).abs().mean() < 2
    assert len({read_video(path, 0, 1).frames.shape for path in demo.glob("stir/*")}) == 3


@pytest.mark.parametrize(("actor", "shakes"), [("person01", False), ("person03", True)])
def test_some_cameras_shake(demo, actor, shakes):
    top = read_video(demo / f"stir/{actor}_stir.mp4").frames[..., :16, :].float()

    assert (top.std(0).mean() > 1.5) == shakes


@pytest.mark.parametrize("action", ["chop", "stir"])
def test_even_the_small_movements_show_in_the_flow(demo, action):
    frames = read_video(demo / f"{action}/person01_{action}.mp4", 0, 8).frames[:, 1].contiguous().numpy()

    flows = [cv2.calcOpticalFlowFarneback(a, b, None, 0.5, 3, 15, 3, 5, 1.2, 0) for a, b in pairwise(frames)]

    assert np.median([(np.linalg.norm(flow, axis=2) > 1).sum() for flow in flows]) > 300


def test_a_failed_rendering_leaves_nothing_and_a_finished_one_is_reused(demo, tmp_path, monkeypatch):
    def fill_the_disk(path, frames, fps):
        path.parent.mkdir(parents=True)
        raise OSError("disk full")

    monkeypatch.setattr(synthetic, "write_video", fill_the_disk)

    with pytest.raises(OSError, match="disk full"):
        render_demo(tmp_path / "clips")
    assert not list(tmp_path.iterdir())
    assert render_demo(demo) == demo
