"""HOG, HOF and MBH: orientation histograms of image gradients, flow and flow gradients.

Pixels vote into small square pools. A descriptor's cell is a sum of pools, read bilinearly where it does
not line up with them. With pools of one pixel this is the exact histogram.
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.planes import polar
from action_mlp.ops.pyramid import Atlas, plane_size

BINS = 8
CHANNEL_BINS = {"hog": BINS, "hof": BINS + 1, "mbhx": BINS, "mbhy": BINS}
DEPTH = sum(CHANNEL_BINS.values())
STILL_PX = 0.4  # flow up to this goes to HOF's ninth bin
BIN_FLOOR = 0.05
TIME_CELLS = 3
CPU_BATCH_PIXELS = 80_000  # larger batches fall out of the processor's cache


def central_differences(planes: Tensor, step: int = 1) -> tuple[Tensor, Tensor]:
    """``[-1, 0, 1]`` along x and along y, zero at the borders, at every ``step``-th pixel of each axis."""
    dx, dy = (torch.zeros_like(planes[..., ::step, ::step]) for _ in range(2))
    across = planes[..., ::step, step + 1 :: step] - planes[..., ::step, step - 1 : -2 : step]
    down = planes[..., step + 1 :: step, ::step] - planes[..., step - 1 : -2 : step, ::step]
    dx[..., 1 : 1 + across.shape[-1]] = across
    dy[..., 1 : 1 + down.shape[-2], :] = down
    return dx, dy


def cell_histograms(grey: Tensor, flow: Tensor, *, cell: int, pool: int, flow_step: int = 1) -> list[Tensor]:
    """The four histograms of every ``cell`` x ``cell`` square whose corner is a multiple of ``pool``.

    Args:
        grey: ``(T, H, W)``.
        flow: ``(T, 2, H, W)``, leaving those frames.
        cell: A multiple of ``pool``.
        pool: A multiple of ``flow_step``.
        flow_step: Only every so-manieth pixel of each axis votes in HOF and MBH, for its whole square.

    Returns:
        For each frame ``(h, w, 33)``: the bins of :data:`CHANNEL_BINS`, in that order.
    """
    height, width = plane_size(grey)
    batch = min(len(grey), max(1, CPU_BATCH_PIXELS // (height * width))) if grey.is_cpu else len(grey)
    rows, columns = -(-height // pool), -(-width // pool)
    t, y, x = (torch.arange(n, dtype=torch.int32, device=grey.device) for n in (batch, height, width))
    slots = (t[:, None, None] * rows + y[:, None] // pool) * (columns * DEPTH) + x // pool * DEPTH
    flow_slots = slots[:, ::flow_step, ::flow_step].contiguous()
    hof_slots, mbh_slots = flow_slots + BINS, torch.stack([flow_slots + DEPTH - n * BINS for n in (2, 1)], 1)

    histograms: list[Tensor] = []
    for images, fields in zip(grey.split(batch), flow.split(batch), strict=True):
        count, area = len(images), flow_step**2
        pools = images.new_zeros(count * rows * columns * DEPTH)
        _vote(pools, slots[:count], *polar(*central_differences(images)))
        slope, angle = polar(*central_differences(fields, flow_step))
        _vote(pools, mbh_slots[:count], slope * area, angle)
        speed, angle = polar(*fields[..., ::flow_step, ::flow_step].unbind(1))
        still = (speed <= STILL_PX).to(speed.dtype) * area
        _vote(pools, hof_slots[:count], speed * (area - still), angle)
        pools.scatter_add_(0, (hof_slots[:count] + BINS).long().flatten(), still.flatten())
        pools = pools.view(count, rows, columns, DEPTH)
        histograms.extend(_window_sums(_window_sums(pools, 1, cell // pool), 2, cell // pool))
    return histograms


def patch_lookup(
    atlas: Atlas, level: Tensor, corner: Tensor, *, cell: int, pool: int
) -> tuple[Tensor, Tensor]:
    """Where to read the 2x2 cells of patches in the joined levels of :func:`cell_histograms`.

    Args:
        atlas: Of those levels.
        level: ``(N,)``.
        corner: ``(N, S, 2)``, the top left pixel of each of a track's patches.

    Returns:
        Rows and their weights, both ``(N, S, 4, 4)``: by cell (x before y), then bilinear neighbour.
    """
    square = corner.new_tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
    position = corner / pool
    first = position.floor()
    rows = atlas.index(level, first[:, :, None, None] + (square[:, None] * (cell // pool) + square))
    x, y = (position - first).unbind(-1)
    weights = torch.stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y], dim=-1)
    return rows, weights[:, :, None].expand_as(rows)


def track_histograms(
    histograms: Sequence[Tensor], first: Tensor, rows: Tensor, weights: Tensor
) -> dict[str, Tensor]:
    """Describe tracks by the mean of their patches' histograms in each third of their length.

    Args:
        histograms: For consecutive frames, ``(rows, 33)``.
        first: ``(N,)`` ascending, the index into ``histograms`` at which each track starts.
        rows, weights: From :func:`patch_lookup`.

    Returns:
        For each channel ``(N, 3 * 4 * bins)``, ordered by time cell, x cell, y cell and bin.
    """
    count, length = rows.shape[:2]
    per_cell = length // TIME_CELLS
    rows, weights = rows.reshape(-1, 4, 4), weights.reshape(-1, 4, 4)
    bins = list(CHANNEL_BINS.values())
    sums = weights.new_zeros(count * TIME_CELLS, 4, DEPTH)
    for frame, table in enumerate(histograms):
        track = ((first <= frame) & (frame < first + length)).nonzero()[:, 0]
        if not len(track):
            continue
        patch = track * length + frame - first[track]
        at, shares = (values.index_select(0, patch).view(-1, 4) for values in (rows, weights))
        cells = (
            F.embedding_bag(at, table, per_sample_weights=shares, mode="sum").view(-1, 4, DEPTH) + BIN_FLOOR
        )
        totals = [part.sum(1, keepdim=True).expand_as(part) for part in cells.sum(1).split(bins, dim=1)]
        sums.index_add_(0, patch // per_cell, (cells / torch.cat(totals, dim=1)[:, None]).sqrt())
    channels = (sums / per_cell).view(count, TIME_CELLS * 4, DEPTH).split(bins, dim=2)
    return {name: values.flatten(1) for name, values in zip(CHANNEL_BINS, channels, strict=True)}


def _vote(pools: Tensor, slots: Tensor, magnitude: Tensor, angle: Tensor) -> None:
    """Split each magnitude linearly between the two nearest of the eight bins that begin at its slot."""
    position = angle * (BINS / math.tau)
    lower = position.int()
    upper_share = magnitude * position.frac()
    for bins, share in (lower, magnitude - upper_share), (lower + 1, upper_share):
        pools.scatter_add_(0, bins.bitwise_and_(BINS - 1).add_(slots).long().flatten(), share.flatten())


def _window_sums(values: Tensor, dim: int, size: int) -> Tensor:
    """Sums of ``size`` neighbours. A running sum would lose the small bins to rounding."""
    if size == 1:
        return values
    count, half = values.shape[dim] - size + 1, size // 2
    halves = _window_sums(values, dim, half)
    sums = halves.narrow(dim, 0, count) + halves.narrow(dim, half, count)
    return sums + values.narrow(dim, size - 1, count) if size % 2 else sums
