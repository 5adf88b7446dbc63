"""Boxes around groups of regions, and a varied choice among them."""

import numpy as np
import torch
from torch import Tensor

from action_mlp.ops.image.colour import region_counts


def group_extents(labels: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """Locate groups of regions.

    Args:
        labels: ``(H, W)`` regions.
        members: ``(N, R)`` bool: the regions of each group, at least one.

    Returns:
        ``(N, 4)`` xyxy boxes and ``(N, 2)`` centroids, both measured from the image's corner:
        the first pixel has the box (0, 0, 1, 1) and the centroid (0.5, 0.5).
    """
    x, y = (torch.arange(side, device=labels.device) for side in labels.shape[::-1])
    axes = []
    for along in (x, y[:, None]):
        side = len(along)
        profile = members.float() @ region_counts(along, side, labels)  # pixels in each column or row
        steps = along.flatten().float()
        occupied = profile.sign()
        start = side - (occupied * (side - steps)).amax(1)
        end = (occupied * (steps + 1)).amax(1)
        axes.append(torch.stack([start, end, (profile * steps).sum(1) / profile.sum(1) + 0.5], dim=1))
    extents = torch.stack(axes, dim=2)
    return extents[:, :2].flatten(1), extents[:, 2]


def varied_boxes(boxes: Tensor, merit: Tensor, count: int, *, keep_last: int, max_overlap: float) -> Tensor:
    """Choose good boxes that differ from each other.

    After the last ``keep_last`` boxes, each turn takes the box with the highest
    ``merit * (max_overlap - IoU with the most similar box taken)``, while that is above zero.
    Ties go to the first. Each turn depends on the last, so the loop runs on the host.

    Returns:
        The ascending indices of at most ``count`` of the ``(N, 4)`` xyxy boxes.
    """
    corners = boxes.numpy(force=True).T.copy()
    starts, ends = corners[:2], corners[2:]
    areas = (ends - starts).prod(0)
    worth = merit.numpy(force=True)
    gain = worth * max_overlap
    taken: list[int] = []
    for turn in range(min(count, len(boxes))):
        best = len(boxes) - 1 - turn if turn < keep_last else int(gain.argmax())
        if turn >= keep_last and gain[best] <= 0:
            break
        taken.append(best)
        sides = np.minimum(ends, ends[:, best, None]) - np.maximum(starts, starts[:, best, None])
        np.maximum(sides, 0, out=sides)
        shared = sides[0] * sides[1]
        np.minimum(gain, worth * (max_overlap - shared / (areas + areas[best] - shared)), out=gain)
    return torch.tensor(sorted(taken), dtype=torch.int64, device=boxes.device)
