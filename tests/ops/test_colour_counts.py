import pytest
import torch

from action_mlp.ops.image.colour import to_colour_space
from action_mlp.ops.regions.statistics import Regions


@pytest.mark.parametrize(
    ("space", "rgb", "expected"),
    [
        ("rgb", (255, 51, 0), (1, 0.2, 0)),
        ("nrgb", (100, 60, 40), (0.5, 0.3, 0.2)),
        ("nrgb", (0, 0, 0), (1 / 3, 1 / 3, 1 / 3)),
        ("rgi", (102, 51, 0), (2 / 3, 1 / 3, 0.2)),
        ("hsv", (0, 0, 51), (2 / 3, 1, 0.2)),
        ("lab", (255, 0, 0), (0.5324, (80.09 + 128) / 255, (67.2 + 128) / 255)),
    ],
)
def test_known_colours(space, rgb, expected, device):
    pixel = torch.tensor(rgb, dtype=torch.uint8, device=device).view(3, 1, 1)

    assert to_colour_space(pixel, space).flatten().tolist() == pytest.approx(expected, abs=1e-3)


def test_histograms_of_several_bin_counts_are_concatenated(device):
    image = torch.tensor([[[0.0, 0.4, 1.0]], [[0.9, 0.9, 0.1]]], device=device)

    counts = Regions(torch.tensor([[[0, 0, 1]]], device=device), 2).colours(image[None], [2, 3])[0]

    assert counts.tolist() == [[2, 0, 0, 2, 1, 1, 0, 0, 0, 2], [0, 1, 1, 0, 0, 0, 1, 1, 0, 0]]
