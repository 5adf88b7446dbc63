import pytest
import torch

from action_mlp.ops.regions.packed import inside_regions, tracks_at
from action_mlp.ops.regions.superpixels import pixel_positions
from tests.encode.patch_clips import pack_regions


@pytest.mark.parametrize("size", [(64, 64), (20, 30), (1, 7)])
def test_masks_no_finer_than_the_grid_survive_packing(size, device):
    masks = torch.rand(3, *size, device=device) > 0.5
    xy = pixel_positions(*size, device).flatten(1).T

    assert torch.equal(inside_regions(pack_regions(masks), xy, size), masks.flatten(1))


def test_a_region_holds_at_another_frame_size():
    mask = torch.zeros(1, 120, 160, dtype=torch.bool)
    mask[0, :30, 80:] = True
    xy = torch.tensor([[162.0, 57], [157, 57], [162, 62], [57, 162], [400, -9]])

    assert inside_regions(pack_regions(mask), xy, (240, 320)).tolist() == [[True, False, False, False, True]]


def test_no_regions_or_no_points_give_an_empty_answer():
    region = pack_regions(torch.ones(2, 9, 9, dtype=torch.bool))

    assert inside_regions(region, torch.zeros(0, 2), (9, 9)).shape == (2, 0)
    assert inside_regions(region[:0], torch.zeros(5, 2), (9, 9)).shape == (0, 5)


def test_tracks_are_alive_from_their_first_frame_to_their_last(device):
    last = torch.tensor([4, 5, 7, 8, 9], dtype=torch.int32, device=device)
    frames = last[:, None] + torch.arange(-3, 1, device=device)

    alive, xy = tracks_at(last, torch.stack([frames, last[:, None].expand(-1, 4)], dim=2).float(), 5)

    assert alive.tolist() == [1, 2, 3]
    assert xy.tolist() == [[5, 5], [5, 7], [5, 8]]
