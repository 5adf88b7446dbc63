"""Method A's sampling grid and descriptor scales."""

import math

import torch
from torch import Tensor

from action_mlp.ops.image.soft import above


def membership(masks: Tensor, temperature: float = 0.0) -> Tensor:
    """How far the pixels of bool or 0..1 masks are inside: ``masks > ½``, as floats.

    Above temperature zero it is a sigmoid, stretched so that 0 stays 0 and 1 stays 1.
    """
    inside = above(masks if masks.is_floating_point() else masks.float(), 0.5, temperature)
    return (inside - 0.5) / math.tanh(0.25 / temperature) + 0.5 if temperature else inside


def constant_count_step(area: Tensor, points: int, *, whole: bool = False) -> Tensor:
    """The grid step that puts about ``points`` points on a mask of ``area`` pixels (Eq. 2)."""
    step = (area.double() / points).clamp(min=1e-12).sqrt()  # the root has no gradient at zero
    return step.floor() if whole else step


def grid_points(masks: Tensor, step: Tensor, least: float = 0.5) -> tuple[Tensor, Tensor]:
    """Find the mask pixels at coordinates ⌊(k + ½)·step⌋. A step below 1 gives none.

    Args:
        masks: ``(T, H, W)``; pixels above ``least`` are inside.
        step: ``(T,)`` pixels, not necessarily whole.

    Returns:
        Each point's mask ``(N,)``, ascending, and its ``(N, 2)`` whole ``(x, y)``.
    """

    def lines(length: int) -> Tensor:
        edges = torch.arange(length + 1, device=masks.device)
        passed = (
            edges / step.detach().double().clamp(min=1)[:, None] - 0.5
        ).ceil()  # lines before each pixel edge
        return (passed.diff() > 0) & (step >= 1)[:, None]

    index, y = lines(masks.shape[1]).nonzero(as_tuple=True)
    row, x = ((masks.detach()[index, y] > least) & lines(masks.shape[2])[index]).nonzero(as_tuple=True)
    return index[row], torch.stack([x, y[row]], dim=1)


def scale_from_area(area: Tensor, full_area: float, minimum: Tensor | float, added: Tensor | float) -> Tensor:
    """A scale that grows with the moving area, up to ``minimum + added`` at ``full_area`` (Eq. 3, 4)."""
    return minimum + added * (area / full_area).clamp(max=1)
