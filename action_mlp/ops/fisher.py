"""Gaussian mixtures with diagonal variances, and Fisher vectors (Perronnin, Sánchez and Mensink, 2010)."""

from typing import NamedTuple

import torch
from torch import Tensor

_VARIANCE_FLOOR = 0.01  # of the data's, along each axis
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
    """``(2 K E,)``: the mean over ``(N, D)`` rows of the whitened gradients by means and deviations.

    It is linear in ``row_weights``, ``(N,)``, which are 1 by default. No rows give zeros.
    """
    count, first, second = _moments(descriptors, mixture, row_weights)
    mean, variance = mixture.mean, mixture.variance
    by_mean = (first - mean * count) / variance.sqrt()
    by_deviation = ((second - 2 * mean * first + mean.square() * count) / variance - count) / 2**0.5
    scale = mixture.weight.sqrt()[:, None] * max(len(descriptors), 1)
    return (torch.cat([by_mean, by_deviation], dim=1) / scale).flatten()


def signed_root(vector: Tensor) -> Tensor:
    """Signed square roots, at length 1: what occurs often then counts less."""
    return torch.nn.functional.normalize(vector.sign() * vector.abs().sqrt(), dim=-1)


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
