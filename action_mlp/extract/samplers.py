"""Stages that choose where, and at which scales, a frame is described."""

from dataclasses import dataclass

import torch
from torch import Tensor

from action_mlp._util.errors import require_not_negative, require_odd, require_positive
from action_mlp.core.stage import Stage
from action_mlp.ops.image.integral import window_sums_at
from action_mlp.ops.motion.grid import constant_count_step, grid_points, membership, scale_from_area

_LEAST_WEIGHT = 0.05  # a soft mask is nowhere zero, and fainter points are not worth describing


@dataclass(frozen=True)
class Points:
    """Points on ``(..., H, W)`` masks. How many there are, and where, is discrete.

    Example:
        >>> masks = torch.zeros(2, 3, 8, 8)  # two clips of three masks
        >>> masks[1, 2, :2, :2] = 1
        >>> points = ConstantCountGrid(points=1)(masks)
        >>> points.xy.tolist(), [int(at) for at in torch.unravel_index(points.index, (2, 3))]
        ([[1, 1]], [1, 2])
    """

    index: Tensor  # (N,) the mask of each point, ascending; it counts through all leading axes
    xy: Tensor  # (N, 2) whole pixels
    weight: Tensor | None = None  # (N,) how far each point is inside its mask, if the grid is soft
    step: Tensor | None = None  # (...) pixels between the points of each mask


class Sampler(Stage):
    """Chooses points on masks.

    Example:
        >>> class Everywhere(Sampler):
        ...     def forward(self, masks):
        ...         index, y, x = masks.flatten(0, -3).nonzero(as_tuple=True)
        ...         return Points(index, torch.stack([x, y], dim=1))
        >>> Everywhere()(torch.eye(2)[None]).xy.tolist()
        [[0, 0], [1, 1]]
    """

    temperature = 0.0  # an extractor hands on bool masks, unless this is above zero

    @property
    def differentiable(self) -> bool:
        return True

    def forward(self, masks: Tensor) -> Points:
        """Sample ``(..., T, H, W)`` masks, bool or 0..1. A mask that gets no points is unusable."""
        raise NotImplementedError


class ConstantCountGrid(Sampler):
    """A grid inside the mask, as fine as it takes to get about ``points`` points (Eq. 2).

    Args:
        whole_step: Round the step down, which leaves it without a gradient.
        temperature: At zero, a pixel is inside where the mask is above ½. Above zero it is partly
            inside, and the step and the points' weights have gradients with respect to the mask.

    Example:
        >>> masks = torch.full((2, 1, 20, 20), 0.5, requires_grad=True)  # (B, T, H, W)
        >>> points = ConstantCountGrid(points=8, temperature=0.2)(masks)
        >>> points.step.tolist(), points.weight.sum().item(), points.weight.requires_grad
        ([[5.0], [5.0]], 16.0, True)
    """

    def __init__(self, *, points: int = 300, whole_step: bool = False, temperature: float = 0.0) -> None:
        super().__init__()
        require_positive(points=points)
        require_not_negative(temperature=temperature)
        self.points = points
        self.whole_step = whole_step
        self.temperature = temperature

    def forward(self, masks: Tensor) -> Points:
        inside = membership(masks, self.temperature)
        step = constant_count_step(inside.sum((-2, -1)), self.points, whole=self.whole_step)
        inside = inside.flatten(0, -3)
        index, xy = grid_points(inside, step.flatten(), least=_LEAST_WEIGHT)
        return Points(index, xy, inside[index, xy[:, 1], xy[:, 0]] if self.temperature else None, step)


class DenseGrid(Sampler):
    """A fixed grid over the whole of every frame in which anything moves.

    Example:
        >>> masks = torch.zeros(2, 32, 48)
        >>> masks[1, 0, 0] = 1
        >>> DenseGrid(step_px=16)(masks).index.tolist()
        [1, 1, 1, 1, 1, 1]
    """

    def __init__(self, *, step_px: int = 16) -> None:
        super().__init__()
        require_positive(step_px=step_px)
        self.step_px = step_px

    def forward(self, masks: Tensor) -> Points:
        step = (masks.amax((-2, -1)) > 0.5) * self.step_px
        whole = step.new_ones(()).expand(step.numel(), *masks.shape[-2:])
        return Points(*grid_points(whole, step.flatten()), step=step)


class MaskScales(Stage):
    """Two SURF scales a point: from the motion around it (Eq. 3) and in its frame (Eq. 4).

    They have gradients with respect to the mask.

    Args:
        window: The side of the square in which local motion is counted.
        full_fraction: The share of the frame at which the global scale stops growing.

    Example:
        >>> masks = torch.ones(1, 1, 60, 60)
        >>> MaskScales()(masks, ConstantCountGrid(points=1)(masks))
        tensor([[2.4000, 4.8000]])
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

    @property
    def differentiable(self) -> bool:
        return True

    @property
    def largest(self) -> float:
        """No scale is above this."""
        return float(max(self.local_min + self.local_add, self.global_min + self.global_add))

    def forward(self, masks: Tensor, points: Points) -> Tensor:
        """``(N, 2)``: the local and the global scale of the points on ``(..., T, H, W)`` masks."""
        masks = masks.flatten(0, -3)
        near = window_sums_at(masks, self.window, points.index, points.xy)
        local = scale_from_area(near, self.window**2, self.local_min, self.local_add)
        full_area = self.full_fraction * masks.shape[1] * masks.shape[2]
        whole = scale_from_area(masks.sum((1, 2)), full_area, self.global_min, self.global_add)
        return torch.stack([local, whole[points.index]], dim=1)
