"""Starting, following and pruning dense trajectories, on all pyramid levels at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.planes import corner_strength
from action_mlp.ops.image.pyramid import Atlas, plane_size

MAX_SPREAD_PX = 50.0
MAX_JUMP_PX = 20.0
MAX_JUMP_SHARE = 0.7  # of the path's length
_SPARE_SLOTS = 1.25  # tracks for each cell that there is room for at first; they can crowd into a cell


class Slots(NamedTuple):
    """Unfinished tracks, in ``S`` slots for each clip. A track keeps its slot for as long as it lives."""

    xy: Tensor  # (..., S, 2) in the pixels of its level
    cell: Tensor  # (..., S) where it started, which tells its level
    left: Tensor  # (..., S) steps to go; 0 in a free slot
    trail: Tensor  # (..., length - 1, S, 4): its position and its own step on the frames before

    def widened(self, count: int) -> Slots:
        """With free slots added, to make ``count``."""
        more = count - self.cell.shape[-1]
        if not more:
            return self
        flat, wide = (0, more), (0, 0, 0, more)
        return Slots(*(F.pad(part, pad) for part, pad in zip(self, (wide, flat, flat, wide), strict=True)))


class Paths(NamedTuple):
    """Complete tracks by clip, last step and first cell, in the pixels of their own levels."""

    clip: Tensor  # (N,)
    step: Tensor  # (N,) the last one, counted within the run
    level: Tensor  # (N,)
    xy: Tensor  # (N, length + 1, 2)
    steps: Tensor  # (N, length, 2) without the camera's share

    def take(self, rows: Tensor) -> Paths:
        return Paths(*(values.index_select(0, rows) for values in self))


def textured(grey: Tensor, stride: int, quality: float) -> Tensor:
    """Which cells of a grid can start a track.

    Args:
        grey: ``(..., H, W)``.
        stride: The side of a cell. Its candidate point is ``stride // 2`` from its corner.
        quality: The share of the frame's strongest corner that a candidate must exceed.

    Returns:
        ``(..., ⌈H / stride⌉, ⌈W / stride⌉)`` bool; incomplete cells are false.
    """
    strength = corner_strength(grey.detach())
    return at_candidates(strength, stride) > quality * strength.amax((-1, -2), keepdim=True).clamp(min=0)


def at_candidates(planes: Tensor, stride: int) -> Tensor:
    """``(..., H, W)`` at each cell's candidate point, with zeros for the incomplete cells."""
    height, width = plane_size(planes)
    whole = planes[..., : height - height % stride, : width - width % stride]
    points = whole[..., stride // 2 :: stride, stride // 2 :: stride]
    return F.pad(points, (0, int(width % stride > 0), 0, int(height % stride > 0)))


class Tracker:
    """Follows the tracks of a batch of clips of one frame size. No shape depends on the data."""

    def __init__(
        self, sizes: Sequence[tuple[int, int]], *, stride: int, length: int, device: torch.device
    ) -> None:
        grids = [(-(-height // stride), -(-width // stride)) for height, width in sizes]
        self.pixels, self.cells = Atlas(sizes, device), Atlas(grids, device)
        self.numbers = torch.arange(sum(rows * columns for rows, columns in grids), device=device)
        self.level, corner = self.cells.locate(self.numbers)
        self.points = (corner.T * stride + stride // 2).float().contiguous()
        self.extent = self.pixels.extent.T.float().contiguous()
        self.stride = stride
        self.length = length

    def no_tracks(self) -> Slots:
        count = int(_SPARE_SLOTS * len(self.numbers))
        none = self.numbers.new_zeros(count)
        trail = self.points.new_zeros(()).expand(self.length - 1, count, 4)
        return Slots(trail[0, :, :2], none, none, trail)

    def follow(
        self, clips: Sequence[Slots], counts: Sequence[int], candidates: Tensor, flow: Tensor, own: Tensor
    ) -> tuple[Paths, list[Slots]]:
        """Take each clip through its first ``counts`` steps.

        Before a step, a track starts in each candidate cell that holds none. One that leaves its level is
        dropped.

        Args:
            candidates: ``(B, T, cells)`` bool, all levels end to end.
            flow: ``(B, T, 2, pixels)``, likewise.
            own: The same without the camera's share; it is only recorded.

        Returns:
            The tracks that are complete, and each clip's others.
        """
        size = max(len(slots.cell) for slots in clips)
        while True:
            live = Slots(*map(torch.stack, zip(*(slots.widened(size) for slots in clips), strict=True)))
            states, steps = [live[:3]], []
            for frame in zip(candidates.unbind(1), flow.unbind(1), own.unbind(1), strict=True):
                state, step = self._step(*states[-1], *frame)
                states.append(state)
                steps.append(step)
            moves, complete, lacking = (torch.stack(parts, 1) for parts in zip(*steps, strict=True))
            if (more := int(lacking.max())) <= 0:
                break
            size += more + size // 2
        xy, cell, left = (torch.stack(parts, 1) for parts in zip(*states[1:], strict=True))
        trail = torch.cat([live.trail, moves], dim=1)
        unfinished = [
            Slots(xy[b, n - 1], cell[b, n - 1], left[b, n - 1], trail[b, n : n + self.length - 1])
            for b, n in enumerate(counts)
        ]
        wanted = torch.arange(xy.shape[1], device=xy.device) < cell.new_tensor(counts)[:, None]
        return self._traced(complete & wanted[..., None], xy, cell, trail), unfinished

    def _step(
        self, xy: Tensor, cell: Tensor, left: Tensor, candidates: Tensor, flow: Tensor, own: Tensor
    ) -> tuple[tuple[Tensor, Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]:
        """The slots after one step; then the moves, the tracks that they complete, and the slots lacking."""
        free, count = left == 0, len(self.numbers)
        here = self._index(self.cells, self.level.take(cell), xy / self.stride).masked_fill_(free, count)
        vacant = F.pad(candidates, (0, 1)).scatter_(1, here, False)[:, :count]
        # The k-th free slot takes the k-th vacant cell.
        turn, place = vacant.cumsum(1), free.cumsum(1)
        queue = cell.new_zeros(len(cell), cell.shape[1] + 1)
        queue.scatter_(1, turn * vacant, self.numbers.expand_as(turn))
        born = free & (place <= turn[:, -1:])
        cell, left = queue.gather(1, place).where(born, cell), left.masked_fill(born, self.length)
        xy, level = F.embedding(cell, self.points).where(born[..., None], xy), self.level.take(cell)

        pixel = self._index(self.pixels, level, xy.round())[:, None].expand(-1, 2, -1)
        there = xy + flow.gather(2, pixel).mT
        inside = torch.minimum(*there.minimum(F.embedding(level, self.extent) - there).unbind(2)) > 0
        move, left = torch.cat([xy, own.gather(2, pixel).mT], dim=2), left * inside
        after = there.where(inside[..., None], 0), cell, (left - 1).relu_()
        return after, (move, left == 1, turn[:, -1] - place[:, -1])

    @staticmethod
    def _index(atlas: Atlas, level: Tensor, xy: Tensor) -> Tensor:
        return atlas.index(level.flatten(), *xy.flatten(0, 1).unbind(1)).view_as(level)

    def _traced(self, complete: Tensor, xy: Tensor, cell: Tensor, trail: Tensor) -> Paths:
        clip, step, slot = complete.nonzero().T
        first = cell[clip, step, slot]
        order = ((clip * xy.shape[1] + step) * len(self.numbers) + first).argsort()
        clip, step, slot, first = clip[order], step[order], slot[order], first[order]
        frames = (clip * trail.shape[1] + step)[:, None] + torch.arange(self.length, device=xy.device)
        before, steps = F.embedding(frames * xy.shape[2] + slot[:, None], trail.view(-1, 4)).split(2, dim=2)
        path = torch.cat([before, xy[clip, step, slot, None]], dim=1)
        return Paths(clip, step, self.level[first], path, steps)


def plausible(path: Tensor, min_spread_px: float) -> Tensor:
    """Which ``(N, length + 1, 2)`` paths, in full-size pixels, neither rest, run wild nor jump."""
    path = path.permute(1, 2, 0).contiguous()  # reductions are several times faster over leading axes
    spread = (path - path.mean(0)).square().mean(0).amax(0).sqrt()
    steps = path.diff(dim=0).square().sum(1).sqrt()
    jumps = steps.amax(0) > (MAX_JUMP_SHARE * steps.sum(0)).clamp(min=MAX_JUMP_PX)
    return (spread >= min_spread_px) & (spread <= MAX_SPREAD_PX) & ~jumps


def trajectory_shape(steps: Tensor) -> Tensor:
    """``(N, length, 2)`` steps over their summed lengths, as ``(N, 2 * length)``."""
    return steps.flatten(1) / steps.norm(dim=2).sum(1, keepdim=True).clamp(min=1e-12)


def evenly(group: Tensor, most: Tensor) -> Tensor:
    """Which rows to keep, evenly spaced, so that each ascending ``group`` ``(N,)`` has at most ``most``."""
    first = torch.searchsorted(group, group)
    count = torch.searchsorted(group, group, right=True) - first
    rank, keep = torch.arange(len(group), device=group.device) - first, most.minimum(count)
    turn = -((count - 2 * keep * rank) // (2 * count))  # the first of `spread`'s picks that is not before it
    return (2 * turn + 1) * count // (2 * keep) == rank
