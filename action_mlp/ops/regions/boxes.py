"""Boxes around groups of regions, and a varied choice among them."""

import numpy as np
import torch
from torch import Tensor

from action_mlp.ops.regions.statistics import Regions


def group_extents(regions: Regions, members: Tensor) -> tuple[Tensor, Tensor]:
    """Locate groups of regions.

    Args:
        members: ``(N, K, R)`` float: 1 for the regions of each group. An empty one gets negative sides.

    Returns:
        ``(N, K, 4)`` xyxy boxes and ``(N, K, 2)`` centroids, both measured from the image's corner:
        the first pixel has the box (0, 0, 1, 1) and the centroid (0.5, 0.5).
    """
    y, x = (torch.arange(side, device=members.device) for side in regions.labels.shape[1:])
    axes = []
    for along in (x, y[:, None]):
        side = len(along)
        profile = members @ regions.counts(along, side)  # pixels in each column or row
        steps = along.flatten().float()
        occupied = profile.sign()
        start = side - (occupied * (side - steps)).amax(2)
        end = (occupied * (steps + 1)).amax(2)
        axes.append(torch.stack([start, end, (profile * steps).sum(2) / profile.sum(2) + 0.5], dim=2))
    extents = torch.stack(axes, dim=3)
    return extents[:, :, :2].flatten(2), extents[:, :, 2]


def varied_boxes(
    boxes: np.ndarray, merit: np.ndarray, count: int, *, keep_last: int, max_overlap: float
) -> list[int]:
    """Choose good boxes that differ from each other.

    After the last ``keep_last`` boxes, each turn takes the box with the highest
    ``merit * (max_overlap - IoU with the most similar box taken)``, while that is above zero.
    Ties go to the first. Each turn depends on the last, so the loop runs on the host.

    Returns:
        The ascending indices of at most ``count`` of the ``(N, 4)`` xyxy boxes.
    """
    corners = boxes.T.copy()
    starts, ends = corners[:2], corners[2:]
    areas = (ends - starts).prod(0)
    gain = merit * max_overlap
    taken: list[int] = []
    for turn in range(min(count, len(boxes))):
        best = len(boxes) - 1 - turn if turn < keep_last else int(gain.argmax())
        if turn >= keep_last and gain[best] <= 0:
            break
        taken.append(best)
        sides = np.minimum(ends, ends[:, best, None]) - np.maximum(starts, starts[:, best, None])
        np.maximum(sides, 0, out=sides)
        shared = sides[0] * sides[1]
        np.minimum(gain, merit * (max_overlap - shared / (areas + areas[best] - shared)), out=gain)
    return sorted(taken)
