"""How two patches of a key frame move together (method B, Eq. 5 to 8).

A patch is a row of ``inside`` ``(P, A)``: 1.0 for each of the A tracks, all alive at the key frame,
that lies in it. Time is counted in the 2L steps from L frames before the key frame to L after it.
"""

import torch
from torch import Tensor

_FAINT = 30.0  # exponents are cut here: subnormal results are very slow


def align_steps(path: Tensor, remaining: Tensor) -> tuple[Tensor, Tensor]:
    """Lay tracks out on the key frame's time axis.

    Args:
        path: ``(A, L + 1, 2)`` positions.
        remaining: ``(A,)`` frames from the key frame to each track's last, 0 to L.

    Returns:
        Displacements ``(A, 2L, 2)``, zero outside a track's life, and that life as 1.0 in ``(A, 2L)``.
    """
    count, length = len(path), path.shape[1] - 1
    when = remaining.long()[:, None] + torch.arange(length, device=path.device)
    steps = path.new_zeros(count, 2 * length, 2).scatter_(
        1, when[..., None].expand(-1, -1, 2), path.diff(dim=1)
    )
    return steps, path.new_zeros(count, 2 * length).scatter_(1, when, 1.0)


def patch_paths(inside: Tensor, xy: Tensor, steps: Tensor, alive: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 6: start at the tracks' mean position, and follow the live ones' mean displacement both ways.

    Returns:
        Positions ``(P, 2L + 1, 2)``, and the steps that each patch lives through, ``(P, 2L)`` bool.
    """
    live = inside @ alive
    mean_steps = (inside @ steps.flatten(1)).unflatten(1, (-1, 2)) / live.clamp(min=1)[..., None]
    travelled = torch.nn.functional.pad(mean_steps.cumsum(1), (0, 0, 1, 0))
    centre = inside @ xy / inside.sum(1, keepdim=True).clamp(min=1)
    return travelled + (centre - travelled[:, steps.shape[1] // 2])[:, None], live > 0


def linked(shared_steps: Tensor, overlap: int) -> Tensor:
    """Eq. 5: whether patches that both live through ``(E, 2L)`` steps share more than ``overlap`` frames."""
    count = shared_steps.sum(1)
    return (count > 0) & (count + 1 > overlap)


def separation_speeds(first: Tensor, second: Tensor) -> Tensor:
    """How fast ``(E, T + 1, 2)`` paths draw apart along each axis, ``(E, T, 2)`` in pixels a frame."""
    return (first - second).abs().diff(dim=1)


def speed_bins(speed: Tensor, top: Tensor | float, eta: int = 3) -> Tensor:
    """Eq. 7: ``(...)`` to ``(..., 2 eta + 3)``. Gaussians tile -top..top, with a sigmoid beyond each end."""
    scaled = (speed * (eta / top))[..., None]
    centres = torch.arange(-eta, eta + 1, device=speed.device)
    bumps = (scaled - centres).square().clamp(max=_FAINT).neg().exp()
    below, above = ((4 * (side - eta - 0.5)).clamp(-_FAINT, _FAINT).sigmoid() for side in (-scaled, scaled))
    return torch.cat([below, bumps, above], dim=-1)


def histogram_distances(inside: Tensor, words: Tensor) -> Tensor:
    """``(P, P)`` Euclidean distances between the patches' L1-normalised histograms of ``(A,)`` words."""
    present, bins = words.unique(return_inverse=True)
    counts = inside.new_zeros(len(present), len(inside)).index_add_(0, bins, inside.T.contiguous())
    totals = inside.sum(1).double().clamp(min=1)
    # Products of whole counts are exact, so equal histograms are at distance 0, not at √rounding.
    products = (counts.T @ counts) / torch.outer(totals, totals)
    squares = products.diagonal()
    return (squares[:, None] + squares - 2 * products).clamp(min=0).sqrt().float()


def motion_consistency(distance: Tensor, mean_distance: Tensor | float) -> Tensor:
    """Eq. 8's exponentials, one a channel; the classifier learns their weights."""
    return (distance / mean_distance).clamp(max=_FAINT).neg().exp()
