"""A constant number of short tracks in each stretch of video. No shape depends on the content."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.descriptors.orientation import BINS, CHANNEL_BINS, SLOTS, TIME_CELLS, gradient_pools
from action_mlp.ops.image.levels import halved
from action_mlp.ops.image.planes import constant
from action_mlp.ops.image.soft import flow_speed, safe_sqrt

POOL = 4  # pixels a side of the squares that votes are pooled in, and that tracks start from
FLOOR_PX = 0.15  # a step; slower flow is noise
FULL_SHARE = 0.3  # of the strongest motion; whatever moves more is as likely to be tracked
FULL_CHANGE = 4.0  # grey levels; flow is believed in proportion to the change that it comes with
NEAR_SQUARES = 2.5  # of the whole frame's; tracks start no further from its change
HISTOGRAM_BINS = {**CHANNEL_BINS, "outline": BINS}
_HALF_CHANGE = 5.0  # grey levels; an outline counts a pixel that changes so much by half
_OUTLINE_GAIN = 32.0  # brings it to the size of the other histograms, whose floor it shares
BIN_FLOOR = 0.003
_JITTER = (0.7549, 0.5698)  # multiples of these fill the unit square evenly


def pooled_motion(flow: Tensor, grey: Tensor) -> Tensor:
    """``(S, T, H / POOL, W / POOL)``: each square's speed, as far as its grey levels change with it.

    Args:
        flow: ``(S, T, 2, H, W)`` without the camera's share.
        grey: ``(S, T + 1, H, W)``.
    """
    change = halved(grey[..., ::2, :].diff(dim=1).abs())
    believed = (change[..., ::2] + change[..., 1::2]) / (2 * FULL_CHANGE)
    return halved(flow_speed(flow[..., ::2, ::2])) * believed.clamp(max=1)


def full_motion(motion: Tensor) -> Tensor:
    """``(..., 1, 1)``: the speed from which a square of ``(..., h, w)`` counts fully."""
    flat = motion.flatten(-2)
    strongest = flat.topk(max(1, flat.shape[-1] // 50), sorted=False).values.amin(-1)
    return FULL_SHARE * strongest[..., None, None] + FLOOR_PX


def start_weights(motion: Tensor) -> Tensor:
    """How much each square deserves a track, 0..1, by two steps of ``(S, T + 1, h, w)``: ``(S, T, h, w)``."""
    motion = (motion[:, 1:] + motion[:, :-1]) / 2
    return ((motion - FLOOR_PX).relu() / full_motion(motion)).clamp(max=1)


def outline_pools(grey: Tensor) -> Tensor:
    """``(S, T, h, w, 8)``: HOG of where ``(S, T + 1, H, W)`` changes, nearly regardless of by how much.

    That is the outline of what moves, whatever lies behind it.
    """
    change = halved(grey).diff(dim=1).abs().flatten(0, 1)
    pools = gradient_pools(_OUTLINE_GAIN * change / (change + _HALF_CHANGE), POOL // 2)
    return pools.unflatten(0, (len(grey), -1))


def near_change(change: Tensor, windows: Tensor, size: tuple[int, int]) -> Tensor:
    """``(S, *size)``: 1 in the squares of each view that lie near some of the frame's ``(S, h, w)`` change.

    Args:
        windows: ``(S, 2, 2)``, the views' corners ``(x, y)`` as shares of the frame's sides.
    """
    near = []
    for count, side, (low, high) in zip(
        size, change.shape[1:], windows.flip(2).permute(2, 1, 0), strict=True
    ):
        share = (torch.arange(count, device=change.device) + 0.5) / count
        apart = torch.lerp(low[:, None], high[:, None], share)[..., None] * side
        near.append(
            ((apart - 0.5 - torch.arange(side, device=change.device)).abs() < NEAR_SQUARES).to(change)
        )
    return (near[0] @ change @ near[1].mT).sign_()


def spread_points(weights: Tensor, count: int) -> Tensor:
    """``(..., count, 2)`` pixels ``(x, y)``, as dense in each square as its ``(..., h, w)`` weight says."""
    running = weights.flatten(-2).cumsum(-1)
    nth = torch.arange(count, device=weights.device)
    square = torch.searchsorted(running, (nth + 0.5) / count * running[..., -1:])
    square = square.clamp(max=running.shape[-1] - 1)
    nth, x, y = nth.float(), square % weights.shape[-1], square // weights.shape[-1]
    return POOL * torch.stack([x + (nth * _JITTER[0]).frac(), y + (nth * _JITTER[1]).frac()], dim=-1)


def follow(points: Tensor, flow: Tensor, own_flow: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Follow the points that start on each of the first ``F`` frames. They stop at the frame's edge.

    Args:
        points: ``(S, F, N, 2)``.
        flow: ``(S, F + length - 1, 2, H, W)``.
        own_flow: The same without the camera's share.

    Returns:
        Paths ``(S, F, N, length + 1, 2)``, and their steps in ``own_flow``, ``(S, F, N, length, 2)``.
    """
    starts, (height, width) = points.shape[1], flow.shape[-2:]
    far = constant([width - 1, height - 1], points)[:, None]
    path, steps = [points.mT.minimum(far)], []
    for t in range(length):
        x, y = path[-1].round().long().split(1, dim=2)
        pixel = (y * width + x).expand(-1, -1, 2, -1)
        step, own = (field[:, t : t + starts].flatten(3).gather(3, pixel) for field in (flow, own_flow))
        path.append((path[-1] + step).clamp(min=0).minimum(far))
        steps.append(own)
    return torch.stack(path, dim=2).permute(0, 1, 4, 2, 3), torch.stack(steps, dim=2).permute(0, 1, 4, 2, 3)


def tube_histograms(pools: Sequence[Tensor], path: Tensor, cells: Sequence[int]) -> dict[str, Tensor]:
    """The histograms of the 2x2 cells around each path, in each third of its length.

    Args:
        pools: ``(S, T, h, w, D)`` from ``cell_histograms`` with cells of one pool, and perhaps the outline's.
        path: ``(S, F, N, length + 1, 2)`` from :func:`follow`.
        cells: The sides of the cells in pools, which the ``N`` tracks take in turn.

    Returns:
        By channel ``(S, F, N, 3 * 4 * bins)``: square roots of shares, by time cell, y, x and bin.
    """
    stretches, starts, count, length = *path.shape[:3], path.shape[3] - 1
    frames, height, width = pools[0].shape[1:4]
    s, first, t = (torch.arange(n, device=path.device) for n in (stretches, starts, length))
    frame = s[:, None, None, None] * frames + first[:, None, None] + t
    tubes = [table.new_empty(stretches, starts, count, TIME_CELLS, 4, table.shape[-1]) for table in pools]
    for turn, cell in enumerate(cells):
        x, y = (path[:, :, turn :: len(cells), :-1] / POOL - cell).round().long().clamp(min=0).unbind(-1)
        corner = (frame * height + y.clamp(max=height - 2 * cell)) * width + x.clamp(max=width - 2 * cell)
        square = [down * width + across for down in range(cell) for across in range(cell)]
        offsets = constant([cell * at + pool for at in (0, 1, width, width + 1) for pool in square], corner)
        rows = corner.unflatten(-1, (TIME_CELLS, 1, -1, 1)) + offsets.view(4, 1, -1)
        for tube, table in zip(tubes, pools, strict=True):
            sums = F.embedding_bag(rows.flatten(-2).flatten(0, -2), table.flatten(0, 3), mode="sum")
            area = (cell * POOL) ** 2 * rows.shape[-2]
            tube[:, :, turn :: len(cells)] = sums.view(*rows.shape[:-2], table.shape[-1]) / area
    slots = [part for tube in tubes for part in tube.split(SLOTS, dim=-1)]
    return {
        name: root_shares((part[..., :bins] + BIN_FLOOR).flatten(-2)).flatten(-2)
        for (name, bins), part in zip(HISTOGRAM_BINS.items(), slots, strict=False)
    }


def mirrored(channel: str, descriptors: Tensor) -> Tensor:
    """What :func:`step_shape` or :func:`tube_histograms` gives for a channel in the mirrored video."""
    if channel == "shape":
        return descriptors * constant([-1, 1] * (descriptors.shape[-1] // 2) + [1], descriptors)
    # Mirroring negates x derivatives and x flow; in MBHx the two cancel.
    bins, turn = HISTOGRAM_BINS[channel], 0 if channel == "mbhx" else BINS // 2
    order = [
        (cell ^ 1) * bins + ((turn - at) % BINS if at < BINS else at)
        for cell in range(descriptors.shape[-1] // bins)
        for at in range(bins)
    ]
    return descriptors.gather(
        -1, constant(order, descriptors.new_empty(0, dtype=torch.int64)).expand_as(descriptors)
    )


def place_among(centres: Tensor) -> Tensor:
    """How far aside and how far down each of ``(..., N, 2)`` points lies from their mean, in deviations."""
    offsets = centres - centres.mean(-2, keepdim=True)
    aside, down = (offsets / (safe_sqrt(offsets.square().mean(-2, keepdim=True)) + 0.02)).unbind(-1)
    return torch.stack([aside.abs(), down], dim=-1)


def root_shares(histograms: Tensor) -> Tensor:
    """Square roots of each bin's share, along the last axis: distances are then Hellinger's."""
    return (histograms / histograms.sum(-1, keepdim=True)).sqrt_()


def step_shape(steps: Tensor) -> Tensor:
    """``(..., length, 2)`` steps as shares of the path's length, and the logarithm of its speed."""
    travelled = safe_sqrt(steps.square().sum(-1)).sum(-1, keepdim=True)
    speed = (travelled / steps.shape[-2] + 0.2).log() / 2
    return torch.cat([3 * steps.flatten(-2) / (travelled + 0.5), speed], dim=-1)
