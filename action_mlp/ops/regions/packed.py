"""Regions of a frame in a few hundred bytes each, and the points that lie inside them."""

import torch
from torch import Tensor

REGION_GRID = 64  # cells along each side of the frame: 5x4 px at 320x240, the spacing of tracks


def cell_centres(image: Tensor) -> Tensor:
    """``(..., H, W)`` to ``(..., REGION_GRID ** 2)``: the pixel in the middle of each cell, row by row."""
    middles = 2 * torch.arange(REGION_GRID, device=image.device) + 1
    rows, columns = (middles * side // (2 * REGION_GRID) for side in image.shape[-2:])
    return image.index_select(-2, rows).index_select(-1, columns).flatten(-2)


def pack_cells(cells: Tensor) -> Tensor:
    """``(N, REGION_GRID ** 2)`` bool to ``(N, REGION_GRID ** 2 / 8)`` uint8, lowest bit first."""
    shifts = torch.arange(8, dtype=torch.uint8, device=cells.device)
    return (cells.unflatten(1, (-1, 8)).to(torch.uint8) << shifts).sum(2, dtype=torch.uint8)


def inside_regions(region: Tensor, xy: Tensor, size: tuple[int, int] | Tensor) -> Tensor:
    """Test points against packed regions. A point outside the frame counts as on its border.

    Args:
        region: ``(..., N, 512)`` from :func:`pack_cells`. The grid stretches over a frame of any size.
        xy: ``(..., M, 2)`` pixels, y down, whole numbers at pixel centres.
        size: ``(height, width)`` of the frame that ``xy`` refers to, or ``(..., 1, 2)`` for several.

    Returns:
        ``(..., N, M)`` bool.
    """
    sides = torch.as_tensor(size, device=xy.device).flip(-1)
    column, row = ((xy.float() + 0.5) * (REGION_GRID / sides)).long().clamp(0, REGION_GRID - 1).unbind(-1)
    cell = (row * REGION_GRID + column)[..., None, :]
    byte = region.gather(-1, (cell >> 3).expand(*region.shape[:-1], -1))
    return (byte >> (cell & 7).to(torch.uint8) & 1).bool()


def tracks_at(last_frame: Tensor, path: Tensor, frame: int) -> tuple[Tensor, Tensor]:
    """Find the tracks that are alive at a frame.

    Args:
        last_frame: ``(N,)``, where each track ends.
        path: ``(N, L + 1, 2)`` positions at frames ``last_frame - L`` to ``last_frame``.

    Returns:
        Their ``(M,)`` ascending indices, and their ``(M, 2)`` positions at that frame.
    """
    steps = path.shape[1] - 1
    alive = ((last_frame >= frame) & (last_frame <= frame + steps)).nonzero()[:, 0]
    return alive, path[alive, frame + steps - last_frame[alive].long()]
