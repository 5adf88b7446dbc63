"""SLIC superpixels, and statistics of the regions of a label map."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


@torch.no_grad()
def slic(lab: Tensor, regions: int, compactness: float, iterations: int) -> Tensor:
    """Cluster pixels by colour and position (Achanta et al. 2012).

    Centres start on a grid, and a pixel chooses among those of the 3x3 cells around its own.

    Args:
        lab: ``(3, H, W)`` CIELAB, with L in 0..100.
        regions: About how many to make.
        compactness: The colour distance that weighs as much as one grid step.

    Returns:
        ``(H, W)`` int64 labels from 0, none unused. Each region is 4-connected.
    """
    if lab.ndim != 3 or len(lab) != 3:
        raise ValueError(f"lab must be (3, H, W), got {tuple(lab.shape)}")
    height, width = lab.shape[1:]
    step = max(1.0, math.sqrt(height * width / regions))
    (ys, own_y), (xs, own_x) = (_cells_along(side, step, lab.device) for side in (height, width))
    pixel = (ys[:, None, :, None] * width + xs[None, :, None, :]).flatten(2).flatten(0, 1)
    own = (own_y[:, None, :, None] & own_x[None, :, None, :]).view_as(pixel)
    candidates, off_grid = _cells_around(len(ys), len(xs), lab.device)

    position = pixel_positions(height, width, lab.device) * (compactness / step)
    planes = torch.cat([lab.float(), position]).flatten(1)
    planes = planes - planes.mean(1, keepdim=True)  # keeps the products below within float32's precision
    points = planes.index_select(1, pixel.flatten()).view(5, *pixel.shape).transpose(0, 1).contiguous()
    counted = (F.pad(points, (0, 0, 0, 1), value=1.0) * own[:, None]).mT.contiguous()  # (cells, pixels, 6)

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

    nearest = candidates.gather(1, closeness(centres).max(1).indices)
    labels = pixel.new_empty(height * width + 1).scatter_(
        0, pixel.masked_fill(~own, height * width).flatten(), nearest.flatten()
    )[:-1]
    renumbered = (labels.bincount() > 0).cumsum(0) - 1
    return absorb_strays(renumbered.index_select(0, labels).view(height, width))


def absorb_strays(labels: Tensor) -> Tensor:
    """Keep the largest 4-connected piece of each region, and let those pieces grow over the others."""
    height, width = labels.shape
    # Flat, with a border of zeros, so that a step to any neighbour is one contiguous slice.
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
    largest = ranks.new_zeros(int(flat.max()) + 1).scatter_reduce_(0, flat[roots].long(), ranks, "amax")
    kept = largest % len(flat)
    flat = torch.zeros_like(flat).index_put_((kept,), flat[kept]).index_select(0, piece)

    while (vacant := (inside - flat.sign())[inner]).sum():
        left, right, above, below = (flat[side] for side in sides)
        flat[inner] += vacant * left.maximum(right).maximum(above).maximum(below)
    return flat.view(height + 2, stride)[1:-1, 1:-1].long() - 1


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


def region_means(values: Tensor, labels: Tensor) -> Tensor:
    """``(C, H, W)`` values and ``(H, W)`` labels, none unused, to ``(C, R)`` means."""
    flat = labels.flatten()
    areas = flat.bincount()
    sums = values.new_zeros(len(values), len(areas))
    return sums.scatter_add(1, flat.expand(len(values), -1), values.flatten(1)) / areas


def region_medians(values: Tensor, labels: Tensor) -> Tensor:
    """``(C, H, W)`` values and ``(H, W)`` labels, none unused, to ``(C, R)`` medians.

    Of two middle values it takes the lower. The gradient goes to the pixel that was taken.
    """
    flat = labels.flatten()
    areas = flat.bincount()
    by_region = flat.int().argsort(stable=True)
    rank = torch.arange(int(areas.max()), device=labels.device)
    # One row of pixels a region, padded with the index of an infinity: short rows sort fast.
    slots = ((areas.cumsum(0) - areas)[:, None] + rank).masked_fill_(rank >= areas[:, None], len(flat))
    pixels = F.pad(by_region, (0, 1), value=len(flat)).index_select(0, slots.flatten())
    padded = F.pad(values.flatten(1), (0, 1), value=torch.inf)
    table = sort_rows(padded.gather(1, pixels.expand(len(values), -1)).view(-1, *slots.shape))
    return table[:, torch.arange(len(areas), device=labels.device), (areas - 1) // 2]


def sort_rows(values: Tensor) -> Tensor:
    """Sort along the last axis. On a CPU, NumPy sorts faster than torch finds a median."""
    if values.device.type == "cpu" and not values.requires_grad:
        return torch.from_numpy(np.sort(values.numpy()))
    return values.sort().values


def adjacent_pairs(labels: Tensor) -> Tensor:
    """The ``(E, 2)`` pairs ``i < j`` of regions that share a pixel edge, in ascending order."""
    count = int(labels.max()) + 1
    touching = torch.zeros(count * count, dtype=torch.bool, device=labels.device)
    for first, second in ((labels[:, :-1], labels[:, 1:]), (labels[:-1], labels[1:])):
        touching.index_fill_(0, (first * count + second).flatten(), True)
    touching = touching.view(count, count)
    return (touching | touching.T).triu(1).nonzero()
