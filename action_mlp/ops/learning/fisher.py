"""Gaussian mixtures with diagonal variances, and Fisher vectors (Perronnin, Sánchez and Mensink, 2010)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_VARIANCE_FLOOR = 0.01  # of the data's, along each axis
_SHARES_WEIGHT = 0.5
_LEAST_LOG_SHARE = -30.0  # smaller shares would be denormal numbers, which are slow
_ROWS = 2048  # at a time on a CPU: they stay in its cache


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
    axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors.flip(1)[:, :dimensions]
    axes = axes.float().contiguous()
    points = centred @ axes
    spread = points.square().mean(0) + 1e-4
    mean = points[torch.randperm(len(points), generator=generator)[:components].to(points.device)]
    variance = (spread.mean() / 4).expand_as(mean)
    mixture = Mixture(centre, axes, mean, variance, torch.full_like(mean[:, 0], 1 / len(mean)))
    for _ in range(iterations):
        count, first, second = _moments(descriptors, mixture)
        count = count + 1e-3
        mean = first / count
        variance = (second / count - mean.square()).maximum(_VARIANCE_FLOOR * spread)
        # A component with hardly any rows would otherwise shout whenever one came near.
        mixture = Mixture(centre, axes, mean, variance, (count[:, 0] + 1) / (count + 1).sum())
    return mixture


def fisher_vector(descriptors: Tensor, mixture: Mixture, row_weights: Tensor | None = None) -> Tensor:
    """``(K + 2 K E,)``: each Gaussian's share of ``(N, D)`` rows, then the rows' mean whitened gradients.

    It is linear in ``row_weights``, ``(N,)``, which are 1 by default. No rows give zeros.
    """
    count, first, second = _moments(descriptors, mixture, row_weights)
    mean, variance = mixture.mean, mixture.variance
    by_mean = (first - mean * count) / variance.sqrt()
    by_deviation = ((second - 2 * mean * first + mean.square() * count) / variance - count) / 2**0.5
    gradients = torch.cat([by_mean, by_deviation], dim=1) / mixture.weight.sqrt()[:, None]
    return torch.cat([count[:, 0], gradients.flatten()]) / max(len(descriptors), 1)


def normalised(vector: Tensor, components: int) -> Tensor:
    """Bring a Fisher vector's shares and gradients to their signed roots, and the whole to length 1.

    The shares matter where a Gaussian belongs to one class, whose gradients then average zero.
    """
    shares, gradients = map(signed_root, vector.tensor_split([components]))
    return F.normalize(torch.cat([_SHARES_WEIGHT * shares, gradients]), dim=0)


def signed_root(vector: Tensor) -> Tensor:
    """Signed square roots, at length 1: what occurs often then counts less."""
    return F.normalize(vector.sign() * vector.abs().sqrt(), dim=-1)


def _moments(
    descriptors: Tensor, mixture: Mixture, row_weights: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each component's share of the rows ``(K, 1)``, and its sums of them and of their squares ``(K, E)``."""
    centre, axes, mean, variance, weight = mixture
    slopes = torch.cat([mean / variance, -0.5 / variance], dim=1).T
    offsets = weight.log() - (mean.square() / variance + variance.log()).sum(1) / 2
    count, sums, shift = torch.zeros_like(weight), slopes.new_zeros(slopes.shape[::-1]), -centre @ axes
    size = _ROWS if descriptors.is_cpu else _ROWS << 7
    for at in range(0, len(descriptors), size):
        points = torch.addmm(shift, descriptors[at : at + size].float(), axes)
        powers = torch.cat([points, points.square()], dim=1)
        logs = torch.addmm(offsets, powers, slopes)
        shares = logs.sub_(logs.amax(1, keepdim=True)).clamp_(min=_LEAST_LOG_SHARE).softmax(1)
        if row_weights is not None:
            shares = shares * row_weights[at : at + size, None]
        count, sums = count + shares.sum(0), torch.addmm(sums, shares.T, powers)
    first, second = sums.chunk(2, dim=1)
    return count[:, None], first, second
