"""Stages that turn flow into masks."""

from dataclasses import dataclass

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_not_negative, require_odd, require_positive
from action_mlp.core.stage import Stage
from action_mlp.ops.image.planes import planes_at_once
from action_mlp.ops.image.soft import refuse_gradient
from action_mlp.ops.learning.robust import affine_part
from action_mlp.ops.motion.masks import base_masks, motion_masks, remove_outliers

FLOWS_PER_MASK = 3
HARD_MASKS = "a mask's thresholds have no gradient at temperature 0"

_SLICE_FRAMES = 4  # more would spill out of a processor's cache


@dataclass(frozen=True)
class Masks:
    """What :class:`MotionMasks` finds.

    Example:
        >>> MotionMasks()(torch.full((4, 2, 8, 8), 3.0)).noisy  # all of the frame moves
        tensor([True, True])
    """

    values: Tensor  # (..., T, H, W), 0..1
    noisy: Tensor  # (..., T) bool: all three base masks were noisy


class BaseMasks(Stage):
    """Marks the pixels that move. A ``temperature`` above zero, in pixels, makes the masks soft.

    Example:
        >>> flow = torch.zeros(4, 5, 2, 1, 3)  # (B, T, 2, H, W)
        >>> flow[..., 0, 0, 1] = 2
        >>> BaseMasks()(flow)[0, 0]
        tensor([[0., 1., 0.]])
    """

    def __init__(self, *, threshold_px: Tensor | float = 1.0, temperature: float = 0.0) -> None:
        super().__init__()
        require_not_negative(temperature=temperature)
        require_positive(threshold_px=threshold_px)
        self.threshold_px = threshold_px
        self.temperature = temperature

    @property
    def differentiable(self) -> bool:
        return self.temperature > 0

    def forward(self, flow: Tensor) -> Tensor:
        """``(..., T, 2, H, W)`` to ``(..., T, H, W)``."""
        return _soft_or_refused(base_masks(flow, self.threshold_px, self.temperature), self)


class MotionMasks(Stage):
    """Method A's cleaned motion masks, one for every three consecutive flow fields.

    ``threshold_px``, ``relative``, ``noisy_fraction`` and ``sigmas`` may be tensors or parameters; they
    and the flow get gradients when ``temperature`` is above zero.

    Args:
        threshold_px: Flow above this is motion.
        relative: Raise each field's threshold by so many times its RMS speed, in quadrature.
        remove_camera_motion: First take off the pan, zoom and roll that most of each field follows.
        noisy_fraction: A field in which more of the frame moves is left out.
        window: The side of the square in which moving pixels are counted.
        sigmas: Pixels whose count is so many deviations below the mean are deleted (Eq. 1).
        temperature: The width of the threshold's sigmoid, in pixels. It softens the other steps too.

    Example:
        >>> flow = torch.full((2, 5, 2, 48, 64), 3.0)  # (B, T, 2, H, W): the camera pans
        >>> flow[..., 10:30, 10:30] = 0  # and follows a square
        >>> masks = MotionMasks(remove_camera_motion=True)(flow).values
        >>> masks.shape, masks[0, 0, 20, 20].item(), masks[0, 0, 40, 50].item()
        (torch.Size([2, 3, 48, 64]), 1.0, 0.0)
    """

    def __init__(
        self,
        *,
        threshold_px: Tensor | float = 1.0,
        relative: Tensor | float | None = None,
        remove_camera_motion: bool = False,
        noisy_fraction: Tensor | float = 0.1953125,
        window: int = 11,
        sigmas: Tensor | float = 2.0,
        temperature: float = 0.0,
    ) -> None:
        super().__init__()
        require_not_negative(temperature=temperature, relative=0 if relative is None else relative)
        require_positive(threshold_px=threshold_px, noisy_fraction=noisy_fraction, sigmas=sigmas)
        require_odd(window=window)
        self.threshold_px = threshold_px
        self.relative = relative
        self.remove_camera_motion = remove_camera_motion
        self.noisy_fraction = noisy_fraction
        self.window = window
        self.sigmas = sigmas
        self.temperature = temperature

    @property
    def differentiable(self) -> bool:
        return self.temperature > 0

    def forward(self, flow: Tensor, stride: int = 1) -> Masks:
        """``(..., T, 2, H, W)``, T at least 3, to every ``stride``-th of its ``T - 2`` masks."""
        if flow.ndim < 4 or flow.shape[-4] < FLOWS_PER_MASK:
            raise InputError(f"a mask needs (..., T, 2, H, W) flow with T from 3, got {tuple(flow.shape)}")
        at_once = planes_at_once(flow, _SLICE_FRAMES)
        base = torch.cat([self._base(some) for some in flow.split(at_once, -4)], -3)
        triples = base.unfold(-3, FLOWS_PER_MASK, stride).movedim(-1, -3)
        values, noisy = zip(*map(self._cleaned, triples.split(at_once, -4)), strict=True)
        return Masks(_soft_or_refused(torch.cat(values, -3), self), torch.cat(noisy, -1))

    def _base(self, flow: Tensor) -> Tensor:
        if self.remove_camera_motion:
            flow = flow - affine_part(flow, noise=0.1, stride=max(1, min(flow.shape[-2:]) // 20))
        return base_masks(flow, self.threshold_px, self.temperature, self.relative)

    def _cleaned(self, triples: Tensor) -> tuple[Tensor, Tensor]:
        united, noisy = motion_masks(triples, self.noisy_fraction, self.temperature)
        return remove_outliers(united, self.window, self.sigmas, self.temperature), noisy


def _soft_or_refused(masks: Tensor, stage: Stage) -> Tensor:
    """Hard masks would leave their thresholds without a gradient, and say nothing."""
    if stage.differentiable:
        return masks
    thresholds = (value for value in stage.settings().values() if isinstance(value, Tensor))
    return refuse_gradient(masks, *thresholds, why=HARD_MASKS)
