from itertools import product

import cv2
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp.ops.regions.statistics import Regions
from action_mlp.ops.regions.superpixels import absorb_strays, pixel_positions, slic


def slic_of_one(lab, *settings):
    return slic(lab[None], *settings)[0][0]


def test_a_blank_image_keeps_the_grid(device):
    labels = slic_of_one(torch.zeros(3, 24, 32, device=device), 12, 20, 4)

    grid = torch.arange(12).view(3, 4).repeat_interleave(8, 0).repeat_interleave(8, 1)
    assert torch.equal(labels.cpu(), grid)


def test_no_superpixel_crosses_a_strong_edge():
    x, y = pixel_positions(45, 62, torch.device("cpu"))
    disc = ((x - 30) ** 2 + (y - 20) ** 2 < 15**2).float()

    labels = slic_of_one(disc.expand(3, -1, -1) * 80, 40, 20, 4)

    assert set(Regions(labels[None], int(labels.max()) + 1).means(disc[None, None]).flatten().tolist()) == {
        0.0,
        1.0,
    }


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

    assert torch.equal(slic_of_one(lab, 12, 20, 3), absorb_strays(labels.view(1, 18, 24), 12)[0])


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 400))
def test_every_label_of_any_frame_is_one_connected_piece(height, width, regions):
    labels = slic_of_one(torch.rand(3, height, width) * 100, regions, 5, 3)

    assert labels.shape == (height, width)
    for label in range(labels.max() + 1):
        assert cv2.connectedComponents((labels == label).byte().numpy(), connectivity=4)[0] == 2


def test_strays_join_the_region_around_them(device):
    labels = torch.tensor([[0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 0], [0, 0, 0, 1, 1, 1]], device=device)

    assert absorb_strays(labels[None], 2)[0].tolist() == [[0, 0, 0, 1, 1, 1]] * 3


def test_frames_get_the_same_labels_together_as_alone():
    lab = torch.rand(3, 3, 21, 30) * 100

    assert torch.equal(slic(lab, 25, 10, 4)[0], torch.stack([slic_of_one(one, 25, 10, 4) for one in lab]))


@pytest.mark.parametrize(("fast", "slow"), [(Regions.means, torch.mean), (Regions.medians, torch.median)])
@pytest.mark.parametrize("gradients", [False, True])
def test_region_statistics_equal_a_loop_and_are_zero_for_an_unused_label(fast, slow, gradients, device):
    labels = torch.randint(6, (3, 9, 14), device=device)
    values = torch.randn(3, 2, 9, 14, device=device, requires_grad=gradients)

    found = fast(Regions(labels, 7), values)

    for frame, channel, k in product(range(3), range(2), range(6)):
        torch.testing.assert_close(found[frame, channel, k], slow(values[frame, channel][labels[frame] == k]))
    assert not found[..., 6].any()


def test_regions_that_meet_at_a_corner_are_not_adjacent():
    touching = Regions(torch.tensor([[[3, 1], [2, 0]]]), 4).touching()

    assert touching[0].nonzero().tolist() == [[0, 1], [0, 2], [1, 3], [2, 3]]
