from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from action_mlp import ActionRecognizer
from action_mlp._util.errors import InputError
from action_mlp.core.features import ClipInfo, Features, FeatureSet
from action_mlp.extract.base import Frames
from action_mlp.extract.camera import camera_flow
from action_mlp.extract.flow import DIS, Farneback, Flow, PyramidFarneback
from action_mlp.extract.trajectories import DenseTrajectories
from action_mlp.io.video import read_video
from action_mlp.ops.learning.sampling import spread
from action_mlp.ops.motion.tracking import evenly, plausible
from benchmarks.trajectories import median_cosines, twins
from tests.extract.moving_texture import as_frames, panning, texture

WIDTHS = {"shape": 30, "hog": 96, "hof": 108, "mbhx": 96, "mbhy": 96}


class Steady(Flow):
    """The same field between all frames."""

    def __init__(self, *, dx, dy, box=None, box_dy=0.0):
        super().__init__()
        self.dx, self.dy, self.box, self.box_dy = dx, dy, box, box_dy

    def forward(self, grey):
        flow = torch.stack([torch.full_like(grey[..., 1:, :, :], d) for d in (self.dx, self.dy)], dim=-3)
        if self.box:
            flow[..., 1, self.box, self.box] += self.box_dy
        return flow


class LeftHalf(nn.Module):
    def forward(self, flow):
        mask = torch.zeros_like(flow[:, 0])
        mask[..., : flow.shape[-1] // 2] = 1
        return mask


def assert_same_rows(a, b):
    assert torch.equal(a.frame, b.frame)
    for mine, other in ({"xy": a.xy}, {"xy": b.xy}), (a.channels, b.channels), (a.columns, b.columns):
        torch.testing.assert_close(mine, other, atol=0, rtol=0)


def test_tracks_match_the_public_program(reference):
    saved = np.load(reference / "dense_trajectories_boxing.npz")
    geometry, histograms = torch.tensor(saved["geometry"]), torch.tensor(saved["descriptors"]).float()
    values = torch.cat([geometry[:, 10:], histograms], dim=1).split(list(WIDTHS.values()), dim=1)
    channels = dict(zip(WIDTHS, values, strict=True))
    expected = FeatureSet(geometry[:, 0].int(), geometry[:, 1:3], channels, {"scale": geometry[:, 6]})
    frames = Frames(read_video(reference / "person01_boxing_d1_uncomp.avi").frames)

    found = DenseTrajectories(flow=PyramidFarneback(), max_per_frame=None)(frames)

    theirs, ours = twins(expected, found, 1.0)
    assert len(found) == pytest.approx(2092, rel=0.05)
    assert len(theirs) >= 0.9 * len(expected)
    assert min(median_cosines(expected[theirs], found[ours]).values()) >= 0.98


def test_paths_follow_the_flow_in_full_size_pixels_on_every_level(device):
    stage = DenseTrajectories(flow=Steady(dx=1.5, dy=-0.5), max_per_frame=None)

    rows = stage(as_frames(panning(20, 66, 90).to(device))).to("cpu")

    path = rows.columns["path"]
    assert rows.columns["scale"].unique().tolist() == pytest.approx([1, 2**0.5, 2])
    assert (rows.frame.dtype, path.dtype, path.shape[1:]) == (torch.int32, torch.float32, (16, 2))
    assert rows.frame.tolist() == sorted(rows.frame.tolist())
    assert (rows.frame.min(), rows.frame.max()) == (15, 19)
    assert {name: values.shape[1] for name, values in rows.channels.items()} == WIDTHS
    assert stage.channels == tuple(WIDTHS)
    step = torch.tensor([1.5, -0.5])
    torch.testing.assert_close(path.diff(dim=1), step.expand(len(rows), 15, 2), atol=1e-4, rtol=0)
    torch.testing.assert_close(rows.xy, path.mean(1))
    torch.testing.assert_close(rows.channels["shape"], (step / step.norm() / 15).repeat(len(rows), 15))


def test_tracks_start_in_every_free_whole_cell_and_are_dropped_when_they_leave():
    stage = DenseTrajectories(flow=Steady(dx=1.0, dy=0.0), scales=1, quality=0, max_per_frame=None)

    rows = stage(as_frames(panning(19, 34, 43)))

    starts = {t: rows[rows.frame == t].columns["path"][:, 0].tolist() for t in (15, 16, 17, 18)}
    assert starts[15] == [[x, y] for y in range(2, 30, 5) for x in range(2, 28, 5)]  # 27 + 15 < 43
    assert starts[16] == starts[17] == []
    assert starts[18] == [[2, y] for y in range(2, 30, 5)]  # three steps emptied the first column


def test_no_track_starts_on_a_flat_area():
    grey = panning(16, 40, 80)
    grey[..., :40] = 128

    rows = DenseTrajectories(flow=Steady(dx=1.0, dy=0.0), scales=1)(as_frames(grey))

    assert rows.columns["path"][:, 0, 0].min() == 42


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        ([0.37] * 15, False),  # standard deviation 1.71
        ([0.38] * 15, True),
        ([10.8] * 15, True),
        ([10.9] * 15, False),  # 50.2
        ([21] + [0.6] * 14, False),  # 71% of the length
        ([21] + [0.7] * 14, True),
        ([19] + [0] * 14, True),
    ],
)
def test_resting_wild_and_jumping_paths_are_pruned(steps, kept):
    along = torch.tensor([0.0, *steps]).cumsum(0)
    path = torch.stack([along, torch.zeros(16)], dim=1)

    assert plausible(torch.stack([path, path.flip(1)]), 3**0.5).tolist() == [kept, kept]


@pytest.mark.parametrize(
    "options", [{}, {"flow": PyramidFarneback(), "remove_camera_motion": True, "region": LeftHalf()}]
)
@settings(max_examples=5)
@given(cuts=st.lists(st.integers(0, 20), min_size=1, max_size=6))
def test_how_a_clip_is_cut_into_runs_changes_nothing(options, cuts):
    grey = panning(20, 50, 70, dx=1, dy=0)
    for t, frame in enumerate(grey):
        frame[t + 3 : t + 25, 8:30] = texture(22, 22, seed=1)
    stage, clip = DenseTrajectories(length=6, max_per_frame=20, **options), as_frames(grey)
    whole, _ = stage.step(clip, None)

    parts, state = [], None
    for start, stop in pairwise([0, *sorted(cuts), 20]):
        rows, state = stage.step(Frames(clip.rgb[start:stop], start=start, last=stop == 20), state)
        parts.append(rows)

    assert len(whole) > 20
    assert_same_rows(FeatureSet.concat(parts), whole)


def test_clips_of_any_length_and_size_get_the_same_rows_together_as_alone():
    clips = [panning(30, 40, 60), panning(9, 40, 60, dx=-1), panning(21, 50, 44), panning(1, 40, 60)]
    clips = [as_frames(grey) for grey in (*clips, panning(17, 40, 60, dy=-1))]
    stage = DenseTrajectories(length=6, max_per_frame=9, max_at_start=30)
    waiting, states, rows = [list(clip.runs()) for clip in clips], [None] * 5, [[] for _ in clips]

    for turn in range(3):
        now = [i for i in range(5) if waiting[i] and (turn or i != 4)]  # the last one joins late
        results = stage.steps([waiting[i].pop(0) for i in now], [states[i] for i in now])
        for i, (made, states[i]) in zip(now, results, strict=True):
            rows[i].append(made)

    assert rows[0][0].frame.bincount()[6:].max() == 30
    for clip, parts in zip(clips, rows, strict=True):
        assert_same_rows(FeatureSet.concat(parts), stage(clip))


def test_tracks_that_crowd_into_a_few_cells_are_all_kept():
    class Squeeze(Flow):
        def forward(self, grey):
            dx = (20.0 - torch.arange(40)).expand_as(grey[..., 1:, :, :]) * 0.9
            return torch.stack([dx, 0 * dx], dim=-3)

    stage = DenseTrajectories(flow=Squeeze(), quality=0, min_spread_px=0, max_per_frame=None)

    rows = stage(as_frames(panning(19, 35, 40)))

    # One step takes all eight columns into the middle two, so six are free on every frame.
    assert rows.frame.bincount()[15:].tolist() == [7 * 8, 7 * 6, 7 * 6, 7 * 6]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 12)), max_size=5))
def test_each_group_is_thinned_as_spread_thins_it(groups):
    sizes, caps = torch.tensor(groups, dtype=torch.long).view(-1, 2).T

    kept = evenly(torch.repeat_interleave(sizes), caps.repeat_interleave(sizes))

    for own, (size, cap) in zip(kept.split(sizes.tolist()), groups, strict=True):
        assert own.nonzero()[:, 0].tolist() == spread(size, cap).tolist()


def test_bytes_are_cached_and_come_back_as_the_rounded_histograms():
    clip, stage = as_frames(panning(16, 40, 70)), DenseTrajectories(as_bytes=True)

    cached = stage.step(clip, None)[0].halved()

    assert cached.channels["hof"].dtype == torch.uint8
    exact = DenseTrajectories()(clip).halved()
    torch.testing.assert_close(stage.select(cached).channels, exact.channels, atol=0.0025, rtol=0)


def test_the_cap_keeps_an_even_share_of_each_frames_tracks():
    clip, flow = as_frames(panning(24, 66, 90)), Steady(dx=1.0, dy=0.0)
    every = DenseTrajectories(flow=flow, max_per_frame=None)(clip)

    capped = DenseTrajectories(flow=flow, max_per_frame=30)(clip)

    assert torch.equal(capped.frame.bincount(), every.frame.bincount().clamp(max=30))
    assert_same_rows(every[twins(capped, every, 1e-3)[1]], capped)
    finest = [(rows[rows.frame == 15].columns["scale"] == 1).float().mean() for rows in (every, capped)]
    assert abs(finest[0] - finest[1]) <= 1 / 30


@pytest.mark.parametrize("pipeline", ["trajectories", "midlevel"])
def test_a_crop_gives_the_rows_of_the_cropped_frames(pipeline):
    rgb = as_frames(panning(17, 48, 140)).rgb
    models = (
        ActionRecognizer.from_pipeline(pipeline, more) for more in (["preprocess.crop=[0.5,0,1,1]"], [])
    )

    cropped, expected = (
        model.extract(frames) for model, frames in zip(models, (rgb, rgb[..., 70:]), strict=True)
    )

    assert len(cropped["tracks"])
    for name, rows in cropped.sets.items():
        assert_same_rows(rows, expected[name])


def test_a_region_limits_where_tracks_start_but_not_where_they_go():
    stage = DenseTrajectories(flow=Steady(dx=1.0, dy=0.0), region=LeftHalf(), max_per_frame=None)

    rows = stage(as_frames(panning(16, 66, 90)))

    x = rows.columns["path"][..., 0]
    assert len(rows.columns["scale"].unique()) == 3
    assert 40 < x[:, 0].max() < 45
    assert x[:, -1].max() > 55


def test_removing_camera_motion_leaves_the_subject_and_its_own_motion():
    flow, clip = Steady(dx=1.0, dy=0.0, box=slice(20, 60), box_dy=1.5), as_frames(panning(16, 90, 120))
    plain = DenseTrajectories(flow=flow, scales=1, max_per_frame=None)(clip)

    rows = DenseTrajectories(flow=flow, scales=1, max_per_frame=None, remove_camera_motion=True)(clip)

    in_box = plain.columns["path"][:, :, 1].diff().amax(1) > 1
    assert 0 < in_box.sum() < len(plain) / 2
    assert torch.equal(rows.columns["path"], plain[in_box].columns["path"])
    assert torch.equal(rows.channels["hog"], plain[in_box].channels["hog"])
    assert rows.channels["shape"][:, ::2].abs().max() < 1e-3
    energy = rows.channels["hof"].view(-1, 9).square().sum(0)
    assert energy[[2, 8]].sum() > 0.99 * energy.sum()  # straight down, or still


def test_camera_flow_recovers_a_zoom_from_enough_agreeing_points(device):
    y, x = torch.meshgrid(torch.arange(60.0), torch.arange(80.0), indexing="ij")
    zoom = torch.stack([0.03 * (x - 30), 0.03 * (y - 20)]).to(device)
    trusted = torch.ones(3, 12, 16, dtype=torch.bool, device=device)
    trusted[1].view(-1)[49:] = False
    flow = zoom.clone()
    flow[:, 10:30, 10:40] += 5

    found = camera_flow(torch.stack([flow, flow, torch.randn_like(flow) * 30]), trusted, 5)

    torch.testing.assert_close(found[0], zoom, atol=1e-3, rtol=0)
    assert not found[1:].any()


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ((1, 40, 50), "too short"),
        ((15, 40, 50), "needs 16 frames"),
        ((16, 31, 50), "too small"),
        ((16, 32, 32), "no usable motion"),
    ],
)
@pytest.mark.parametrize("camera", [False, True])
def test_a_clip_without_tracks_has_no_rows_and_a_reason(shape, reason, camera):
    stage = DenseTrajectories(remove_camera_motion=camera)

    rows = stage(as_frames(torch.zeros(shape)))

    assert {name: values.shape for name, values in rows.channels.items()} == {
        name: (0, width) for name, width in WIDTHS.items()
    }
    assert rows.columns["path"].shape == (0, 16, 2)
    assert reason in stage.problem(Features({"tracks": rows}, ClipInfo(shape[0], 25.0, *shape[1:])))


@pytest.mark.parametrize(("flow", "channel"), [(Farneback(), "mbhx"), (Farneback(), "hof"), (DIS(), "hog")])
def test_histograms_have_finite_gradients_with_respect_to_the_frames(flow, channel):
    grey = panning(9, 40, 48)
    grey[..., :12] = 0
    rgb = as_frames(grey).rgb.float().requires_grad_()

    DenseTrajectories(flow=flow, length=6)(Frames(rgb)).channels[channel].sum().backward()

    assert rgb.grad.isfinite().all()
    assert rgb.grad.any()


@pytest.mark.parametrize(
    ("name", "value"),
    [("length", 10), ("patch_px", 30), ("flow_step_px", 3), ("max_per_frame", 0), ("flow", "dis")],
)
def test_bad_settings_are_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        DenseTrajectories(**{name: value})
