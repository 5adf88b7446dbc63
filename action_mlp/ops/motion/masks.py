"""Method A's motion masks. Masks are floats: 0 or 1 at temperature zero, in between above it."""

import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.integral import window_sums
from action_mlp.ops.image.soft import above, flow_speed, safe_sqrt

_BLOCK_PX = 8  # averaging so many squared leaves an eighth of a camera's noise


def largest_change(before: Tensor, after: Tensor) -> Tensor:
    """By how many grey levels any block of ``(B, T, H, W)`` frames changes, beyond the whole: ``(B, T)``."""
    blocks = F.avg_pool2d(after - before, min(_BLOCK_PX, *before.shape[-2:]))
    return (blocks - blocks.mean((-2, -1), keepdim=True)).abs().amax((-2, -1))


def base_masks(
    flow: Tensor,
    threshold_px: Tensor | float,
    temperature: float = 0.0,
    relative: Tensor | float | None = None,
) -> Tensor:
    """Mark what moves faster than a threshold: ``(..., 2, H, W)`` to ``(..., H, W)``.

    Args:
        temperature: In pixels.
        relative: Raises the threshold to √(threshold_px² + (relative · the field's RMS speed)²).
    """
    speed = flow_speed(flow)
    if relative is not None:
        threshold_px = (threshold_px**2 + relative**2 * speed.square().mean((-2, -1), keepdim=True)).sqrt()
    return above(speed, threshold_px, temperature)


def motion_masks(
    base: Tensor, noisy_fraction: Tensor | float, temperature: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Unite the clean ones of three base masks. One that covers too much is noisy: the camera moved.

    Args:
        base: ``(..., 3, H, W)``.
        noisy_fraction: The share of the frame above which a base mask is noisy.
        temperature: Relative to ``noisy_fraction``.

    Returns:
        ``(..., H, W)`` masks, and ``(...)`` flags for those whose three base masks were all noisy.
        These hold the third base mask, for use only if the clip is noisy throughout.
    """
    limit = noisy_fraction * base.shape[-2] * base.shape[-1]
    noisy = above(base.sum((-2, -1)) / limit, 1.0, temperature)
    all_noisy = noisy.prod(-1)
    weight = 1 - noisy
    union = base[..., 2, :, :] * (weight[..., 2] + all_noisy)[..., None, None]
    for i in range(2):
        union = union.maximum(base[..., i, :, :] * weight[..., i, None, None])
    return union, all_noisy > 0.5


def motion_map_statistics(masks: Tensor, window: int) -> tuple[Tensor, Tensor, Tensor]:
    """Count the moving pixels around each pixel of ``(..., H, W)``.

    Returns:
        The counts ``(..., H, W)``, and their mean and population deviation over mask pixels, ``(...)``.
    """
    counts = window_sums(masks, window)
    area = masks.sum((-2, -1)).clamp(min=1e-6)
    mean = (masks * counts).sum((-2, -1)) / area
    variance = (masks * (counts - mean[..., None, None]).square()).sum((-2, -1)) / area
    return counts, mean, safe_sqrt(variance)


def remove_outliers(masks: Tensor, window: int, sigmas: Tensor | float, temperature: float = 0.0) -> Tensor:
    """Delete the pixels whose motion map is below μ − ``sigmas``·σ (Eq. 1).

    The temperature is relative to one row of the window.
    """
    counts, mean, deviation = motion_map_statistics(masks, window)
    floor = (mean - sigmas * deviation)[..., None, None]
    return masks.addcmul(masks, above(floor - counts, 0.0, temperature * window), value=-1)
