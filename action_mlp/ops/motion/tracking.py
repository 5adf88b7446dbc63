"""Starting, following and pruning dense trajectories, on all pyramid levels at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.planes import corner_strength
from action_mlp.ops.image.pyramid import Atlas, level_size, plane_size

MAX_SPREAD_PX = 50.0
MAX_JUMP_PX = 20.0
MAX_JUMP_SHARE = 0.7  # of the path's length


class Tracks(NamedTuple):
    """Complete tracks in the order in which they end, in the pixels of their own levels."""

    level: Tensor  # (N,)
    end: Tensor  # (N,) the last frame
    path: Tensor  # (N, length + 1, 2)
    steps: Tensor  # (N, length, 2) without the camera's share

    def take(self, rows: Tensor) -> "Tracks":
        return Tracks(*(values.index_select(0, rows) for values in self))

    @staticmethod
    def concat(parts: Sequence["Tracks"]) -> "Tracks":
        return Tracks(*map(torch.cat, zip(*parts, strict=True)))

    @staticmethod
    def none(length: int, device: torch.device) -> "Tracks":
        no_rows = torch.zeros(0, dtype=torch.long, device=device)
        return Tracks(no_rows, no_rows, *(torch.zeros(0, n, 2, device=device) for n in (length + 1, length)))


class Move(NamedTuple):
    """What became of the ``N`` tracks that were live on one frame."""

    origin: Tensor  # (4, N) their positions and their own steps
    survivors: Tensor  # for each track that goes on, its column in ``origin``


class Live(NamedTuple):
    """Unfinished tracks, oldest first. Their paths are traced back through ``moves`` once they end."""

    level: Tensor  # (N,)
    end: Tensor  # (N,)
    xy: Tensor  # (2, N)
    moves: tuple[Move, ...] = ()

    @staticmethod
    def none(device: torch.device) -> "Live":
        no_rows = torch.zeros(0, dtype=torch.long, device=device)
        return Live(no_rows, no_rows, torch.zeros(2, 0, device=device))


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
    """The geometry that tracks move in. Live tracks are passed in and out, and never changed in place."""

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

    def start(self, live: Live, frame: int, candidates: Tensor) -> Live:
        """Add a track in each cell that is true in the flat ``candidates`` and holds none."""
        taken = self.cells.index(live.level, *(live.xy / self.stride))
        level, cell = self.cells.locate(candidates.index_fill(0, taken, False).nonzero()[:, 0])
        return Live(
            level=torch.cat([live.level, level]),
            end=torch.cat([live.end, torch.full_like(level, frame + self.length)]),
            xy=torch.cat([live.xy, (cell * self.stride + self.stride // 2).float()], dim=1),
            moves=live.moves,
        )

    def advance(self, live: Live, frame: int, flow: Tensor, own_flow: Tensor) -> tuple[Live, Tracks]:
        """Move tracks from ``frame`` to the next one, dropping those that leave their level.

        Args:
            flow: ``(2, pixels)``, all levels end to end.
            own_flow: The same without the camera's share; it is only recorded.

        Returns:
            The tracks that go on, and those that are complete.
        """
        pixel = self.pixels.index(live.level, *live.xy.round())
        there = live.xy + _columns(flow, pixel)
        margin = there.minimum(_columns(self.pixels.extent, live.level) - there).amin(0)
        inside = (margin > 0).nonzero()[:, 0]
        level, end, there = (
            live.level.index_select(0, inside),
            live.end.index_select(0, inside),
            _columns(there, inside),
        )
        count = int((end == frame + 1).sum())
        move = Move(torch.cat([live.xy, _columns(own_flow, pixel)]), inside[count:])
        complete = Tracks.none(self.length, flow.device)
        if count:
            columns = inside[:count]
            origins = [_columns(move.origin, columns)]
            for earlier in reversed(live.moves):
                columns = earlier.survivors.index_select(0, columns)
                origins.insert(0, _columns(earlier.origin, columns))
            positions, steps = torch.stack(origins).split(2, dim=1)
            path = torch.cat([positions, there[None, :, :count]])
            complete = Tracks(level[:count], end[:count], path.permute(2, 0, 1), steps.permute(2, 0, 1))
        moves = (*live.moves, move)[1 - self.length :]
        return Live(level[count:], end[count:], there[:, count:], moves), complete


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


def _columns(values: Tensor, columns: Tensor) -> Tensor:
    """``values[:, columns]``, but faster."""
    return values.gather(1, columns.expand(len(values), -1))
