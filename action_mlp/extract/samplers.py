"""Stages that choose where, and at which scales, a frame is described."""

from dataclasses import dataclass

import torch
from torch import Tensor

from action_mlp._util.errors import require_not_negative, require_odd, require_positive
from action_mlp.core.stage import Stage
from action_mlp.ops.image.integral import window_sums_at
from action_mlp.ops.motion.grid import constant_count_step, grid_points, scale_from_area


@dataclass(frozen=True)
class Points:
    index: Tensor  # (N,) the mask of each point, ascending
    xy: Tensor  # (N, 2) whole pixels


class Sampler(Stage):
    def forward(self, inside: Tensor) -> Points:
        """Sample ``(T, H, W)`` bool masks. A mask that gets no points is unusable."""
        raise NotImplementedError


class ConstantCountGrid(Sampler):
    """A grid inside the mask, as fine as it takes to get about ``points`` points (Eq. 2)."""

    def __init__(self, *, points: int = 300, whole_step: bool = False) -> None:
        super().__init__()
        require_positive(points=points)
        self.points = points
        self.whole_step = whole_step

    def forward(self, inside: Tensor) -> Points:
        area = torch.stack([mask.count_nonzero() for mask in inside])  # far faster than along axes
        return Points(*grid_points(inside, constant_count_step(area, self.points, whole=self.whole_step)))


class DenseGrid(Sampler):
    """A fixed grid over the whole of every frame in which anything moves."""

    def __init__(self, *, step_px: int = 16) -> None:
        super().__init__()
        require_positive(step_px=step_px)
        self.step_px = step_px

    def forward(self, inside: Tensor) -> Points:
        step = inside.flatten(1).any(1) * self.step_px
        return Points(*grid_points(torch.ones_like(inside), step))


class MaskScales(Stage):
    """Two SURF scales a point: from the motion around it (Eq. 3) and in its frame (Eq. 4).

    Args:
        window: The side of the square in which local motion is counted.
        full_fraction: The share of the frame at which the global scale stops growing.
    """

    def __init__(
        self,
        *,
        local_min: float = 1.2,
        local_add: float = 1.2,
        global_min: float = 2.4,
        global_add: float = 2.4,
        window: int = 41,
        full_fraction: float = 0.1953125,
    ) -> None:
        super().__init__()
        require_positive(local_min=local_min, global_min=global_min, full_fraction=full_fraction)
        require_not_negative(local_add=local_add, global_add=global_add)
        require_odd(window=window)
        self.local_min = local_min
        self.local_add = local_add
        self.global_min = global_min
        self.global_add = global_add
        self.window = window
        self.full_fraction = full_fraction

    def forward(self, masks: Tensor, points: Points) -> Tensor:
        """``(N, 2)``: the local and the global scale."""
        near = window_sums_at(masks, self.window, points.index, points.xy)
        local = scale_from_area(near, self.window**2, self.local_min, self.local_add)
        full_area = self.full_fraction * masks.shape[1] * masks.shape[2]
        whole = scale_from_area(masks.sum((1, 2)), full_area, self.global_min, self.global_add)
        return torch.stack([local, whole[points.index]], dim=1)
