"""How two patches of a key frame move together (method B, Eq. 5 to 8).

A patch is a row of ``inside`` ``(..., P, A)``: 1.0 for each of the A tracks, all alive at the key frame,
that lies in it. Time is counted in the 2L steps from L frames before the key frame to L after it.
"""

import torch
from torch import Tensor

_FAINT = 30.0  # exponents are cut here: subnormal results are very slow


def align_steps(path: Tensor, remaining: Tensor) -> tuple[Tensor, Tensor]:
    """Lay tracks out on the key frame's time axis.

    Args:
        path: ``(..., A, L + 1, 2)`` positions.
        remaining: ``(..., A)`` frames from the key frame to each track's last, 0 to L.

    Returns:
        Displacements ``(..., A, 2L, 2)``, zero outside a track's life, which is 1.0 in ``(..., A, 2L)``.
    """
    length = path.shape[-2] - 1
    when = remaining.long()[..., None] + torch.arange(length, device=path.device)
    moves, life = path.diff(dim=-2), path.new_zeros(*remaining.shape, 2 * length)
    steps = path.new_zeros(*life.shape, 2).scatter_(-2, when[..., None].expand_as(moves), moves)
    return steps, life.scatter_(-1, when, 1.0)


def patch_paths(inside: Tensor, xy: Tensor, steps: Tensor, alive: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 6: start at the tracks' mean position, and follow the live ones' mean displacement both ways.

    Returns:
        Positions ``(..., P, 2L + 1, 2)``, and the steps that each patch lives through, ``(..., P, 2L)`` bool.
    """
    live = inside @ alive
    mean_steps = (inside @ steps.flatten(-2)).unflatten(-1, (-1, 2)) / live.clamp(min=1)[..., None]
    travelled = torch.nn.functional.pad(mean_steps.cumsum(-2), (0, 0, 1, 0))
    centre = inside @ xy / inside.sum(-1, keepdim=True).clamp(min=1)
    return travelled + (centre - travelled[..., steps.shape[-2] // 2, :])[..., None, :], live > 0


def linked(shared_steps: Tensor, overlap: int) -> Tensor:
    """Eq. 5: whether patches that both live through so many steps share more than ``overlap`` frames."""
    return (shared_steps > 0) & (shared_steps + 1 > overlap)


def separation_speeds(first: Tensor, second: Tensor) -> Tensor:
    """How fast ``(E, T + 1, 2)`` paths draw apart along each axis, ``(E, T, 2)`` in pixels a frame."""
    return (first - second).abs().diff(dim=1)


def speed_bins(speed: Tensor, top: Tensor | float, eta: int = 3, power: float = 1.0) -> Tensor:
    """Eq. 7: ``(...)`` to ``(..., 2 eta + 3)``. Gaussians tile -top..top, with a sigmoid beyond each end.

    The d-th lies at ``top * (d / eta) ** power``, and is as wide as the gaps to its neighbours.
    """
    ranks = torch.arange(-eta - 1, eta + 2, device=speed.device) / eta
    centres = ranks.abs().pow(power).copysign(ranks) * top
    widths, speed = (centres[2:] - centres[:-2]) / 2, speed[..., None]
    bumps = (speed - centres[1:-1]).div_(widths).square_().clamp_(max=_FAINT).neg_().exp_()
    below, above = (
        (4 * (side - top) / widths[0] - 2).clamp(-_FAINT, _FAINT).sigmoid() for side in (-speed, speed)
    )
    return torch.cat([below, bumps, above], dim=-1)


def histogram_distances(inside: Tensor, words: Tensor, count: int) -> Tensor:
    """``(..., P, P)`` Euclidean distances of the patches' L1-normalised histograms of ``(..., A)`` words."""
    counts = inside.new_zeros(*inside.shape[:-1], count).scatter_add_(
        -1, words[..., None, :].expand_as(inside), inside
    )
    totals = inside.sum(-1, keepdim=True).double().clamp(min=1)
    # Products of whole counts are exact, so equal histograms are at distance 0, not at √rounding.
    products = (counts @ counts.mT) / (totals * totals.mT)
    squares = products.diagonal(dim1=-2, dim2=-1)
    return (squares[..., None] + squares[..., None, :] - 2 * products).clamp(min=0).sqrt().float()


def motion_consistency(distance: Tensor, mean_distance: Tensor | float) -> Tensor:
    """Eq. 8's exponentials, one a channel; the classifier learns their weights."""
    return (distance / mean_distance).clamp(max=_FAINT).neg().exp()
