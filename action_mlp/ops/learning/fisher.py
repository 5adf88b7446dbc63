"""Gaussian mixtures with diagonal variances, and Fisher vectors (Perronnin, Sánchez and Mensink, 2010)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_VARIANCE_FLOOR = 0.01  # of the data's, along each axis
_SHARES_WEIGHT = 0.5
_LEAST_LOG2_SHARE = -30 / math.log(2)  # smaller shares would be denormal numbers, which are slow
_ROWS = 1024  # of each clip at a time: one clip's stay in a CPU's cache
_ROOT_FLOOR = 1e-12  # a bare root has no gradient at zero


class Mixture(NamedTuple):
    """A mixture of ``K`` Gaussians on the first ``E`` principal axes of ``D``-dimensional descriptors."""

    centre: Tensor  # (D,)
    axes: Tensor  # (D, E)
    mean: Tensor  # (K, E)
    variance: Tensor  # (K, E)
    weight: Tensor  # (K,)


def fit_mixture(
    descriptors: Tensor, components: int, dimensions: int, generator: torch.Generator, iterations: int
) -> Mixture:
    """Expectation-maximisation from random rows. Few rows or short ones give a smaller mixture."""
    centre = descriptors.float().mean(0)
    centred = descriptors - centre
    axes = torch.linalg.eigh((centred.T @ centred).cpu().double()).eigenvectors.flip(1)[:, :dimensions]
    axes = axes.float().contiguous().to(centre.device)
    points = centred @ axes
    spread = points.square().mean(0) + 1e-4
    mean = points[torch.randperm(len(points), generator=generator)[:components].to(points.device)]
    variance = (spread.mean() / 4).expand_as(mean)
    mixture = Mixture(centre, axes, mean, variance, torch.full_like(mean[:, 0], 1 / len(mean)))
    for _ in range(iterations):
        count, first, second = (sums[0] for sums in _moments(descriptors, [len(points)], mixture))
        count = count + 1e-3
        mean = first / count
        variance = (second / count - mean.square()).maximum(_VARIANCE_FLOOR * spread)
        # A component with hardly any rows would otherwise shout whenever one came near.
        mixture = Mixture(centre, axes, mean, variance, (count[:, 0] + 1) / (count + 1).sum())
    return mixture


def fisher_vectors(
    descriptors: Tensor, sizes: Sequence[int], mixture: Mixture, row_weights: Tensor | None = None
) -> Tensor:
    """``(B, K + 2 K E)``: each Gaussian's share of a clip's rows, then their mean whitened gradients.

    Args:
        descriptors: ``(N, D)``, the rows of all clips in turn.
        sizes: How many rows each clip has. None give zeros.
        row_weights: ``(N,)``, 1 by default. The result is linear in them.
    """
    count, first, second = _moments(descriptors, sizes, mixture, row_weights)
    mean, variance = mixture.mean, mixture.variance
    by_mean = (first - mean * count) / variance.sqrt()
    by_deviation = ((second - 2 * mean * first + mean.square() * count) / variance - count) / 2**0.5
    gradients = torch.cat([by_mean, by_deviation], dim=2) / mixture.weight.sqrt()[:, None]
    rows = mean.new_tensor([[max(size, 1)] for size in sizes])
    return torch.cat([count[..., 0], gradients.flatten(1)], dim=1) / rows


def normalised(vectors: Tensor, components: int) -> Tensor:
    """Bring Fisher vectors' shares and gradients to their signed roots, and each whole to length 1.

    The shares matter where a Gaussian belongs to one class, whose gradients then average zero.
    """
    shares, gradients = map(signed_root, vectors.tensor_split([components], dim=-1))
    return F.normalize(torch.cat([_SHARES_WEIGHT * shares, gradients], dim=-1), dim=-1)


def signed_root(vector: Tensor) -> Tensor:
    """Signed square roots, at length 1: what occurs often then counts less."""
    return F.normalize(vector * (vector.abs() + _ROOT_FLOOR).rsqrt(), dim=-1)


def _moments(
    descriptors: Tensor, sizes: Sequence[int], mixture: Mixture, row_weights: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each component's share of each clip's rows ``(B, K, 1)``, and sums of them and their squares."""
    centre, axes, mean, variance, weight = mixture
    offsets = weight.log() - (mean.square() / variance + variance.log()).sum(1) / 2
    # Of the points, their squares and 1. Powers of 2 take a CPU half the time of those of e.
    slopes = torch.cat([mean / variance, -0.5 / variance, offsets[:, None]], dim=1).T / math.log(2)
    shift = -centre @ axes
    sums = mean.new_zeros(len(sizes), *slopes.shape)
    owners, rows, used = (torch.as_tensor(part, device=mean.device) for part in _pages(sizes))
    used = (used if row_weights is None else used * row_weights[rows]).to(mean.dtype)[..., None]
    for at in range(0, len(owners), len(sizes)):
        owner, row, share = (part[at : at + len(sizes)] for part in (owners, rows, used))
        points = torch.addmm(shift, descriptors.index_select(0, row.flatten()).to(mean.dtype), axes)
        points = points.unflatten(0, row.shape)
        powers = torch.cat([points, points.square(), torch.ones_like(share)], dim=2)
        logs = powers @ slopes
        odds = logs.sub_(logs.detach().amax(2, keepdim=True)).clamp_(min=_LEAST_LOG2_SHARE).exp2_()
        sums.index_add_(0, owner, (powers * (share / odds.sum(2, keepdim=True))).mT @ odds)
    first, second, counts = sums.mT.contiguous().split([mean.shape[1], mean.shape[1], 1], dim=2)
    return counts, first, second


def _pages(sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Deal each clip's rows onto pages of one length: each page's clip, its rows, and which are real."""
    counts, total = np.array(sizes), sum(sizes)
    length = max(1, -(-total // max(len(sizes), -(-total // _ROWS))))
    pages = -(-counts // length)
    owner = np.repeat(np.arange(len(sizes)), pages)
    place = (np.arange(len(owner)) - (pages.cumsum() - pages)[owner])[:, None] * length + np.arange(length)
    size = counts[owner, None]
    return owner, (counts.cumsum() - counts)[owner, None] + np.minimum(place, size - 1), place < size
