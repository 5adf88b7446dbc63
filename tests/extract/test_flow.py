from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest
import torch

from action_mlp._util.errors import InputError
from action_mlp._util.threads import host_threads, single_threaded
from action_mlp.extract.flow import DIS, Farneback, PyramidFarneback, SharpDIS
from action_mlp.io.video import read_video
from action_mlp.ops.image.levels import to_grey
from action_mlp.ops.image.soft import flow_speed
from action_mlp.ops.motion.farneback import expand_polynomials
from tests.extract.moving_texture import panning

OURS = [Farneback(backend="torch"), Farneback(backend="torch", finest_level=1), PyramidFarneback()]
STAGES = [*OURS, Farneback(backend="opencv"), *(DIS(preset=p) for p in ("ultrafast", "fast", "medium"))]
STAGES += [SharpDIS(), SharpDIS(finest_level=0, stride_px=7)]
every_stage = pytest.mark.parametrize("stage", STAGES, ids=repr)


@every_stage
def test_every_level_reads_a_known_shift_in_its_own_pixels(stage, device):
    levels = stage.at_levels(panning(3, 96, 128, dx=3, dy=-1).to(device), 3)

    assert [level.shape for level in levels] == [(2, 2, 96, 128), (2, 2, 68, 91), (2, 2, 48, 64)]
    for k, level in enumerate(levels):
        assert level.device.type == device.type
        shift = level.flatten(2).median(2).values.cpu() * 2 ** (k / 2)
        torch.testing.assert_close(shift, torch.tensor([[3.0, -1.0]] * 2), atol=0.25, rtol=0)


@every_stage
@pytest.mark.parametrize("size", [(1, 1), (2, 3), (7, 5), (9, 300), (300, 9), (20, 200), (31, 90), (40, 40)])
def test_tiny_and_narrow_frames_give_finite_flow(stage, size):
    flow = stage(torch.randint(0, 256, (3, *size)).float())

    assert flow.shape == (2, 2, *size)
    assert flow.isfinite().all()


@every_stage
def test_one_frame_has_no_pairs(stage):
    grey = torch.zeros(1, 48, 64)

    assert stage(grey).shape == (0, 2, 48, 64)
    assert [level.shape for level in stage.at_levels(grey, 2)] == [(0, 2, 48, 64), (0, 2, 34, 45)]


@every_stage
@pytest.mark.parametrize("size", [(24, 40), (72, 100)])
def test_a_pair_does_not_depend_on_earlier_pairs(stage, size):
    grey = torch.cat([panning(2, *size, dx=-4), panning(2, *size)])

    assert torch.equal(stage(grey)[2:], stage(grey[2:]))


def test_dis_gives_the_same_flow_under_concurrent_calls_and_on_one_thread():
    stage = DIS()
    clips = [panning(4, 64 + 8 * i, 100, dx=i) for i in range(8)]
    with single_threaded():
        expected = [stage(clip) for clip in clips]

    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(stage, clips), expected, strict=True))


def test_host_stages_return_opencvs_own_numbers():
    grey = panning(2, 96, 128)
    first, second = grey.to(torch.uint8).numpy()
    stock = cv2.calcOpticalFlowFarneback(first, second, None, 0.5, 3, 15, 3, 5, 1.2, 0)
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(first, second, None)

    assert torch.equal(Farneback()(grey)[0].permute(1, 2, 0), torch.from_numpy(stock))
    assert torch.equal(DIS()(grey)[0].permute(1, 2, 0), torch.from_numpy(dis))


def test_auto_takes_torch_only_when_gradients_are_wanted():
    grey = panning(2, 40, 48).requires_grad_()

    assert Farneback()(grey).requires_grad
    with torch.no_grad():
        assert torch.equal(Farneback()(grey), Farneback(backend="opencv")(grey))


@pytest.mark.parametrize(
    "settings",
    [{}, {"gaussian": True}, {"finest_level": 1}, {"pyr_scale": 0.7, "levels": 1, "winsize": 9, "poly_n": 7}],
    ids=str,
)
def test_torch_follows_opencv_in_every_setting(settings, device):
    grey = panning(2, 75, 101).to(device)

    gap = Farneback(backend="torch", **settings)(grey) - Farneback(backend="opencv", **settings)(grey)

    assert flow_speed(gap).quantile(0.95) < 0.01


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize("action", ["Archery", "BandMarching", "BasketballDunk"])
def test_torch_is_within_a_tenth_of_a_pixel_of_opencv_on_real_clips(real_data, action, gradients):
    grey = to_grey(read_video(min((real_data / "ucf9" / action).glob("*.avi"))).frames[20:24])
    expected = Farneback(backend="opencv")(grey)
    moving = flow_speed(expected) > 1

    flow = Farneback(backend="torch")(grey.requires_grad_(gradients))

    assert moving.sum() > 100
    assert flow_speed(flow - expected)[moving].median() < 0.1


def test_the_expansion_recovers_a_quadratic():
    y, x = torch.meshgrid(torch.arange(-6.0, 7).double(), torch.arange(-7.0, 8).double(), indexing="ij")
    image = 9 + 2 * x - 3 * y + 0.5 * x * x + 0.25 * y * y + 2 * 0.7 * x * y

    assert expand_polynomials(image[None], 5, 1.2)[0, :, 6, 7].tolist() == pytest.approx(
        [2, -3, 0.5, 0.25, 0.7]
    )


@pytest.mark.parametrize("stage", OURS, ids=repr)
def test_gradients_are_right_across_pyramid_levels(stage):
    grey = (panning(3, 64, 66).double() + torch.rand(3, 64, 66)).requires_grad_()

    assert torch.autograd.gradcheck(stage, grey, fast_mode=True)


def test_the_whole_jacobian_is_right_on_a_small_pair():
    grey = (panning(2, 7, 8, dx=1, dy=0).double() + torch.rand(2, 7, 8)).requires_grad_()

    assert torch.autograd.gradcheck(Farneback(winsize=5, iterations=2, poly_n=2), grey)


@pytest.mark.parametrize("stage", OURS, ids=repr)
@pytest.mark.parametrize("contrast", [0, 1])
def test_gradients_are_finite_on_still_frames(stage, contrast, device):
    grey = (contrast * panning(2, 64, 70, dx=0, dy=0)).to(device).requires_grad_()

    flow_speed(stage(grey)).sum().backward()

    assert grey.grad.isfinite().all()


@pytest.mark.parametrize(
    ("stage", "name", "value"),
    [
        (Farneback, "backend", "cuda"),
        (Farneback, "pyr_scale", 1.0),
        (Farneback, "levels", -1),
        (Farneback, "winsize", 10),
        (PyramidFarneback, "median_px", 4),
        (PyramidFarneback, "iterations", 0),
        (DIS, "preset", "slow"),
        (SharpDIS, "stride_px", 8),
    ],
)
def test_bad_settings_are_refused_by_name(stage, name, value):
    with pytest.raises(InputError, match=name):
        stage(**{name: value})


@every_stage
def test_a_lone_frame_without_a_time_axis_is_refused(stage):
    with pytest.raises(InputError, match=r"\(8, 9\)"):
        stage(torch.zeros(8, 9))


@every_stage
def test_clips_of_a_batch_get_the_flow_that_they_get_alone(stage, device):
    clips = torch.stack([panning(3, 40, 56, dx=dx) for dx in range(-3, 3)]).to(device)

    with host_threads(2):
        together = stage(clips.unflatten(0, (2, 3)))

    torch.testing.assert_close(together.flatten(0, 1), torch.stack([stage(clip) for clip in clips]))
    assert stage(clips[:, :1]).shape == (6, 0, 2, 40, 56)


@every_stage
def test_a_flow_gives_its_whole_gradient_or_raises(stage):
    grey = panning(2, 40, 48).requires_grad_()
    loss = flow_speed(stage(grey)).sum() + grey.sum()

    if stage.differentiable:
        assert (torch.autograd.grad(loss, grey)[0] != 1).any()
    else:
        with pytest.raises(InputError, match="has no gradient"):
            loss.backward()


def test_taps_first_used_for_inference_still_serve_gradients():
    stage, grey = Farneback(backend="torch", poly_sigma=1.23), panning(2, 20, 24).double()
    with torch.inference_mode():
        stage(grey)

    assert torch.autograd.grad(stage(grey.requires_grad_()).sum(), grey)[0].any()
