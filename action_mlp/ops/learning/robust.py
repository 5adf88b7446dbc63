"""Linear fits that a minority of wrong values cannot draw far."""

from collections.abc import Callable

import torch
from torch import Tensor

_RIDGE = 1e-4  # of the basis's mean square, for a basis that does not span


def reweighted_fit(
    basis: Tensor,
    values: Tensor,
    left: Tensor,
    trust: Callable[[Tensor], Tensor],
    *,
    rounds: int,
    ridge: Tensor | float,
) -> Tensor:
    """:func:`robust_fit` from the residuals ``left``, with ``trust`` to weigh their squared lengths."""
    ridge = ridge * torch.eye(basis.shape[-2], dtype=basis.dtype, device=basis.device)
    for _ in range(rounds):
        weighted = basis * trust(left.square().sum(-2, keepdim=True))
        fit: Tensor = torch.linalg.solve_ex(weighted @ basis.mT + ridge, weighted @ values.mT).result.mT
        left = values - fit @ basis
    return fit


def robust_fit(basis: Tensor, values: Tensor, *, noise: float, rounds: int) -> Tensor:
    """Fit by least squares, again and again, each time trusting the points with large residuals less.

    Args:
        basis: ``(..., K, N)``.
        values: ``(..., C, N)``. A point's ``C`` values share one weight.
        noise: Residuals of this length or less are always trusted.

    Returns:
        ``(..., C, K)`` coefficients.
    """

    def trust(squares: Tensor) -> Tensor:
        scale = 2 * squares[..., ::4].median(-1, keepdim=True).values + noise**2
        return (scale / (scale + squares)).square()

    left = values - values[..., ::4].median(-1, keepdim=True).values
    ridge = _RIDGE * basis.square().mean((-1, -2), keepdim=True)
    return reweighted_fit(basis, values, left, trust, rounds=rounds, ridge=ridge)


def affine_part(flow: Tensor, *, noise: float = 0.03, rounds: int = 3, stride: int = 4) -> Tensor:
    """The pan, zoom and roll that most of each ``(..., 2, H, W)`` field follows, in the same shape."""
    y, x = torch.meshgrid(
        *(torch.linspace(-1, 1, side, dtype=flow.dtype, device=flow.device) for side in flow.shape[-2:]),
        indexing="ij",
    )
    basis = torch.stack([torch.ones_like(x), x, y])
    first = min(1, min(flow.shape[-2:]) - 1)
    few = (planes[..., first::stride, first::stride].flatten(-2) for planes in (basis, flow))
    return (robust_fit(*few, noise=noise, rounds=rounds) @ basis.flatten(1)).view_as(flow)
