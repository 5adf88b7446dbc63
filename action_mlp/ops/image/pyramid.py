"""The geometry of image pyramids."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from action_mlp.ops.image.planes import bilinear

HALF_OCTAVE = math.sqrt(2)  # the ratio between the levels of dense trajectories


def level_scales(size: tuple[int, int], ratio: float, most: int, min_side: int) -> list[float]:
    """``ratio ** k`` for at most ``most`` levels whose short side is ``min_side`` or more."""
    scales = (ratio**level for level in range(most))
    return [scale for scale in scales if min(size) / scale >= min_side - 1e-6]  # √2 ** 2 exceeds 2


def level_size(size: tuple[int, int], scale: float) -> tuple[int, int]:
    """The ``(height, width)`` of a frame of ``size`` made ``scale`` times smaller."""
    return max(1, round(size[0] / scale)), max(1, round(size[1] / scale))


def plane_size(planes: Tensor) -> tuple[int, int]:
    return planes.shape[-2], planes.shape[-1]


def half_octaves(planes: Tensor, count: int, *, gain: float = 1.0) -> list[Tensor]:
    """``(..., H, W)`` and ``count - 1`` smaller levels, each ``gain`` times a resize of the one before."""
    levels = [planes]
    for level in range(1, count):
        smaller = bilinear(levels[-1], level_size(plane_size(planes), HALF_OCTAVE**level))
        levels.append(smaller if gain == 1 else smaller * gain)
    return levels


class Atlas:
    """Addresses grids of several sizes that lie end to end, row by row, so one lookup serves all levels."""

    def __init__(self, sizes: Sequence[tuple[int, int]], device: torch.device) -> None:
        self.extent = torch.tensor(sizes, device=device).T.flip(0).contiguous()  # (2, L) width, height
        area = self.extent.prod(0)
        self.offset = area.cumsum(0) - area

    def index(self, level: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """Where ``(..., N)`` positions on ``(N,)`` levels lie, floored and clamped to the far edges."""
        width, height, offset = (values.index_select(0, level) for values in (*self.extent, self.offset))
        return (y.long().minimum(height - 1) * width + offset) + x.long().minimum(width - 1)

    def locate(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """The inverse of :meth:`index`: ``(N,)`` levels and ``(2, N)`` positions."""
        level = torch.bucketize(index, self.offset, right=True) - 1
        within, width = index - self.offset[level], self.extent[0, level]
        return level, torch.stack([within % width, within // width])
