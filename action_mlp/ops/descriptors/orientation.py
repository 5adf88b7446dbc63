"""HOG, HOF and MBH: orientation histograms of image gradients, flow and flow gradients.

Pixels vote into small square pools. A descriptor's cell is a sum of pools, read bilinearly where it does
not line up with them. With pools of one pixel this is the exact histogram.
"""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.planes import planes_at_once, polar

BINS = 8
CHANNEL_BINS = {"hog": BINS, "hof": BINS + 1, "mbhx": BINS, "mbhy": BINS}
SLOTS = BINS + 1  # of each channel while pooling; only HOF keeps its last
DEPTH = len(CHANNEL_BINS) * SLOTS
STILL_PX = 0.4  # flow up to this goes to HOF's ninth bin
TIME_CELLS = 3


def central_differences(planes: Tensor, step: int = 1, *, border: str = "reflect") -> tuple[Tensor, Tensor]:
    """``[-1, 0, 1]`` along x and along y of ``(N, H, W)`` or ``(N, C, H, W)``, at every ``step``-th pixel.

    At the borders it is zero, or one-sided if ``border`` is ``replicate``.
    """
    if step == 2 and border == "reflect" and not any(side % 2 for side in planes.shape[-2:]):
        across, down = planes[..., ::2, 1::2].diff(dim=-1), planes[..., 1::2, ::2].diff(dim=-2)
        return F.pad(across, (1, 0)), F.pad(down, (0, 0, 1, 0))  # a quarter as much to copy
    padded = F.pad(planes, (1, 1, 1, 1), mode=border)
    rows, columns = padded[..., 1:-1:step, :], padded[..., 1:-1:step]
    dx = rows[..., 2::step] - rows[..., :-2:step]
    return dx, columns[..., 2::step, :] - columns[..., :-2:step, :]


def cell_histograms(
    grey: Tensor, flow: Tensor, *, cell: int, pool: int, flow_step: int = 1, image_step: int = 1
) -> Iterator[Tensor]:
    """The four histograms of every ``cell`` x ``cell`` square whose corner is a multiple of ``pool``.

    Args:
        grey: ``(..., T, H, W)``.
        flow: ``(..., T, 2, H, W)``, leaving those frames.
        cell: A multiple of ``pool``.
        pool: A multiple of both steps.
        flow_step: Only every so-manieth pixel of each axis votes in HOF and MBH, for its whole square.
        image_step: The same for HOG.

    Yields:
        For a few frames at a time ``(..., t, h, w, 36)``: nine slots each for HOG, HOF, MBHx and MBHy, the
        unused ones zero.
    """
    *clips, length, height, width = grey.shape
    at_once = min(length, planes_at_once(grey, 2 * image_step))
    rows, columns = -(-height // pool), -(-width // pool)

    def slots(step: int) -> Tensor:
        t, y, x = (
            torch.arange(0, stop, by, dtype=torch.int32, device=grey.device)
            for stop, by in ((math.prod(clips) * at_once, 1), (height, step), (width, step))
        )
        return (t[:, None, None] * rows + y[:, None] // pool) * (columns * DEPTH) + x // pool * DEPTH

    hog_slots, hof_slots = slots(image_step), slots(flow_step) + SLOTS
    mbh_slots = torch.stack([hof_slots + SLOTS, hof_slots + 2 * SLOTS], dim=1)
    still_slots, area = (hof_slots + BINS).long(), flow_step**2

    for images, fields in zip(grey.split(at_once, -3), flow.split(at_once, -4), strict=True):
        images, fields = images.flatten(0, -3), fields.flatten(0, -4)
        count = len(images)
        pools = images.new_zeros(count * rows * columns * DEPTH)
        slope, angle = polar(*central_differences(images, image_step))
        _vote(pools, hog_slots[:count], slope if image_step == 1 else slope * image_step**2, angle)
        slope, angle = polar(*central_differences(fields, flow_step))
        _vote(pools, mbh_slots[:count], slope * area, angle)
        speed, angle = polar(*fields[..., ::flow_step, ::flow_step].unbind(1))
        moving = (speed.detach() - STILL_PX).sign_().clamp_(min=0).mul_(area)  # faster than a comparison
        _vote(pools, hof_slots[:count], speed * moving, angle)
        pools[::SLOTS] += pools[BINS::SLOTS]  # a full turn is bin 0
        pools[BINS::SLOTS] = 0
        pools.scatter_add_(0, still_slots[:count].flatten(), (area - moving).flatten())
        pools = pools.view(*clips, -1, rows, columns, DEPTH)
        yield window_sums(window_sums(pools, -3, cell // pool), -2, cell // pool)


def gradient_pools(grey: Tensor, pool: int) -> Tensor:
    """``(N, H / pool, W / pool, 8)``: HOG alone, in the pools of ``(N, H, W)`` images that they tile."""
    rows, columns = grey.shape[1] // pool, grey.shape[2] // pool
    n, y, x = (torch.arange(size, dtype=torch.int32, device=grey.device) for size in grey.shape)
    pools = grey.new_zeros(len(grey) * rows * columns * SLOTS)
    slots = (n[:, None, None] * rows + y[:, None] // pool) * (columns * SLOTS) + x // pool * SLOTS
    _vote(pools, slots, *polar(*central_differences(grey)))
    pools[::SLOTS] += pools[BINS::SLOTS]
    return pools.view(-1, rows, columns, SLOTS)[..., :BINS]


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
