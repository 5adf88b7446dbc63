"""Motion saliency of regions, and the threshold that picks the foreground."""

import math

import torch
from torch import Tensor

from action_mlp.ops.soft import above
from action_mlp.ops.superpixels import pixel_positions, region_means, region_medians

SMALLEST_PEAK = 1e-6  # dividing by less would blow up the gradient on still frames


def region_motion(flow: Tensor, labels: Tensor) -> Tensor:
    """Each region's median flow, less the median flow of the frame.

    Args:
        flow: ``(F, 2, H, W)`` fields.
        labels: ``(H, W)`` regions.

    Returns:
        ``(F, R, 2)`` in the unit of ``flow``.
    """
    if flow.ndim != 4 or flow.shape[1:] != (2, *labels.shape):
        raise ValueError(f"flow must be (F, 2, H, W) with the labels' size, got {tuple(flow.shape)}")
    planes = flow.flatten(0, 1)
    camera = planes.flatten(1).median(1, keepdim=True).values
    return (region_medians(planes, labels) - camera).unflatten(0, (-1, 2)).mT


def region_layout(labels: Tensor) -> tuple[Tensor, Tensor]:
    """``(R,)`` areas in pixels, and ``(R, 2)`` centroids in units of the frame's diagonal."""
    height, width = labels.shape
    centroids = region_means(pixel_positions(height, width, labels.device), labels).T
    return labels.flatten().bincount(), centroids / math.hypot(height, width)


def motion_contrast(
    motion: Tensor, moving: Tensor, areas: Tensor, centroids: Tensor, *, reach: float
) -> Tensor:
    """How much each region's motion differs from that of the regions around it.

    Args:
        motion: ``(F, R, 2)`` from :func:`region_motion`.
        moving: ``(F, R)`` in 0..1, which multiplies a region's contrast in each field.
        areas: ``(R,)``.
        centroids: ``(R, 2)``.
        reach: The σ of the Gaussian that weighs other regions, in the unit of ``centroids``.

    Returns:
        ``(R,)``, averaged over the fields and scaled to a maximum of 1, or all zeros.
    """
    rows = moving.any(0).nonzero()[:, 0]  # often few, and the cost is rows x regions
    centroids = centroids.to(motion.dtype)
    weights = (_distances(centroids[rows], centroids).square() / (-2 * reach**2)).exp() * areas
    contrast = (_distances(motion[:, rows], motion) * weights).sum(2) / weights.sum(1)
    mean = motion.new_zeros(len(areas)).index_copy(0, rows, (contrast * moving[:, rows]).mean(0))
    return mean / mean.max().clamp(min=SMALLEST_PEAK)


def _distances(first: Tensor, second: Tensor) -> Tensor:
    # This mode gives exactly zero, with a zero gradient, between equal vectors.
    return torch.cdist(first, second, compute_mode="donot_use_mm_for_euclid_dist")


def histogram_threshold(saliency: Tensor, bins: Tensor | float) -> Tensor:
    """The mean of the first two bin centres of a histogram over ``[min, max]`` of the last axis.

    That is the first bin's upper edge whatever the counts, so ``bins`` need not be whole.
    """
    lowest, highest = saliency.amin(-1), saliency.amax(-1)
    return lowest + (highest - lowest) / bins


def foreground(saliency: Tensor, bins: Tensor | float, temperature: float = 0.0) -> Tensor:
    """``(..., R)`` saliency to 1 above :func:`histogram_threshold` and 0 elsewhere.

    A constant map has no foreground at any temperature.
    """
    varies = saliency.amax(-1, keepdim=True) > saliency.amin(-1, keepdim=True)
    return above(saliency, histogram_threshold(saliency, bins)[..., None], temperature) * varies
