"""Starting, following and pruning dense trajectories, on all pyramid levels at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.planes import corner_strength
from action_mlp.ops.pyramid import Atlas, level_size, plane_size

MAX_SPREAD_PX = 50.0
MAX_JUMP_PX = 20.0
MAX_JUMP_SHARE = 0.7  # of the path's length


class Tracks(NamedTuple):
    """Tracks in the order in which they end, in the pixels of their own levels."""

    level: Tensor  # (N,)
    end: Tensor  # (N,) the last frame
    trail: Tensor  # (N, length + 1, 4): each position, and the point's own step that led to it

    @property
    def path(self) -> Tensor:
        return self.trail[..., :2]

    @property
    def steps(self) -> Tensor:
        return self.trail[:, 1:, 2:]

    def take(self, rows: Tensor) -> "Tracks":
        return Tracks(*(values.index_select(0, rows) for values in self))

    @staticmethod
    def concat(parts: Sequence["Tracks"]) -> "Tracks":
        return Tracks(*map(torch.cat, zip(*parts, strict=True)))

    @staticmethod
    def none(length: int, device: torch.device) -> "Tracks":
        no_rows = torch.zeros(0, dtype=torch.long, device=device)
        return Tracks(no_rows, no_rows, torch.zeros(0, length + 1, 4, device=device))


def textured(grey: Tensor, stride: int, quality: float) -> Tensor:
    """Which cells of a grid can start a track.

    Args:
        grey: ``(T, H, W)``.
        stride: The side of a cell. Its candidate point is ``stride // 2`` from its corner.
        quality: The share of the frame's strongest corner that a candidate must exceed.

    Returns:
        ``(T, ⌈H / stride⌉, ⌈W / stride⌉)`` bool; incomplete cells are false.
    """
    strength = corner_strength(grey.detach())
    return at_candidates(strength, stride) > quality * strength.amax((1, 2), keepdim=True).clamp(min=0)


def at_candidates(planes: Tensor, stride: int) -> Tensor:
    """``(..., H, W)`` at each cell's candidate point, with zeros for the incomplete cells."""
    height, width = plane_size(planes)
    whole = planes[..., : height - height % stride, : width - width % stride]
    points = whole[..., stride // 2 :: stride, stride // 2 :: stride]
    return F.pad(points, (0, int(width % stride > 0), 0, int(height % stride > 0)))


class Tracker:
    """The geometry that tracks move in. Live tracks are passed in and out, and never changed in place.

    The trail of a live track is a ring: frame ``t`` is at ``t % (length + 1)``.
    """

    def __init__(
        self,
        size: tuple[int, int],
        scales: Sequence[float],
        *,
        stride: int,
        length: int,
        device: torch.device,
    ) -> None:
        sizes = [level_size(size, scale) for scale in scales]
        self.scales = torch.tensor(scales, device=device)
        self.pixels = Atlas(sizes, device)
        self.cells = Atlas([(-(-height // stride), -(-width // stride)) for height, width in sizes], device)
        self.stride = stride
        self.length = length

    def start(self, live: Tracks, frame: int, candidates: Tensor) -> Tracks:
        """Add a track in each cell that is true in the flat ``candidates`` and holds none."""
        now = frame % (self.length + 1)
        taken = self.cells.index(live.level, live.path[:, now] / self.stride)
        level, cell = self.cells.locate(candidates.index_fill(0, taken, False).nonzero()[:, 0])
        new = Tracks(
            level,
            torch.full_like(level, frame + self.length),
            live.trail.new_zeros(len(level), self.length + 1, 4),
        )
        new.path[:, now] = cell * self.stride + self.stride // 2
        return Tracks.concat([live, new])

    def advance(self, live: Tracks, frame: int, flow: Tensor, own_flow: Tensor) -> tuple[Tracks, Tracks]:
        """Move tracks from ``frame`` to the next one, dropping those that leave their level.

        Args:
            flow: ``(2, pixels)``, all levels end to end.
            own_flow: The same without the camera's share; it is only recorded.

        Returns:
            The tracks that go on, and those that are complete, with their trails in frame order.
        """
        here = live.path[:, frame % (self.length + 1)]
        pixel = self.pixels.index(live.level, here.round())
        there = here + flow[:, pixel].T
        x, y = ((there > 0) & (there < self.pixels.extent.index_select(0, live.level))).unbind(1)
        inside = (x & y).nonzero()[:, 0]
        moved, then = live.take(inside), (frame + 1) % (self.length + 1)
        moved.trail[:, then] = torch.cat([there, own_flow[:, pixel].T], dim=1).index_select(0, inside)
        count = int((moved.end == frame + 1).sum())
        complete = Tracks(moved.level[:count], moved.end[:count], moved.trail[:count].roll(-then - 1, 1))
        return Tracks(*(values[count:] for values in moved)), complete


def plausible(path: Tensor, min_spread_px: float) -> Tensor:
    """Which ``(N, length + 1, 2)`` paths, in full-size pixels, neither rest, run wild nor jump."""
    spread = (path - path.mean(1, keepdim=True)).square().mean(1).amax(1).sqrt()
    steps = path.diff(dim=1).norm(dim=2)
    jumps = steps.amax(1) > (MAX_JUMP_SHARE * steps.sum(1)).clamp(min=MAX_JUMP_PX)
    return (spread >= min_spread_px) & (spread <= MAX_SPREAD_PX) & ~jumps


def trajectory_shape(steps: Tensor) -> Tensor:
    """``(N, length, 2)`` steps over their summed lengths, as ``(N, 2 * length)``."""
    return steps.flatten(1) / steps.norm(dim=2).sum(1, keepdim=True).clamp(min=1e-12)
