import pytest
import torch

from action_mlp.core.features import ClipInfo, Features, FeatureSet, Tracks
from action_mlp.encode.key_frames import TrackedProposals
from action_mlp.encode.layout import own_shapes, places
from tests.encode.patch_clips import pack_regions


def actor(left, top, side, pan=(0.0, 0.0)):
    """A square foreground with tracks at its top left (rising), middle and bottom, and one beside it."""
    start = torch.tensor([[0.15, 0.15], [0.5, 0.5], [0.5, 0.85], [1.5, 0.5]]) * side + torch.tensor(
        [left, top]
    )
    steps = torch.tensor(pan) + torch.tensor([[0.0, -3], [0, 0], [0, 0], [0, 0]])
    path = start[:, None] + torch.arange(16.0)[:, None] * steps[:, None]
    mask = torch.zeros(1, 128, 256, dtype=torch.bool)
    mask[0, top : top + side, left : left + side] = True
    box = torch.tensor([[left, top, left + side, top + side]]).float()
    columns = {"box": box, "region": pack_regions(mask), "order": torch.zeros(1)}
    sets = {
        "tracks": Tracks(torch.full((4,), 15), path.mean(1), columns={"path": path}),
        "proposals": FeatureSet(torch.zeros(1).int(), box[:, :2] + side / 2, columns=columns),
    }
    return Features(sets, ClipInfo(16, 25, 128, 256))


def test_cells_follow_the_foregrounds_place_and_size():
    near, far = places(TrackedProposals([actor(8, 4, 100), actor(160, 60, 40)])).view(2, 4, 9)

    torch.testing.assert_close(near, far)
    assert near[:3].argmax(1).tolist() == [0, 4, 7]
    assert near.sum(1).tolist() == pytest.approx([1, 1, 1, 0], abs=0.011)


def test_own_shapes_are_blind_to_motion_that_the_whole_foreground_shares():
    batch = TrackedProposals([actor(8, 4, 100), actor(8, 4, 100, pan=(4.0, 1.0))])

    still, panned = own_shapes(batch.tracks, torch.tensor([1.0, 1, 1, 0] * 2)).view(2, 4, 2, 5)

    torch.testing.assert_close(still, panned)
    assert still[:2, 1, 0].tolist() == pytest.approx([-2 / 11, 1 / 6])  # the mean step is 1 px up
