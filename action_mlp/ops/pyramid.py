"""The geometry of image pyramids."""

import math

from torch import Tensor

from action_mlp.ops.planes import bilinear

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
