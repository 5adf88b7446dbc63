import pytest
import torch

from action_mlp.core.features import ClipInfo, Features, FeatureSet
from action_mlp.encode.patch_space import fit_space, to_space, usable_proposals
from action_mlp.ops.descriptors.box_hog import HOG_LENGTH


def squares(sides):
    side = torch.tensor(sides, dtype=torch.float32)[:, None]
    columns = {"box": side * torch.tensor([0, 0, 1, 1]), "appearance": (side >= 8).half()}
    rows = FeatureSet(torch.zeros(len(side), dtype=torch.int32), side.repeat(1, 2), columns=columns)
    return Features({"proposals": rows}, ClipInfo(20, 25.0, 100, 200))


@pytest.mark.parametrize(
    ("sides", "kept"), [([19, 20, 50, 30, 10], [1, 2, 3]), ([4, 8, 9, 12, 10], [3]), ([4], []), ([], [])]
)
def test_small_boxes_count_only_where_there_are_no_large_ones(sides, kept):
    assert usable_proposals([squares([90]), squares(sides)], "appearance", 0.02).columns["row"].tolist() == [
        0,
        *kept,
    ]


def test_a_loud_direction_ends_up_no_louder_than_a_quiet_one():
    directions = torch.linalg.qr(torch.randn(HOG_LENGTH, 3)).Q.T
    hog = 1 + (torch.randn(500, 3) * torch.tensor([3.0, 1.0, 0.01])) @ directions
    appearance = torch.cat([hog, torch.rand(500, 5)], dim=1)

    centre, axes = fit_space(appearance, 2, seed=0)
    points = to_space(appearance, centre, axes, colour_weight=0.5)

    torch.testing.assert_close(points[:, :2].T.cov(), torch.eye(2) / 2, atol=0.05, rtol=0)
    assert (directions[2] @ axes).abs().max() < 0.01 * axes.norm()
    torch.testing.assert_close(points[:, 2:].mean(0), torch.zeros(5))
