"""The Gaussian kernel by matrix products."""

import torch
from torch import Tensor

_TILE_ROWS = 1024  # bounds the float32 copy of half-precision rows


def rbf_kernel(a: Tensor, b: Tensor, gamma: Tensor | float) -> Tensor:
    """exp(−γ‖a − b‖²) between the rows of ``(N, D)`` and ``(M, D)``, as ``(N, M)`` float32."""
    a = a.float()
    a_squared = a.norm(dim=1, keepdim=True).square()
    tiles = []
    for tile in b.split(_TILE_ROWS):
        tile = tile.float()
        distance = torch.addmm(a_squared + tile.norm(dim=1).square(), a, tile.T, alpha=-2)
        tiles.append(distance.clamp_(min=0).mul_(-gamma).exp_())
    return torch.cat(tiles, dim=1)


def mean_squared_distance(rows: Tensor) -> float:
    """The mean of ‖a − b‖² over all pairs of the rows of ``(N, D)``."""
    tiles = rows.split(_TILE_ROWS)
    mean = torch.stack([tile.float().sum(0) for tile in tiles]).sum(0) / len(rows)
    return 2 * float(sum((tile - mean).square().sum() for tile in tiles)) / len(rows)
