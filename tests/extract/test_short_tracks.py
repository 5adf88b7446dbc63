import cv2
import pytest
import torch

from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Frames
from action_mlp.extract.flow import Farneback, SharpDIS
from action_mlp.extract.short_tracks import ShortTracks
from action_mlp.extract.stills import StillPatches
from action_mlp.ops.descriptors.orientation import cell_histograms
from action_mlp.ops.motion.short_tracks import (
    BIN_FLOOR,
    mirrored,
    outline_pools,
    spread_points,
    tube_histograms,
)
from tests import tiny
from tests.extract.moving_square import blotches

DEFAULT_PIPELINE = dict.fromkeys(("ignore_disturbances", "moving_hog", "outline", "mirror_hof"), True)


def tracker(flow=None, **settings):
    return ShortTracks(
        flow=flow or SharpDIS(),
        **{"area_px": 6400, "points": 16, "place_weight": 0.4, **DEFAULT_PIPELINE, **settings},
    )


def small_square(frames=14):
    """A 14 px square crosses a 240x320 frame from (200, 60), one pixel to the right a frame."""
    rgb = blotches(240, 320, torch.Generator().manual_seed(0)).repeat(frames, 1, 1, 1)
    square = torch.rand(3, 4, 4).mul(255).repeat_interleave(4, 1).repeat_interleave(4, 2)[:, :14, :14]
    for t in range(frames):
        rgb[t, :, 60:74, 200 + t : 214 + t] = square
    return rgb.to(torch.uint8)


@pytest.mark.parametrize("flow", [SharpDIS(), Farneback(backend="torch")])
def test_tracks_follow_a_small_square_in_the_frames_own_pixels(flow, device):
    rows = tracker(flow, area_px=19_200)(Frames(small_square().to(device), 12.5)).to("cpu")

    path = rows.columns["path"]
    assert rows.frame.bincount().tolist() == [0] * 6 + [16] * 7
    assert (path[:, -1] - path[:, 0]).median(0).values.tolist() == pytest.approx([6, 0], abs=1.5)
    assert (
        path[:, -1] - torch.tensor([207, 67]) - rows.frame[:, None] * torch.tensor([1, 0])
    ).abs().max() < 16


def test_a_small_square_is_tracked_beside_a_clock_in_flickering_light():
    frames = small_square().permute(0, 2, 3, 1).contiguous().numpy()
    for t, frame in enumerate(frames):
        frame[:] = frame * (0.9 + 0.1 * (t % 2))
        cv2.putText(frame, f"12:00:07.{7 * t:02}", (8, 228), 0, 0.5, (255,) * 3, 2)

    rows = tracker(area_px=19_200)(Frames(torch.from_numpy(frames).permute(0, 3, 1, 2), 12.5))

    assert len(rows) == 7 * 16
    assert (rows.xy - torch.tensor([213, 67])).abs().max() < 36


def test_hog_and_outline_hardly_depend_on_the_background():
    def described(background, **settings):
        rgb = background.expand(13, 3, 96, 128).clone()
        for t in range(13):
            rgb[t, :, 40:56, 30 + 2 * t : 46 + 2 * t] = 255 - 8 * torch.arange(16)
        rows = tracker(max_zoom=1, patch_px=[32], **settings)(Frames(rgb.to(torch.uint8), 12.5))
        return {name: values[:, :96].mean(0) for name, values in rows.channels.items()}

    stripes = 40 + 30 * torch.sin(torch.arange(128) / 1.5)
    plain, moving = (
        [described(background, moving_hog=hog) for background in (stripes, stripes[:96, None])]
        for hog in (False, True)
    )

    apart = (plain[0]["hog"] - plain[1]["hog"]).norm()
    assert (moving[0]["hog"] - moving[1]["hog"]).norm() < 0.7 * apart
    assert (moving[0]["outline"] - moving[1]["outline"]).norm() < 0.2 * apart


def test_a_pan_is_taken_out_of_the_motion():
    scene = blotches(96, 200, torch.Generator().manual_seed(0))
    rgb = torch.stack([scene[..., 2 * t : 2 * t + 128] for t in range(13)]).to(torch.uint8)
    for t in range(13):
        rgb[t, :, 10 + 2 * t : 40 + 2 * t, 80 - 2 * t : 110 - 2 * t] = 255 - scene[:, :30, :30]

    across, down = (
        tracker()(Frames(rgb, 12.5)).channels["shape"][:, :12].view(-1, 6, 2).sum(1).median(0).values
    )

    assert abs(across) < 0.2 * down


@pytest.mark.parametrize("count", [6, 7, 13, 15, 16, 30])
def test_rows_do_not_depend_on_the_runs_or_on_other_clips(count):
    rgb, stage = small_square(count), tracker()
    whole = stage.step(Frames(rgb, 12.5), None)[0]

    parts, states = [], [None, None]
    for at in range(0, count, 5):
        runs = [Frames(frames[at : at + 5], 12.5, at, at + 5 >= count) for frames in (rgb.flip(3), rgb)]
        (_, first), (rows, second) = stage.steps(runs, states)
        parts, states = [*parts, rows], [first, second]
    cut = FeatureSet.concat(parts)

    assert bool(len(whole)) == (count > 6)
    assert torch.equal(cut.frame, whole.frame.sort().values)
    assert all(torch.equal(cut.channels[name], whole.channels[name]) for name in stage.channels)


def test_stretches_tracked_together_give_the_same_rows():
    runs = [Frames(rgb, 12.5) for rgb in (tiny.sliding("down", 1), tiny.still(), tiny.sliding("right", 2))]
    stage = tracker(Farneback(backend="torch"))
    alone = [stage.step(run, None)[0] for run in runs]

    with torch.device("meta"):  # a tensor made without naming its device would land here, and fail
        together = [rows for rows, _ in stage.steps(runs, [None] * 3)]

    assert [len(rows) for rows in together] == [len(alone[0]), 0, len(alone[2])]
    for one, other in zip(alone, together, strict=True):
        assert torch.allclose(one.channels["mbhx"], other.channels["mbhx"], atol=1e-3)


def test_points_fall_in_proportion_to_the_weights():
    squares = spread_points(torch.tensor([[0.0, 1.0], [3.0, 0.0]]), 8) // 4

    assert squares.tolist() == [[1, 0]] * 2 + [[0, 1]] * 6


def test_a_tube_is_the_histogram_of_the_cells_around_its_path():
    grey, flow = torch.rand(3, 32, 40) * 255, torch.randn(3, 2, 32, 40)
    pools = torch.cat(list(cell_histograms(grey, flow, cell=4, pool=4)))
    path = torch.tensor([[12.0, 8], [20, 16], [39, 31], [0, 0]])

    found = tube_histograms([pools[None]], path[None, None, None], [2])["hof"].view(3, 36)

    for t, (x, y) in enumerate([(1, 0), (3, 2), (6, 4)]):  # the last is shifted to stay inside
        cells = (
            pools[t, y : y + 4, x : x + 4, 9:18].reshape(2, 2, 2, 2, 9).sum((1, 3)).flatten() / 64 + BIN_FLOOR
        )
        assert torch.allclose(found[t], (cells / cells.sum()).sqrt(), atol=1e-5)


@pytest.mark.parametrize("channel", ["hog", "hof", "mbhx", "mbhy", "outline"])
def test_mirrored_descriptors_are_those_of_the_mirrored_video(channel):
    def described(grey, flow):
        pools = torch.cat(list(cell_histograms(grey[:-1], flow, cell=4, pool=4)))
        tables = [pools[None], outline_pools(grey[None])]
        return tube_histograms(tables, torch.full((1, 1, 1, 4, 2), 8.0), [2])[channel]

    grey, flow = torch.rand(4, 16, 16) * 255, torch.randn(3, 2, 16, 16)

    expected = described(grey.flip(-1), flow.flip(-1) * torch.tensor([-1, 1])[:, None, None])

    assert torch.allclose(mirrored(channel, described(grey, flow)), expected, atol=1e-3)


def test_stills_come_at_their_interval_and_see_edges_and_colour(device):
    rgb = torch.zeros(40, 3, 64, 64, dtype=torch.uint8, device=device)
    rgb[:, 0, :, 32:] = 255

    rows = StillPatches(interval_s=1.2, area_px=4096, scales=1)(Frames(rgb, 12.5)).to("cpu")

    assert rows.frame.unique().tolist() == [3, 18, 33]
    on_edge = rows.channels["sift"][rows.xy[:, 0] == 32, :128].view(-1, 8, 16).square().sum(2)
    assert (on_edge[:, 0] > 0.9).all()
    redness = rows.channels["colour"][:, 4:8].mean(1)
    assert redness[rows.xy[:, 0] > 36].min() > 2 > 0.1 > redness[rows.xy[:, 0] < 28].abs().max()
