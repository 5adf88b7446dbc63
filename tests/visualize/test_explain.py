from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from action_mlp import read_video
from action_mlp.cli import main
from action_mlp.core.clips import Segment
from action_mlp.core.features import FeatureSet, Tracks
from action_mlp.extract.base import Extractor
from action_mlp.io.video import write_video
from action_mlp.visualize.canvas import BLUE, ORANGE, Canvas
from action_mlp.visualize.explain import _moments, explain
from action_mlp.visualize.layers import dim, parts_of, scene_parts, tails_at
from action_mlp.visualize.layout import GRAPH_PX, Layout
from action_mlp.visualize.scene import Note, Panel, Scene, Strip
from tests import tiny


@pytest.fixture(scope="module")
def fast_clip(tmp_path_factory):
    """Each frame twice, at twice the rate. On kept frame t the square's centre is (25 + 2t, 20 + 2t)."""
    path = tmp_path_factory.mktemp("explain") / "slant.mp4"
    write_video(path, tiny.sliding("slant", 7).repeat_interleave(2, dim=0), 60)
    return path


def drawn_centre(panel, moment):
    """Of what the layers change, in the frame's pixels."""
    canvas = Canvas(moment.around.rgb[moment.at], (352, 288))
    bare = canvas.pixels.astype(int)
    for layer in panel.layers:
        if layer is not dim:
            layer(canvas, moment)
    change = np.abs(canvas.pixels - bare).sum(2)
    return [np.average(along, weights=change) / 4 for along in np.indices(change.shape)[::-1]]


@pytest.mark.parametrize(
    ("pipeline", "titles"),
    [("mds", ["Motion", "Grid;"]), ("midlevel", ["Tracks,", "Motion", "Proposals", "Patches"])],
)
def test_every_panel_draws_on_the_actor(tiny_folder, fast_clip, pipeline, titles):
    scene = Scene.of(tiny.fitted(tiny_folder, pipeline), fast_clip)
    panels = [part for part in scene_parts(scene) if isinstance(part, Panel)]
    moments = list(_moments(scene, Segment(fast_clip), 25))

    assert scene.verdict == "Predicted: slant"
    assert [panel.title.split()[0] for panel in panels] == titles
    for panel in panels:
        for t in (4, 12):
            assert drawn_centre(panel, moments[t]) == pytest.approx([25 + 2 * t, 20 + 2 * t], abs=12), (
                panel.title
            )


def test_an_unknown_extractor_shows_its_rows_positions(mds_model, fast_clip):
    class Corners(Extractor):
        name = "corners"

    scene = Scene.of(mds_model, fast_clip)
    rows = FeatureSet(torch.tensor([2, 6]), torch.tensor([[70.0, 10.0], [5.0, 60.0]]))

    (panel,) = parts_of(Corners(), replace(scene, features=scene.features.with_set("corners", rows)))

    assert [panel.source(t) for t in (1, 2, 5, 6, 10)] == [None, 2, 2, 6, None]
    assert drawn_centre(panel, list(_moments(scene, Segment(fast_clip), 25))[2]) == pytest.approx(
        [70.4, 10.4], abs=0.3
    )


def test_a_tail_ends_where_the_track_is_now():
    path = torch.arange(8.0).view(1, 4, 2)

    _, tails = tails_at(Tracks(torch.tensor([10]), path.mean(1), columns={"path": path}), 8)

    assert tails.tolist() == [[[0, 1], [2, 3], [2, 3], [2, 3]]]


@pytest.mark.parametrize("suffix", ["mp4", "gif"])
def test_an_animation_has_the_frames_that_the_model_saw(mds_model, fast_clip, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(mds_model, "classes", ["a", "b", "跳 قفز\n🙂" * 40])

    explain(mds_model, fast_clip, tmp_path / f"why.{suffix}", size_px=201)

    shown = read_video(tmp_path / f"why.{suffix}")
    assert len(shown.frames) == 19
    assert shown.frames.shape[3] > 2 * 201


def test_the_command_explains_a_still_clip_and_replaces_nothing(mds_model, tmp_path, capsys):
    write_video(tmp_path / "still.mp4", tiny.still(2), 25)
    mds_model.save(tmp_path / "model")
    command = ["explain", str(tmp_path / "model"), str(tmp_path / "still.mp4"), "--output"]

    main([*command, str(tmp_path / "why.png")])

    assert "No prediction: too short" in capsys.readouterr().err
    with Image.open(tmp_path / "why.png") as picture:
        assert picture.width > 2 * 480
    for more, message in (
        (["why.png"], "exists"),
        (["why.txt"], "suffix"),
        (["still.mp4", "--overwrite"], "itself"),
    ):
        with pytest.raises(SystemExit, match=message):
            main([*command, str(tmp_path / more[0]), *more[1:]])


def test_a_strip_is_orange_above_zero_and_blue_below():
    layout = Layout("", [Note("a note"), Strip("signed", torch.tensor([1.0, -1.0]))], (400, 300), 1, 1, 15)

    graph = np.asarray(layout.ground)[layout.graph_tops[0] :][:GRAPH_PX]

    assert (tuple(graph[5, 100]), tuple(graph[-5, 300])) == (ORANGE, BLUE)
    assert tuple(graph[5, 300]) == tuple(graph[-5, 100])
