"""SURF-64 at given points (Bay, Ess, Tuytelaars and Van Gool)."""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.soft import safe_sqrt
from action_mlp.ops.image.windows import AreaTable, turned_patches, upright_patches

PATCH = 21  # cells along a window, each one scale wide
_SECTOR_STEPS, _SECTOR_WIDTH = 72, 12  # a 60° sector turns in steps of 5°
_IN_RADIUS = 113  # grid points within 6 steps of the centre
_LEAN_SIGMA = 4.0  # cells
_LEAST_LEAN = 1.0  # less is rounding, which must not decide how a patch is turned
_FLAT_LENGTH = 8.0  # texture of about a quarter of a grey level; less is rounding, and is not blown up


def scale_patches(
    images: Tensor,
    xy: Tensor,
    scale: Tensor,
    *,
    oriented: bool = False,
    snap: bool = True,
    largest: float | None = None,
) -> Tensor:
    """Read the window of side 21·scale around each point as a 21x21 patch.

    Args:
        images: ``(B, H, W)`` grey levels. Borders are replicated.
        xy: ``(B, P, 2)`` pixels inside the images, y down.
        scale: ``(B, P)`` SURF scales: 1.2 / 9 of an OpenCV key point's size.
        oriented: Turn each window to its dominant gradient.
        snap: Use whole-pixel windows, as OpenCV does. Without it, ``scale`` has a gradient.
        largest: A bound on ``scale``. With it, nothing waits for the device, and a patch is rounded
            alike whatever else is in the batch.

    Returns:
        ``(B, 21, 21, P)``.
    """
    if images.ndim != 3 or xy.shape != (len(images), scale.shape[-1], 2):
        shapes = ", ".join(str(tuple(t.shape)) for t in (images, xy, scale))
        raise ValueError(f"images, xy and scale must be (B, H, W), (B, P, 2) and (B, P), got {shapes}")
    side = (PATCH * scale).floor().clamp(min=1) if snap else PATCH * scale
    table = AreaTable.of(
        images, PATCH * (largest or float(scale.detach().max())) * (0.75 if oriented else 0.5)
    )
    if oriented:
        return turned_patches(table, xy, side, dominant_direction(table, xy, scale.detach()), PATCH)
    return upright_patches(table, xy, side, PATCH, snap=snap)


def dominant_direction(table: AreaTable, xy: Tensor, scale: Tensor) -> Tensor:
    """Unit vectors ``(B, P, 2)``: the longest sum of Haar responses within a 60° sector."""
    steps = torch.arange(-6, 7, device=xy.device)
    offsets = torch.cartesian_prod(steps, steps)
    offsets = offsets[offsets.square().sum(1).argsort(stable=True)[:_IN_RADIUS]]
    weight = torch.exp(-offsets.square().sum(1, keepdim=True) / (2 * 2.5**2))

    half = (2 * scale).round().clamp(min=1)[:, None, None]
    centres = xy[:, None] + offsets[:, None] * scale[:, None, :, None]
    x, y = ((centres[:, None] - half[..., None] + 0.5).round() - 0.5 + half[..., None]).unbind(-1)
    (top_left, top, top_right), (left, _, right), (low_left, low, low_right) = (
        [table.at(x + i * half, y + j * half)[:, 0] if i or j else x for i in (-1, 0, 1)] for j in (-1, 0, 1)
    )
    dx = (low_right - top_right) - 2 * (low - top) + (low_left - top_left)
    dy = (low_right - low_left) - 2 * (right - left) + (top_right - top_left)
    response = torch.stack([dx * weight, dy * weight], dim=-1).to(scale.dtype)  # (B, offsets, P, 2)

    step = (torch.atan2(dy, dx).detach() * (_SECTOR_STEPS / math.tau)).floor().long() % _SECTOR_STEPS
    binned = response.new_zeros(len(xy), _SECTOR_STEPS, *xy.shape[1:])
    binned = binned.scatter_add(1, step[..., None].expand_as(response), response)
    running = torch.cat([binned, binned[:, :_SECTOR_WIDTH]], dim=1).cumsum(1)
    sectors = running[:, _SECTOR_WIDTH:] - running[:, :-_SECTOR_WIDTH]
    best = sectors.square().sum(-1, keepdim=True).argmax(1, keepdim=True)
    longest = sectors.take_along_dim(best, dim=1)[:, 0] + F.pad(scale.new_full((1,), 1e-3), (0, 1))
    return F.normalize(longest, dim=-1)  # the nudge above leaves a flat window upright


def facing_one_way(patches: Tensor, chosen: Tensor) -> Tensor:
    """Mirror those ``chosen`` ``(B, P)`` of ``(B, 21, 21, P)`` patches that are brighter on the left."""
    steps = torch.arange(PATCH, dtype=patches.dtype, device=patches.device) - PATCH // 2
    gaussian = torch.exp(-steps.square() / (2 * _LEAN_SIGMA**2))
    lean = (gaussian[:, None] * (gaussian * steps)).flatten() @ patches.detach().flatten(1, 2)
    return patches.flip(2).where((chosen & (lean < -_LEAST_LEAN))[:, None, None], patches)


def surf(patches: Tensor, sigma: float = 3.3) -> Tensor:
    """Describe ``(B, 21, 21, P)`` patches as ``(B, P, 64)``.

    The 4x4 cells come row by row, each as (Σdx, Σdy, Σ|dx|, Σ|dy|). They have unit length,
    except that the descriptors of flat patches fade to zero. Samples have Gaussian weights of ``sigma``.
    """
    batch, points = len(patches), patches.shape[-1]
    falling, rising = patches[:, 1:, 1:] - patches[:, :-1, :-1], patches[:, :-1, 1:] - patches[:, 1:, :-1]
    dx, dy = (falling + rising).flatten(1, 2), (falling - rising).flatten(1, 2)

    pool = _cell_weights(sigma, patches.dtype, patches.device)
    sums = torch.stack([pool @ part for part in (dx, dy, dx.abs(), dy.abs())], dim=2).view(batch, 64, points)
    length = safe_sqrt(sums.square().sum(1, keepdim=True)).clamp(min=_FLAT_LENGTH)
    return (sums / length).transpose(1, 2)


@cache
def _cell_weights(sigma: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    """``(16 cells, 400 samples)``."""
    with torch.inference_mode(False):  # a later call may want gradients
        samples = torch.arange(PATCH - 1, device=device)
        gaussian = torch.exp(-((samples - 9.5).to(dtype) ** 2) / (2 * sigma**2))
        pool = ((samples // 5 == samples[:4, None]) * gaussian).contiguous()
        return torch.kron(pool, pool)
