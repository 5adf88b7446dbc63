import math

import pytest
import torch

from action_mlp.ops.regions.saliency import (
    foreground,
    histogram_threshold,
    motion_contrast,
    region_motion,
    region_texture,
    without_affine,
)
from action_mlp.ops.regions.statistics import Regions


def test_worked_example_of_the_threshold(device):
    saliency = torch.tensor([0, 0.02, 0.05, 0.12, 0.3, 0.8], device=device)

    assert float(histogram_threshold(saliency, 10)) == pytest.approx(0.08)
    assert foreground(saliency, 10).tolist() == [0, 0, 0, 1, 1, 1]


def test_the_threshold_is_the_mean_of_the_first_two_bin_centres():
    saliency = torch.rand(50) + 0.3
    edges = saliency.histogram(7).bin_edges

    torch.testing.assert_close(histogram_threshold(saliency, 7), ((edges[:2] + edges[1:3]) / 2).mean())


def test_a_value_on_the_threshold_is_background():
    assert foreground(torch.tensor([0, 0.25, 1]), 4).tolist() == [0, 0, 1]


@pytest.mark.parametrize("temperature", [0, 0.1])
def test_a_constant_map_has_no_foreground(temperature):
    assert not foreground(torch.full((5,), 0.4), 10, temperature).any()


def test_contrast_equals_a_slow_transcription(device):
    motion, areas, centroids = torch.randn(3, 7, 2), torch.rand(7) + 0.1, torch.rand(7, 2)
    moving = torch.rand(3, 7).round()
    expected = torch.zeros(7)
    for field, p in moving.nonzero():
        w = [areas[q] * math.exp(-(centroids[p].dist(centroids[q]) ** 2) / (2 * 0.25**2)) for q in range(7)]
        expected[p] += sum(w[q] * motion[field, p].dist(motion[field, q]) for q in range(7)) / sum(w)

    found = motion_contrast(*(x.to(device)[None] for x in (motion, moving, areas, centroids)), reach=0.25)[0]

    torch.testing.assert_close(found.cpu(), expected / expected.max())


def test_region_statistics_of_a_known_frame():
    labels = torch.tensor([0, 0, 0, 1]).expand(3, 4)
    flow = torch.tensor([[5.0, 5, 5, 7], [-1, -1, -1, 2]])[None, :, None].expand(1, 2, 3, 4)

    regions = Regions(labels[None], 2)

    assert regions.areas.tolist() == [[9, 3]]
    torch.testing.assert_close(regions.centroids()[0], torch.tensor([[1.0, 1], [3, 1]]) / 5)
    assert region_motion(flow[None], regions)[0].tolist() == [[[0, 0], [2, 3]]]
    assert region_texture(torch.arange(0.0, 16, 4).expand(1, 3, 4), regions)[0].tolist() == [4, 2]


def test_the_affine_fit_removes_a_zoom_and_leaves_the_actor(device):
    centroids = torch.rand(100, 2, device=device)
    actor = torch.zeros(1, 100, 2, device=device)
    actor[0, :15, 0] = 4
    camera = centroids @ torch.tensor([[5.0, 1], [-1, 5]], device=device) - 2

    left = without_affine((camera + actor)[None], torch.ones(1, 100, device=device), centroids[None])[0]

    torch.testing.assert_close(left, actor, atol=0.06, rtol=0)
