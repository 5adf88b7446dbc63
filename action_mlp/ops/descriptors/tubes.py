"""Describing the tube of patches around a dense trajectory, from the cells of every pyramid level."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.descriptors.orientation import CHANNEL_BINS, DEPTH, SLOTS, TIME_CELLS, cell_histograms
from action_mlp.ops.image.planes import constant
from action_mlp.ops.image.pyramid import Atlas, plane_size

BIN_FLOOR = 0.05
# In the unused slots too, because a root has no gradient at zero.
_FLOORS = [BIN_FLOOR if slot < bins else 1e-12 for bins in CHANNEL_BINS.values() for slot in range(SLOTS)]


def cell_table(
    images: Sequence[Tensor], flows: Sequence[Tensor], *, cell: int, pool: int, **steps: int
) -> Tensor:
    """``(B, T, rows, 36)``: :func:`cell_histograms` of ``(B, T, H, W)`` levels, laid end to end."""
    areas = [rows * columns for rows, columns in _grids([plane_size(x) for x in images], cell, pool)]
    table, row = images[0].new_empty(*images[0].shape[:2], sum(areas), DEPTH), 0
    for image, flow, area in zip(images, flows, areas, strict=True):
        frame = 0
        for part in cell_histograms(image, flow, cell=cell, pool=pool, **steps):
            table[:, frame : frame + part.shape[1], row : row + area] = part.flatten(2, 3)
            frame += part.shape[1]
        row += area
    return table


def patch_lookup(
    sizes: Sequence[tuple[int, int]], level: Tensor, xy: Tensor, *, cell: int, pool: int
) -> tuple[Tensor, Tensor]:
    """Where to read the 2x2 cells of patches in one frame of a :func:`cell_table`.

    Args:
        sizes: Each level's ``(height, width)`` in pixels.
        level: ``(N,)``.
        xy: ``(N, S, 2)``, the centres of each track's patches. A patch is shifted to stay inside.

    Returns:
        Rows and their weights, both ``(N, S, 4, 4)``: by cell (x before y), then bilinear neighbour.
    """
    atlas = Atlas(_grids(sizes, cell, pool), xy.device)
    corners = constant([size[axis] - 2 * cell for axis in (1, 0) for size in sizes], xy).view(2, 1, -1)
    position = (xy.permute(2, 1, 0).contiguous().round() - cell).clamp(min=0).minimum(corners[..., level])
    (x, y), (right, below) = (position / pool).floor(), (position / pool).frac()
    offsets = constant([0, 1, cell // pool, cell // pool + 1], xy)  # by cell, then neighbour
    rows = atlas.index(level, x + offsets.view(2, 1, 2, 1, 1, 1), y + offsets.view(1, 2, 1, 2, 1, 1))
    weights = torch.stack([1 - right, right])[:, None] * torch.stack([1 - below, below])
    rows = rows.view(4, 4, *x.shape).permute(3, 2, 0, 1)
    return rows, weights.view(1, 4, *x.shape).permute(3, 2, 0, 1).expand_as(rows)


def track_histograms(
    tables: Sequence[Tensor], clip: Tensor, first: Tensor, rows: Tensor, weights: Tensor
) -> dict[str, Tensor]:
    """Describe tracks by the mean of their patches' histograms in each third of their length.

    Args:
        tables: Each a :func:`cell_table`, of consecutive runs of frames. They are too large to join.
        clip: ``(N,)``.
        first: ``(N,)``, the frame of the runs on which each track starts.
        rows, weights: From :func:`patch_lookup`.

    Returns:
        For each channel ``(N, 3 * 4 * bins)``, ordered by time cell, x cell, y cell and bin.
    """
    count, length = rows.shape[:2]
    frame = first[:, None] + torch.arange(length, device=first.device)
    cells = tables[0].new_empty(count, length, 4, DEPTH)
    for table in tables:
        track, step = ((frame >= 0) & (frame < table.shape[1])).nonzero().T
        start = (clip[track] * table.shape[1] + frame[track, step]) * table.shape[2]
        at, shares = (rows[track, step] + start[:, None, None]).reshape(-1, 4), weights[track, step]
        found = F.embedding_bag(
            at, table.view(-1, DEPTH), per_sample_weights=shares.reshape(-1, 4).to(table.dtype), mode="sum"
        )
        cells[track, step] = found.view(-1, 4, DEPTH)
        frame = frame - table.shape[1]
    cells = (cells + constant(_FLOORS, cells)).view(-1, 4, DEPTH)
    totals = cells.sum(1).view(-1, SLOTS).sum(1, keepdim=True).expand(-1, SLOTS).reshape(-1, 1, DEPTH)
    means = (cells / totals).sqrt().view(count, TIME_CELLS, length // TIME_CELLS, 4 * DEPTH).mean(2)
    channels = means.view(count, TIME_CELLS * 4, DEPTH).split(SLOTS, dim=2)
    return {
        name: values[..., :bins].flatten(1)
        for (name, bins), values in zip(CHANNEL_BINS.items(), channels, strict=True)
    }


def _grids(sizes: Sequence[tuple[int, int]], cell: int, pool: int) -> list[tuple[int, int]]:
    return [(-((cell - height) // pool) + 1, -((cell - width) // pool) + 1) for height, width in sizes]
