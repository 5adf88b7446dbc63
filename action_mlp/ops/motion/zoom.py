"""Finding where in the frame a stretch of video moves, from the differences between small frames."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from action_mlp.ops.descriptors.orientation import central_differences
from action_mlp.ops.learning.robust import robust_fit

NOISE_LEVELS = 4.0  # smaller changes never count
NOISE_MEANS = 5.0  # nor do those below this many times the typical change, up to:
MOST_NOISE_LEVELS = 12.0
LEAST_CHANGE = 10.0  # levels above the noise, summed over a stretch; with less, it is still
STRAY_SHARE = 0.02  # of the change, which may lie outside a box on each side
WIDE_SHARE = 0.7  # of both sides: change that is spread so far may be the camera's


class Motion(NamedTuple):
    """What moves in each of ``S`` stretches."""

    box: Tensor  # (S, 2, 2): the corners (x, y), as shares of the frame's sides
    moves: Tensor  # (S,) bool: anything at all
    camera_moves: Tensor  # (S,) bool
    change: Tensor  # (S, h, w): how much, over the whole frame


def find_motion(grey: Tensor) -> Motion:
    """Box the change in ``(S, T, H, W)`` grey levels that neither noise, light nor camera shake explains.

    A camera that moves by more than a pixel a frame leaves change everywhere, and so gives a wide box.
    """
    before, after = every_second_pair(grey)
    dx, dy = central_differences((before + after) / 4)
    change = after - before
    few = [planes[..., ::3, ::3].flatten(-2) for planes in (dx, dy, change)]
    basis = torch.stack([few[0], few[1], torch.ones_like(few[0])], dim=-2)
    across, down, light = robust_fit(basis, few[2][..., None, :], noise=2.0, rounds=2)[..., None].unbind(-2)
    change -= light
    own = change.addcmul(dx, across, value=-1).addcmul_(dy, down, value=-1).abs_()
    change.abs_()

    typical, typical_own = (typical_change(planes) for planes in (change, own))
    noise = (NOISE_MEANS * typical_own).clamp(NOISE_LEVELS, MOST_NOISE_LEVELS)[:, None, None, None]
    # Edges flicker with compression, and the more so the further the camera has moved them.
    edges = dx.abs_().add_(dy.abs_())
    total = change.addcmul_(edges, light.new_tensor(-0.05)).sub_(noise).relu_().sum(1)
    slack = 0.05 + (across.abs() + down.abs()) / 2
    total_own = own.addcmul_(edges, slack, value=-1).sub_(noise).relu_().sum(1)

    wide = (box_of(total).diff(dim=1)[:, 0] > WIDE_SHARE).all(1)
    camera_moves = wide | (typical > 1.15 * typical_own + 0.02)
    total = torch.where(camera_moves[:, None, None], total_own, total)
    return Motion(box_of(total), total.sum((1, 2)) > LEAST_CHANGE, camera_moves, total)


def zoom_window(box: Tensor, *, margin: float, most: float) -> Tensor:
    """Grow ``(S, 2, 2)`` boxes into windows of the frame's own shape that lie inside it.

    Args:
        margin: Added on each side, as a share of the box.
        most: No window is more than this many times smaller than the frame.
    """
    side = ((1 + 2 * margin) * box.diff(dim=1).amax(2)).clamp(1 / most, 1)
    corner = (box.mean(1) - side / 2).clamp(min=0).minimum(1 - side)
    return torch.stack([corner, corner + side], dim=1)


def size_of_area(size: tuple[int, int], area_px: int, *, multiple: int, least: int) -> tuple[int, int]:
    """The ``(height, width)`` nearest in shape to ``size`` that has about ``area_px`` pixels."""
    factor = math.sqrt(area_px / (size[0] * size[1]))
    height, width = (max(least, round(side * factor / multiple) * multiple) for side in size)
    return height, width


def every_second_pair(grey: Tensor) -> tuple[Tensor, Tensor]:
    """Half the pairs tell as much as all, unless frames are repeated: then the other half is taken."""
    change = grey[..., ::3, ::3].diff(dim=1).abs_().sum((2, 3))
    odd = change[:, 1::2].sum(1, keepdim=True) > 2 * change[:, ::2].sum(1, keepdim=True)
    first = (torch.arange(0, change.shape[1], 2, device=grey.device) + odd).clamp(max=change.shape[1] - 1)
    first += torch.arange(len(grey), device=grey.device)[:, None] * grey.shape[1]
    pairs = grey.flatten(0, 1).index_select(0, torch.stack([first, first + 1]).flatten())
    before, after = pairs.unflatten(0, (2, *first.shape))
    return before, after


def typical_change(change: Tensor) -> Tensor:
    """``(S,)`` mean changes, in which whatever really moves counts for little."""
    return change[..., ::3, ::3].clamp(max=NOISE_LEVELS).mean((1, 2, 3))


def box_of(change: Tensor) -> Tensor:
    corners = []
    for profile in (change.sum(1), change.sum(2)):
        share = profile.cumsum(1) / profile.sum(1, keepdim=True).clamp(min=1e-6)
        first, last = (share < STRAY_SHARE).sum(1), (share < 1 - STRAY_SHARE).sum(1)
        corners.append(torch.stack([first, last + 1], dim=1).clamp(max=share.shape[1]) / share.shape[1])
    return torch.stack(corners, dim=2)
