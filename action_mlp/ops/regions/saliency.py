"""Motion saliency of regions, and the threshold that picks the foreground."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.soft import above
from action_mlp.ops.regions.superpixels import pixel_positions, region_means, region_medians, sort_rows

SMALLEST_PEAK = 1e-6  # dividing by less would blow up the gradient on still frames
AFFINE_ROUNDS = 8
AFFINE_NOISE_PX = 0.1  # residuals below this count as equally good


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
    camera = sort_rows(planes.flatten(1))[:, (labels.numel() - 1) // 2, None]
    return (region_medians(planes, labels) - camera).unflatten(0, (-1, 2)).mT


def region_layout(labels: Tensor) -> tuple[Tensor, Tensor]:
    """``(R,)`` areas in pixels, and ``(R, 2)`` centroids in units of the frame's diagonal."""
    height, width = labels.shape
    centroids = region_means(pixel_positions(height, width, labels.device), labels).T
    return labels.flatten().bincount(), centroids / math.hypot(height, width)


def region_texture(grey: Tensor, labels: Tensor) -> Tensor:
    """``(R,)`` median ``|dx| + |dy|`` of an ``(H, W)`` image, in levels a pixel."""
    padded = F.pad(grey[None], (1, 1, 1, 1), mode="replicate")
    slopes = (padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]).abs()
    slopes = slopes + (padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]).abs()
    return region_medians(slopes, labels)[0] / 2


def without_affine(motion: Tensor, weights: Tensor, centroids: Tensor) -> Tensor:
    """Subtract from each ``(F, R, 2)`` field the zoom, roll and pan that most regions follow.

    The fit minimises the weighted sum of the lengths that are left, by reweighted least squares.
    Like a median, it is not drawn far by a minority that moves on its own.
    """
    basis = F.pad(centroids - centroids.mean(0), (0, 1), value=1.0).double()
    ridge = 1e-9 * torch.eye(3, dtype=basis.dtype, device=basis.device)  # for centroids on one line
    left = target = motion.double()
    for _ in range(AFFINE_ROUNDS):
        pull = weights / weights.sum() * (left.square().sum(2) + AFFINE_NOISE_PX**2).rsqrt()
        weighted = basis.T * pull[:, None]
        left = target - basis @ torch.linalg.solve(weighted @ basis + ridge, weighted @ target)
    return left.to(motion.dtype)


def motion_contrast(
    motion: Tensor, moving: Tensor, weights: Tensor, centroids: Tensor, *, reach: float
) -> Tensor:
    """How much each region's motion differs from that of the regions around it.

    Args:
        motion: ``(F, R, 2)`` from :func:`region_motion`.
        moving: ``(F, R)`` in 0..1, which multiplies a region's contrast in each field.
        weights: ``(R,)`` above 0: how much each region counts as a neighbour, such as its area.
        centroids: ``(R, 2)``.
        reach: The σ of the Gaussian that weighs other regions, in the unit of ``centroids``.

    Returns:
        ``(R,)``, averaged over the fields and scaled to a maximum of 1, or all zeros.
    """
    rows = moving.any(0).nonzero()[:, 0]  # often few, and the cost is rows x regions
    centroids = centroids.to(motion.dtype)
    near = (_distances(centroids[rows], centroids).square() / (-2 * reach**2)).exp() * weights
    contrast = (_distances(motion[:, rows], motion) * near).sum(2) / near.sum(1)
    mean = motion.new_zeros(len(weights)).index_copy(0, rows, (contrast * moving[:, rows]).mean(0))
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
