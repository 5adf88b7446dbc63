"""Motion saliency of regions, and the threshold that picks the foreground."""

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.descriptors.orientation import central_differences
from action_mlp.ops.image.soft import above
from action_mlp.ops.learning.robust import reweighted_fit
from action_mlp.ops.regions.statistics import Regions, sort_rows

SMALLEST_PEAK = 1e-6  # dividing by less would blow up the gradient on still frames
AFFINE_ROUNDS = 8
AFFINE_NOISE_PX = 0.1  # residuals below this count as equally good


def region_motion(flow: Tensor, regions: Regions) -> Tensor:
    """Each region's median flow less the frame's: ``(N, F, 2, H, W)`` fields to ``(N, F, R, 2)``."""
    planes = flow.flatten(1, 2)
    camera = sort_rows(planes.flatten(2))[..., (regions.labels[0].numel() - 1) // 2, None]
    return (regions.medians(planes) - camera).unflatten(1, (-1, 2)).mT


def region_texture(grey: Tensor, regions: Regions) -> Tensor:
    """``(N, R)`` median ``|dx| + |dy|`` of ``(N, H, W)`` images, in levels a pixel."""
    dx, dy = central_differences(grey[:, None], border="replicate")
    return regions.medians(dx.abs() + dy.abs())[:, 0] / 2


def without_affine(motion: Tensor, weights: Tensor, centroids: Tensor) -> Tensor:
    """Subtract from each ``(N, F, R, 2)`` field the zoom, roll and pan that most regions follow.

    The fit minimises the sum of the lengths that are left, by the regions' ``(N, R)`` weights.
    Like a median, it is not drawn far by a minority that moves on its own.
    """
    basis = F.pad(centroids - centroids.mean(1, keepdim=True), (0, 1), value=1.0).double().mT[:, None]
    shares, values = (weights / weights.sum(1, keepdim=True))[:, None, None], motion.double().mT

    def trust(squares: Tensor) -> Tensor:
        return shares * (squares + AFFINE_NOISE_PX**2).rsqrt()

    fit = reweighted_fit(basis, values, values, trust, rounds=AFFINE_ROUNDS, ridge=1e-9)
    return (values - fit @ basis).mT.to(motion.dtype)


def motion_contrast(
    motion: Tensor, moving: Tensor, weights: Tensor, centroids: Tensor, *, reach: float
) -> Tensor:
    """How much each region's motion differs from that of the regions around it.

    Args:
        motion: ``(N, F, R, 2)`` from :func:`region_motion`.
        moving: ``(N, F, R)`` in 0..1, which multiplies a region's contrast in each field.
        weights: ``(N, R)``: how much each region counts as a neighbour, such as its area.
        centroids: ``(N, R, 2)``.
        reach: The σ of the Gaussian that weighs other regions, in the unit of ``centroids``.

    Returns:
        ``(N, R)``, averaged over the fields and scaled to a maximum of 1, or all zeros.
    """
    moves = moving.any(1)  # often few do, and the cost is those times all
    rows = moves.argsort(descending=True, stable=True)[:, : int(moves.sum(1).max())]
    centroids = centroids.to(motion.dtype)
    apart = _distances(centroids.take_along_dim(rows[..., None], 1), centroids)
    near = ((apart.square() / (-2 * reach**2)).exp() * weights[:, None])[:, None]
    unlike = _distances(motion.take_along_dim(rows[:, None, :, None], 2), motion)
    contrast = (unlike * near).sum(3) / near.sum(3).clamp(min=1e-30) * moving.take_along_dim(rows[:, None], 2)
    mean = motion.new_zeros(weights.shape).scatter(1, rows, contrast.mean(1))
    return mean / mean.amax(1, keepdim=True).clamp(min=SMALLEST_PEAK)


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
