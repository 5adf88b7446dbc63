"""SLIC superpixels."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


@torch.no_grad()
def slic(lab: Tensor, regions: int, compactness: float, iterations: int) -> tuple[Tensor, int]:
    """Cluster pixels by colour and position (Achanta et al. 2012).

    Centres start on a grid, and a pixel chooses among those of the 3x3 cells around its own.

    Args:
        lab: ``(N, 3, H, W)`` CIELAB, with L in 0..100.
        regions: About how many to make.
        compactness: The colour distance that weighs as much as one grid step.

    Returns:
        ``(N, H, W)`` int64 labels from 0, and the most regions that a frame can have. Each is 4-connected.
    """
    if lab.ndim != 4 or lab.shape[1] != 3:
        raise ValueError(f"lab must be (N, 3, H, W), got {tuple(lab.shape)}")
    frames, _, height, width = lab.shape
    step = max(1.0, math.sqrt(height * width / regions))
    (ys, own_y), (xs, own_x) = (_cells_along(side, step, lab.device) for side in (height, width))
    pixel = (ys[:, None, :, None] * width + xs[None, :, None, :]).flatten(2).flatten(0, 1)
    own = (own_y[:, None, :, None] & own_x[None, :, None, :]).view_as(pixel)
    candidates, off_grid = _cells_around(len(ys), len(xs), lab.device)
    cells = len(pixel)
    first = torch.arange(frames, device=lab.device)[:, None, None] * cells  # each frame has its own centres
    candidates, off_grid = (candidates + first).flatten(0, 1), off_grid.repeat(frames, 1)

    position = pixel_positions(height, width, lab.device) * (compactness / step)
    planes = torch.cat([lab.float(), position.expand(frames, -1, -1, -1)], dim=1).flatten(2)
    planes = planes - planes.mean(2, keepdim=True)  # keeps the products below within float32's precision
    points = (
        planes.flatten(0, 1).index_select(1, pixel.flatten()).view(frames, 5, *pixel.shape).transpose(1, 2)
    )
    counted = (F.pad(points, (0, 0, 0, 1), value=1.0) * own[:, None]).mT.flatten(0, 1).contiguous()
    points = points.flatten(0, 1).contiguous()  # (cells, 5, pixels), and `counted` (cells, pixels, 6)

    def closeness(centres: Tensor) -> Tensor:
        # The nearest centre has the largest c.x - |c|^2 / 2: one small matrix product a cell.
        offset = (centres.square().sum(1) / -2)[candidates].masked_fill_(off_grid, -torch.inf)
        return torch.bmm(centres[candidates], points).add_(offset[..., None])

    sums = counted.sum(1)
    centres = sums[:, :5] / sums[:, 5:]
    for _ in range(iterations - 1):
        scores = closeness(centres)
        chosen = scores.eq_(scores.amax(1, keepdim=True))  # far faster than argmax
        sums = torch.zeros_like(sums).index_add_(0, candidates.flatten(), (chosen @ counted).flatten(0, 1))
        centres = torch.where(sums[:, 5:] > 0, sums[:, :5] / sums[:, 5:], centres)

    nearest = candidates.gather(1, closeness(centres).max(1).indices).view(frames, -1)
    places = pixel.masked_fill(~own, height * width).view(1, -1).expand_as(nearest)
    labels = pixel.new_empty(frames, height * width + 1).scatter_(1, places, nearest)[:, :-1]
    labels = absorb_strays(labels.unflatten(1, (height, width)), frames * cells)
    used = labels.new_zeros(frames * cells).index_fill_(0, labels.flatten(), 1)
    return (used.view(frames, cells).cumsum(1) - 1).take(labels), cells


def absorb_strays(labels: Tensor, count: int) -> Tensor:
    """Keep the largest 4-connected piece of each region, and let those pieces grow over the others.

    The ``(N, H, W)`` labels are below ``count``, and no two frames share one.
    """
    _, height, width = labels.shape
    # Flat, with borders of zeros, so that a step to any neighbour is one contiguous slice.
    flat = F.pad(labels.int() + 1, (1, 1, 1, 1)).flatten()
    stride = width + 2
    inner = slice(stride, len(flat) - stride)
    sides = [slice(inner.start + step, inner.stop + step) for step in (-1, 1, -stride, stride)]
    inside = flat.sign()
    joined = [(flat[side] == flat[inner]) * inside[inner] for side in sides]

    # Every pixel learns the highest index in its piece; following the pointers halves the way each turn.
    piece = torch.arange(len(flat), dtype=torch.int32, device=labels.device)
    while True:
        before = piece.clone()
        for side, same in zip(sides, joined, strict=True):
            piece[inner].clamp_(min=piece[side] * same)
        piece = piece.index_select(0, piece)
        if torch.equal(piece, before):
            break

    sizes = piece.bincount()
    roots = sizes.nonzero()[:, 0]
    ranks = sizes[roots] * len(flat) + roots
    largest = ranks.new_zeros(count + 1).scatter_reduce_(0, flat[roots].long(), ranks, "amax")
    kept = largest % len(flat)
    flat = torch.zeros_like(flat).index_put_((kept,), flat[kept]).index_select(0, piece)

    while (vacant := (inside - flat.sign())[inner]).sum():
        left, right, above, below = (flat[side] for side in sides)
        flat[inner] += vacant * left.maximum(right).maximum(above).maximum(below)
    return flat.view(-1, height + 2, stride)[:, 1:-1, 1:-1].long() - 1


def _cells_along(side: int, step: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each cell's coordinates, padded to one length, and which of them are not padding."""
    cells = max(1, round(side / step))
    edges = torch.arange(cells + 1, device=device) * side // cells
    coordinates = edges[:-1, None] + torch.arange(math.ceil(side / cells), device=device)
    return coordinates.clamp(max=side - 1), coordinates < edges[1:, None]


def _cells_around(rows: int, columns: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """``(cells, 9)`` neighbours, and which of them lie off the grid."""
    grid = F.pad(torch.arange(rows * columns, device=device).view(rows, columns), (1, 1, 1, 1), value=-1)
    around = grid.unfold(0, 3, 1).unfold(1, 3, 1).reshape(-1, 9)
    return around.clamp(min=0), around < 0


def pixel_positions(height: int, width: int, device: torch.device) -> Tensor:
    """``(2, H, W)`` float32 ``(x, y)``."""
    x, y = (torch.arange(side, dtype=torch.float32, device=device) for side in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))
