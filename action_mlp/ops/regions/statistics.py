"""Statistics of the regions of a batch of label maps."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.colour import unit_bins
from action_mlp.ops.image.planes import suits_opencv
from action_mlp.ops.regions.superpixels import pixel_positions


class Regions:
    """``(N, H, W)`` labels below ``count``. A label that a frame does not use gets zeros."""

    def __init__(self, labels: Tensor, count: int) -> None:
        self.labels = labels
        self.count = count

    @cached_property
    def areas(self) -> Tensor:
        """``(N, R)`` float32, in pixels."""
        return self.counts(self.labels.new_zeros(()), 1)[..., 0]

    def centroids(self) -> Tensor:
        """``(N, R, 2)`` in units of the frame's diagonal."""
        frames, height, width = self.labels.shape
        positions = pixel_positions(height, width, self.labels.device).expand(frames, -1, -1, -1)
        return self.means(positions).mT / math.hypot(height, width)

    def counts(self, bin_index: Tensor, bins: int) -> Tensor:
        """``(N, R, bins)`` float32 counts of bin indices that broadcast to ``(N, C, H, W)``."""
        slots = (self.labels[:, None] * bins + bin_index).flatten(1)
        counts = torch.zeros(len(slots), self.count * bins, device=slots.device)
        return counts.scatter_add_(1, slots, counts.new_ones(()).expand_as(slots)).unflatten(1, (-1, bins))

    def colours(self, image: Tensor, bins: Sequence[int]) -> Tensor:
        """Count ``(N, C, H, W)`` colours in 0..1, once for each number of ``bins``.

        Returns:
            ``(N, R, C * sum(bins))``, ordered by bin count, channel and bin.
        """
        channel = torch.arange(image.shape[1], device=image.device)[:, None, None]
        return torch.cat([self.counts(unit_bins(image, n) + channel * n, len(channel) * n) for n in bins], 2)

    def means(self, values: Tensor) -> Tensor:
        """``(N, C, H, W)`` to ``(N, C, R)``."""
        labels = self.labels.flatten(1)[:, None].expand(-1, values.shape[1], -1)
        sums = values.new_zeros(*values.shape[:2], self.count).scatter_add(2, labels, values.flatten(2))
        return sums / self.areas.clamp(min=1)[:, None]

    def medians(self, values: Tensor) -> Tensor:
        """``(N, C, H, W)`` to ``(N, C, R)``. It takes the lower middle value, which gets the gradient."""
        areas, channels = self.areas.long(), values.shape[1]
        padded = F.pad(values.flatten(2), (0, 1), value=torch.inf)
        table = padded.gather(2, self._pixels[:, None].expand(-1, channels, -1)).unflatten(
            2, (self.count, -1)
        )
        middle = ((areas - 1).relu() // 2)[:, None, :, None].expand(-1, channels, -1, -1)
        return sort_rows(table).gather(3, middle)[..., 0].where(areas[:, None] > 0, 0)

    def touching(self) -> Tensor:
        """``(N, R, R)`` bool: for ``i < j``, whether the two regions share a pixel edge."""
        labels = self.labels
        touching = labels.new_zeros(len(labels), self.count**2, dtype=torch.bool)
        for first, second in ((labels[..., :-1], labels[..., 1:]), (labels[:, :-1], labels[:, 1:])):
            touching.scatter_(1, (first * self.count + second).flatten(1), True)
        touching = touching.unflatten(1, (-1, self.count))
        return (touching | touching.mT).triu(1)

    @cached_property
    def _pixels(self) -> Tensor:
        """Each region's pixels, padded to one length with the index after the last: short rows sort fast."""
        flat, areas = self.labels.flatten(1), self.areas.long()[..., None]
        rank, beyond = torch.arange(int(areas.max()), device=flat.device), flat.shape[1]
        slots = (areas.cumsum(1) - areas + rank).masked_fill_(rank >= areas, beyond)
        # One long list of small integers sorts far faster than several rows.
        frame = torch.arange(len(flat), device=flat.device)[:, None]
        order = (flat + frame * self.count).int().flatten().argsort(stable=True).view_as(
            flat
        ) - frame * beyond
        return F.pad(order, (0, 1), value=beyond).gather(1, slots.flatten(1))


def sort_rows(values: Tensor) -> Tensor:
    """Sort along the last axis. On a CPU, NumPy sorts faster than torch finds a median."""
    return (
        torch.from_numpy(np.sort(values.numpy(force=True))) if suits_opencv(values) else values.sort().values
    )
