import pytest
import torch

from action_mlp.ops.regions.boxes import group_extents, varied_boxes
from action_mlp.ops.regions.statistics import Regions


def test_boxes_and_centroids_of_known_groups(device):
    labels = torch.tensor([[0, 0, 0, 0, 1], [0, 2, 2, 0, 0]], device=device)
    members = torch.tensor([[[0.0, 0, 1], [0, 1, 1]]], device=device)

    (boxes,), (centroids,) = group_extents(Regions(labels[None], 3), members)

    assert boxes.tolist() == [[1, 1, 3, 2], [1, 0, 5, 2]]
    torch.testing.assert_close(centroids.cpu(), torch.tensor([[2, 1.5], [8.5 / 3, 3.5 / 3]]))


@pytest.mark.parametrize(("count", "expected"), [(2, [4, 5]), (3, [1, 4, 5]), (9, [0, 1, 4, 5])])
def test_the_last_boxes_stay_and_duplicates_and_worthless_ones_go(count, expected):
    lefts = torch.tensor([20.0, 40, 40.5, 60, 0, 0])
    boxes = torch.stack([lefts, lefts * 0, lefts + 10, lefts * 0 + 10], dim=1)
    merit = torch.tensor([1.0, 3, 2, 0, 0, 0])

    assert varied_boxes(boxes.numpy(), merit.numpy(), count, keep_last=2, max_overlap=0.8) == expected
