import pytest
import torch

from action_mlp.ops.motion import pairs


def lives_of(*spans, key):
    remaining = torch.tensor([last - key for _, last in spans])
    return pairs.align_steps(torch.zeros(len(spans), 16, 2), remaining)[1].bool()


@pytest.mark.parametrize(("other", "edge"), [((8, 23), True), ((9, 24), False)])
def test_an_edge_needs_more_than_seven_shared_frames(other, edge):
    first, second = lives_of((0, 15), other, key=10)

    assert pairs.linked((first & second).sum(), 7).item() is edge


def test_speed_bins_match_the_worked_example(device):
    still, fast, back = pairs.speed_bins(torch.tensor([0.0, 5.0, -5.0], device=device), 3.0).tolist()

    assert still == pytest.approx([0, 0.0001, 0.0183, 0.3679, 1, 0.3679, 0.0183, 0.0001, 0], abs=5e-5)
    assert fast[-3:] == pytest.approx([0.0001, 0.0183, 0.9975], abs=5e-5)
    assert back == pytest.approx(fast[::-1])


def test_a_power_makes_the_slow_bins_narrow_and_the_fast_ones_wide():
    bins = pairs.speed_bins(torch.tensor([0.0, 1, 4, 9, 3, 15]), 9.0, power=2.0)[:, 4:8]

    assert bins[:4].diagonal().tolist() == pytest.approx([1] * 4)  # at 0, 1, 4 and 9
    assert [bins[1, 0], bins[4, 1], bins[0, 2], bins[5, 3]] == pytest.approx(
        [0.3679] * 4, abs=1e-4
    )  # 1, 2, 4, 6 wide


def test_motion_consistency_matches_the_worked_example(device):
    inside = torch.tensor([[1.0, 1, 0], [0, 1, 1]], device=device)

    distance = pairs.histogram_distances(inside, torch.tensor([7, 2, 40], device=device), 41)

    consistency = pairs.motion_consistency(distance, 0.5)
    assert consistency.flatten().tolist() == pytest.approx([1, 0.2431, 0.2431, 1], abs=5e-5)


def test_a_patch_does_not_jump_when_one_of_its_tracks_ends():
    # Two distant tracks move alike; one ends at the key frame and the other starts there.
    along = torch.arange(16.0)[:, None] * torch.tensor([2.0, -1.0])
    path = torch.stack([along, along + 100])
    xy = torch.stack([path[0, 15], path[1, 0]])

    paths, lives = pairs.patch_paths(torch.ones(1, 2), xy, *pairs.align_steps(path, torch.tensor([0, 15])))

    expected = xy.mean(0) + torch.arange(-15.0, 16)[:, None] * torch.tensor([2.0, -1.0])
    torch.testing.assert_close(paths[0], expected)
    assert lives.all()
