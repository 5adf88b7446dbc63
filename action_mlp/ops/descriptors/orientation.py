"""HOG, HOF and MBH: orientation histograms of image gradients, flow and flow gradients.

Pixels vote into small square pools. A descriptor's cell is a sum of pools, read bilinearly where it does
not line up with them. With pools of one pixel this is the exact histogram.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.planes import polar
from action_mlp.ops.image.pyramid import Atlas, plane_size

BINS = 8
CHANNEL_BINS = {"hog": BINS, "hof": BINS + 1, "mbhx": BINS, "mbhy": BINS}
SLOTS = BINS + 1  # of each channel while pooling; only HOF keeps its last
DEPTH = len(CHANNEL_BINS) * SLOTS
STILL_PX = 0.4  # flow up to this goes to HOF's ninth bin
BIN_FLOOR = 0.05
TIME_CELLS = 3
CPU_BATCH_PIXELS = 160_000  # larger batches fall out of the processor's cache


def central_differences(planes: Tensor, step: int = 1) -> tuple[Tensor, Tensor]:
    """``[-1, 0, 1]`` along x and along y, zero at the borders, at every ``step``-th pixel of each axis."""
    padded = F.pad(planes, (1, 1, 1, 1), mode="reflect")
    rows, columns = padded[..., 1:-1:step, :], padded[..., 1:-1:step]
    dx = rows[..., 2::step] - rows[..., :-2:step]
    return dx, columns[..., 2::step, :] - columns[..., :-2:step, :]


def cell_histograms(
    grey: Tensor, flow: Tensor, *, cell: int, pool: int, flow_step: int = 1
) -> Iterator[Tensor]:
    """The four histograms of every ``cell`` x ``cell`` square whose corner is a multiple of ``pool``.

    Args:
        grey: ``(T, H, W)``.
        flow: ``(T, 2, H, W)``, leaving those frames.
        cell: A multiple of ``pool``.
        pool: A multiple of ``flow_step``.
        flow_step: Only every so-manieth pixel of each axis votes in HOF and MBH, for its whole square.

    Yields:
        For each frame ``(h, w, 36)``: nine slots each for HOG, HOF, MBHx and MBHy, the unused ones zero.
    """
    height, width = plane_size(grey)
    batch = min(len(grey), max(1, CPU_BATCH_PIXELS // (height * width))) if grey.is_cpu else len(grey)
    rows, columns = -(-height // pool), -(-width // pool)
    t, y, x = (torch.arange(n, dtype=torch.int32, device=grey.device) for n in (batch, height, width))
    slots = (t[:, None, None] * rows + y[:, None] // pool) * (columns * DEPTH) + x // pool * DEPTH
    flow_slots = slots[:, ::flow_step, ::flow_step].contiguous()
    hof_slots, mbh_slots = flow_slots + SLOTS, torch.stack([flow_slots + n * SLOTS for n in (2, 3)], dim=1)
    still_slots = (hof_slots + BINS).long()

    for images, fields in zip(grey.split(batch), flow.split(batch), strict=True):
        count, area = len(images), flow_step**2
        pools = images.new_zeros(count * rows * columns * DEPTH)
        _vote(pools, slots[:count], *polar(*central_differences(images)))
        slope, angle = polar(*central_differences(fields, flow_step))
        _vote(pools, mbh_slots[:count], slope * area, angle)
        speed, angle = polar(*fields[..., ::flow_step, ::flow_step].unbind(1))
        moving = (speed.detach() - STILL_PX).sign_().clamp_(min=0).mul_(area)  # faster than a comparison
        _vote(pools, hof_slots[:count], speed * moving, angle)
        pools[::SLOTS] += pools[BINS::SLOTS]  # a full turn is bin 0
        pools[BINS::SLOTS] = 0
        pools.scatter_add_(0, still_slots[:count].flatten(), (area - moving).flatten())
        pools = pools.view(count, rows, columns, DEPTH)
        yield from window_sums(window_sums(pools, 1, cell // pool), 2, cell // pool)


def gradient_pools(grey: Tensor, pool: int) -> Tensor:
    """``(8, H / pool, W / pool)``: HOG alone, in the pools of an ``(H, W)`` image that they tile."""
    rows, columns = len(grey) // pool, grey.shape[1] // pool
    y, x = (torch.arange(n, dtype=torch.int32, device=grey.device) // pool for n in grey.shape)
    pools = grey.new_zeros(rows * columns * SLOTS)
    _vote(pools, (y[:, None] * columns + x) * SLOTS, *polar(*central_differences(grey[None])))
    pools[::SLOTS] += pools[BINS::SLOTS]
    return pools.view(rows, columns, SLOTS)[..., :BINS].permute(2, 0, 1)


def patch_lookup(
    sizes: Sequence[tuple[int, int]], level: Tensor, xy: Tensor, *, cell: int, pool: int
) -> tuple[Tensor, Tensor]:
    """Where to read the 2x2 cells of patches in the levels of :func:`cell_histograms`, laid end to end.

    Args:
        sizes: Each level's ``(height, width)`` in pixels.
        level: ``(N,)``.
        xy: ``(N, S, 2)``, the centres of each track's patches. A patch is shifted to stay inside.

    Returns:
        Rows and their weights, both ``(N, S, 4, 4)``: by cell (x before y), then bilinear neighbour.
    """
    atlas = Atlas([(-((cell - h) // pool) + 1, -((cell - w) // pool) + 1) for h, w in sizes], xy.device)
    last_corner = xy.new_tensor(sizes).T.flip(0)[:, None, level] - 2 * cell
    position = (xy.permute(2, 1, 0).contiguous().round() - cell).clamp(min=0).minimum(last_corner) / pool
    (x, y), (right, below) = position.floor(), position.frac()
    offsets = xy.new_tensor([[0, 1], [cell // pool, cell // pool + 1]])  # by cell, then neighbour
    rows = atlas.index(level, x + offsets.view(2, 1, 2, 1, 1, 1), y + offsets.view(1, 2, 1, 2, 1, 1))
    weights = torch.stack([1 - right, right])[:, None] * torch.stack([1 - below, below])
    rows = rows.view(4, 4, *x.shape).permute(3, 2, 0, 1)
    return rows, weights.view(1, 4, *x.shape).permute(3, 2, 0, 1).expand_as(rows)


def track_histograms(
    histograms: Sequence[Tensor], first: Tensor, rows: Tensor, weights: Tensor
) -> dict[str, Tensor]:
    """Describe tracks by the mean of their patches' histograms in each third of their length.

    Args:
        histograms: For consecutive frames, ``(rows, 36)``.
        first: ``(N,)`` ascending, the index into ``histograms`` at which each track starts.
        rows, weights: From :func:`patch_lookup`.

    Returns:
        For each channel ``(N, 3 * 4 * bins)``, ordered by time cell, x cell, y cell and bin.
    """
    count, length = rows.shape[:2]
    per_cell = length // TIME_CELLS
    rows, weights = rows.contiguous().view(-1, 16), weights.contiguous().view(-1, 16)
    used = torch.arange(SLOTS, device=rows.device) < rows.new_tensor([[n] for n in CHANNEL_BINS.values()])
    floor = torch.where(used, BIN_FLOOR, 1e-12).flatten()  # a root has no gradient at zero
    sums = weights.new_zeros(count, TIME_CELLS, 4, DEPTH)
    starts, patch_on_frame_0 = first.tolist(), torch.arange(count, device=first.device) * length - first
    for frame, table in enumerate(histograms):
        # Tracks edges[k + 1] to edges[k] are in their k-th time cell.
        edges = [bisect_right(starts, frame - k * per_cell) for k in range(TIME_CELLS + 1)]
        oldest = edges[-1]
        if oldest == edges[0]:
            continue
        patch = patch_on_frame_0[oldest : edges[0]] + frame
        at, shares = (values.index_select(0, patch).view(-1, 4) for values in (rows, weights))
        cells = F.embedding_bag(at, table, per_sample_weights=shares, mode="sum").view(-1, 4, DEPTH) + floor
        totals = cells.sum(1).view(-1, SLOTS).sum(1, keepdim=True).expand(-1, SLOTS).reshape(-1, 1, DEPTH)
        roots = (cells / totals).sqrt_()
        for k, (stop, start) in enumerate(pairwise(edges)):
            sums[start:stop, k].add_(roots[start - oldest : stop - oldest])
    channels = (sums / per_cell).view(count, TIME_CELLS * 4, DEPTH).split(SLOTS, dim=2)
    return {
        name: values[..., :bins].flatten(1)
        for (name, bins), values in zip(CHANNEL_BINS.items(), channels, strict=True)
    }


def _vote(pools: Tensor, slots: Tensor, magnitude: Tensor, angle: Tensor) -> None:
    """Split each magnitude linearly between the two nearest of the nine slots for 0°, 45°, … 360°."""
    position = angle * (BINS / math.tau * (1 - 1e-6))  # 2π itself must stay below the last slot
    lower = position.int().add_(slots).long().flatten()
    upper_share = (magnitude * position.frac()).flatten()
    pools.scatter_add_(0, lower, magnitude.flatten() - upper_share)
    pools[1:].scatter_add_(0, lower, upper_share)


def window_sums(values: Tensor, dim: int, size: int) -> Tensor:
    """Sums of ``size`` neighbours. A running sum would lose the small bins to rounding."""
    if size == 1:
        return values
    count, half = values.shape[dim] - size + 1, size // 2
    halves = window_sums(values, dim, half)
    sums = halves.narrow(dim, 0, count) + halves.narrow(dim, half, count)
    return sums + values.narrow(dim, size - 1, count) if size % 2 else sums
