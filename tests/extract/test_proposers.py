import pytest
import torch

from action_mlp._util.errors import InputError
from action_mlp.extract.proposers import GridProposer, HuffmanProposer
from action_mlp.extract.saliency import Saliency
from action_mlp.ops.image.colour import COLOUR_SPACES


def stripes(device="cpu"):
    """Five regions in a row. 0 and 1 share a colour, 1 and 2 a saliency; 3 is background."""
    labels = torch.tensor([0, 0, 0, 1, 2, 3, 4], device=device).expand(2, -1)
    colours = torch.tensor([[200, 9, 9], [200, 9, 9], [9, 9, 200], [0, 0, 0], [9, 9, 9]], device=device)
    values = torch.tensor([1, 0.5, 0.5, 0, 0.7], device=device)
    return colours[labels].permute(2, 0, 1).to(torch.uint8), Saliency(labels, values, (values > 0).float())


def columns(found):
    return [mask[0].nonzero()[:, 0].tolist() for mask in found.masks]


@pytest.mark.parametrize("space", COLOUR_SPACES)
@pytest.mark.parametrize("bins", [25, [4, 8]])
def test_equal_colours_merge_first_and_background_never(space, bins, device):
    proposer = HuffmanProposer(colour_space=space, colour_bins=bins, motion_weight=0, size_weight=0)

    assert columns(proposer(*stripes(device))) == [[0, 1, 2], [3], [4], [6], [0, 1, 2, 3], [0, 1, 2, 3, 4]]


@pytest.mark.parametrize("other", ["motion_weight", "size_weight"])
def test_equal_saliency_or_small_size_merges_first(other):
    assert columns(HuffmanProposer(colour_weight=0, **{other: 0})(*stripes()))[4] == [3, 4]


def test_merit_is_mean_saliency_times_width_and_zero_for_single_superpixels():
    merit = HuffmanProposer()(*stripes()).merit

    assert merit[:4].tolist() == [0] * 4
    assert float(merit[-1]) == pytest.approx(0.8 * (5 / 7) ** 0.5)


def test_a_frame_can_be_all_foreground_or_all_background():
    rgb, saliency = stripes()

    for level, count in ((1.0, 9), (0.0, 0)):
        uniform = Saliency(saliency.labels, saliency.values, torch.full((5,), level))
        assert HuffmanProposer()(rgb, uniform).masks.shape == (count, 2, 7)


def test_each_grid_tiles_the_frame(device):
    masks = GridProposer(cells=[3, 2])(torch.zeros(3, 6, 12, device=device), None).masks

    assert (masks[:9].sum(0) == 1).all()
    assert (masks[9:].sum(0) == 1).all()
    assert masks.sum((1, 2)).tolist() == [8] * 9 + [18] * 4
    assert masks[10, :3, 6:].all()


@pytest.mark.parametrize(
    ("stage", "setting", "word"),
    [
        (HuffmanProposer, {"colour_space": "yuv"}, "colour_space"),
        (HuffmanProposer, {"colour_bins": []}, "colour_bins"),
        (HuffmanProposer, {"colour_bins": 2.5}, "colour_bins"),
        (HuffmanProposer, {"size_weight": -1}, "weights"),
        (GridProposer, {"cells": [2, 0]}, "cells"),
    ],
)
def test_bad_settings_are_refused(stage, setting, word):
    with pytest.raises(InputError, match=word):
        stage(**setting)
