import cv2
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp.ops.regions.superpixels import (
    absorb_strays,
    adjacent_pairs,
    pixel_positions,
    region_means,
    region_medians,
    slic,
)


def test_a_blank_image_keeps_the_grid(device):
    labels = slic(torch.zeros(3, 24, 32, device=device), 12, 20, 4)

    grid = torch.arange(12).view(3, 4).repeat_interleave(8, 0).repeat_interleave(8, 1)
    assert torch.equal(labels.cpu(), grid)


def test_no_superpixel_crosses_a_strong_edge():
    x, y = pixel_positions(45, 62, torch.device("cpu"))
    disc = ((x - 30) ** 2 + (y - 20) ** 2 < 15**2).float()

    labels = slic(disc.expand(3, -1, -1) * 80, 40, 20, 4)

    assert set(region_means(disc[None], labels).flatten().tolist()) == {0.0, 1.0}


def test_slic_equals_a_slow_transcription():
    lab = torch.rand(3, 18, 24) * 60
    x, y = position = pixel_positions(18, 24, lab.device)
    points = torch.cat([lab, position * 20 / 6]).flatten(1).T.double()
    row, column = (y // 6).flatten(), (x // 6).flatten()
    cell = torch.arange(12)
    allowed = ((row[:, None] - cell // 4).abs() <= 1) & ((column[:, None] - cell % 4).abs() <= 1)
    labels = (row * 4 + column).long()
    for _ in range(3):
        centres = torch.stack([points[labels == k].mean(0) for k in cell])
        labels = torch.cdist(points, centres).masked_fill(~allowed, torch.inf).argmin(1)

    assert torch.equal(slic(lab, 12, 20, 3), absorb_strays(labels.view(18, 24)))


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 400))
def test_every_label_of_any_frame_is_one_connected_piece(height, width, regions):
    labels = slic(torch.rand(3, height, width) * 100, regions, 5, 3)

    assert labels.shape == (height, width)
    for label in range(labels.max() + 1):
        assert cv2.connectedComponents((labels == label).byte().numpy(), connectivity=4)[0] == 2


def test_strays_join_the_region_around_them(device):
    labels = torch.tensor([[0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 0], [0, 0, 0, 1, 1, 1]], device=device)

    assert absorb_strays(labels).tolist() == [[0, 0, 0, 1, 1, 1]] * 3


@pytest.mark.parametrize(("fast", "slow"), [(region_means, torch.mean), (region_medians, torch.median)])
@pytest.mark.parametrize("gradients", [False, True])
def test_region_statistics_equal_a_loop(fast, slow, gradients, device):
    labels = torch.randint(6, (9, 14), device=device)
    values = torch.randn(2, 9, 14, device=device, requires_grad=gradients)

    expected = torch.stack([torch.stack([slow(plane[labels == k]) for k in range(6)]) for plane in values])
    torch.testing.assert_close(fast(values, labels), expected)


def test_regions_that_meet_at_a_corner_are_not_adjacent():
    assert adjacent_pairs(torch.tensor([[3, 1], [2, 0]])).tolist() == [[0, 1], [0, 2], [1, 3], [2, 3]]
