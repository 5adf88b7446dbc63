import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from action_mlp.ops.learning.robust import affine_part
from action_mlp.ops.motion.zoom import find_motion, zoom_window


def filmed(*, dot=True, shake=0.0, noise=0.0, flicker=0.0):
    """``(1, 8, 96, 128)``: a smooth scene, in which a dot at (96, 24) moves to and fro by a pixel."""
    scene = F.interpolate(torch.rand(1, 1, 16, 22) * 120 + 40, (96, 128), mode="bicubic")
    y, x = torch.meshgrid(torch.arange(96.0), torch.arange(128.0), indexing="ij")
    frames = []
    for t in range(8):
        frame = scene + dot * 90 * torch.exp(-((x - 96 - t % 2) ** 2 + (y - 24) ** 2) / 6)
        grid = torch.stack([(x + shake * (t % 3 - 1)) / 63.5 - 1, y / 47.5 - 1], dim=-1)
        frame = F.grid_sample(frame, grid[None], padding_mode="border", align_corners=True)
        frames.append(frame[0, 0] + noise * torch.randn(96, 128) + flicker * (t % 2))
    return torch.stack(frames).round()[None]


@pytest.mark.parametrize("disturbance", [{}, {"shake": 0.3}, {"noise": 1.5}, {"flicker": 9.0}])
def test_a_small_movement_is_boxed(disturbance, device):
    motion = find_motion(filmed(**disturbance).to(device))

    (left, top), (right, bottom) = (motion.box[0].cpu() * torch.tensor([128, 96])).tolist()
    assert 88 <= left < 96 < right <= 105
    assert 16 <= top < 24 < bottom <= 32
    assert (motion.moves.item(), motion.camera_moves.item()) == (True, "shake" in disturbance)


@pytest.mark.parametrize("disturbance", [{}, {"shake": 0.3}, {"noise": 1.5}, {"flicker": 9.0}])
def test_shake_noise_and_flicker_are_no_motion(disturbance):
    assert not find_motion(filmed(dot=False, **disturbance)).moves.item()


@pytest.mark.parametrize(("start", "stop"), [(0, 13), (1, 14), (0, 8)])
def test_repeated_frames_hide_no_motion(start, stop):
    stretches = torch.cat([filmed(dot=False), filmed()]).repeat_interleave(2, 1)[:, start:stop]

    assert find_motion(stretches).moves.tolist() == [False, True]


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), st.floats(0, 1), st.floats(1, 8))
def test_a_window_holds_its_box_and_keeps_the_frames_shape(corners, margin, most):
    box = torch.tensor(corners).view(1, 2, 2).sort(dim=1).values

    window = zoom_window(box, margin=margin, most=most)[0]

    width, height = window.diff(dim=0)[0].tolist()
    assert width == pytest.approx(height, abs=1e-6)
    assert width >= 1 / most - 1e-6
    assert ((window[0] >= 0) & (window[0] <= box[0, 0] + 1e-6)).all()
    assert ((window[1] <= 1 + 1e-6) & (window[1] >= box[0, 1] - 1e-6)).all()


def test_the_cameras_flow_is_found_behind_an_actor(device):
    y, x = torch.meshgrid(torch.arange(60.0), torch.arange(80.0), indexing="ij")
    camera = torch.stack([2 + 0.02 * x - 0.01 * y, -1 + 0.01 * x + 0.02 * y]).to(device)
    flow = camera.clone()
    flow[:, 10:50, 5:30] += 4

    assert (affine_part(flow[None])[0] - camera).abs().max() < 0.02
