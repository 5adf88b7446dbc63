"""Stages that turn flow into masks."""

from dataclasses import dataclass

from torch import Tensor

from action_mlp._util.errors import require_not_negative, require_odd, require_positive
from action_mlp.core.stage import Stage
from action_mlp.ops.motion.masks import base_masks, motion_masks, remove_outliers

FLOWS_PER_MASK = 3


@dataclass(frozen=True)
class Masks:
    values: Tensor  # (..., T, H, W), 0..1
    noisy: Tensor  # (..., T) bool: all three base masks were noisy


class BaseMasks(Stage):
    """Marks the pixels that move. A ``temperature`` above zero, in pixels, makes the masks soft."""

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
        return base_masks(flow, self.threshold_px, self.temperature)


class MotionMasks(Stage):
    """Method A's cleaned motion masks, one for every three consecutive flow fields.

    ``threshold_px``, ``noisy_fraction`` and ``sigmas`` may be tensors or parameters; they and the
    flow get gradients when ``temperature`` is above zero.
    """

    def __init__(
        self,
        *,
        threshold_px: Tensor | float = 1.0,
        noisy_fraction: Tensor | float = 0.1953125,
        window: int = 11,
        sigmas: Tensor | float = 2.0,
        temperature: float = 0.0,
    ) -> None:
        super().__init__()
        require_not_negative(temperature=temperature)
        require_positive(threshold_px=threshold_px, noisy_fraction=noisy_fraction, sigmas=sigmas)
        require_odd(window=window)
        self.threshold_px = threshold_px
        self.noisy_fraction = noisy_fraction
        self.window = window
        self.sigmas = sigmas
        self.temperature = temperature

    @property
    def differentiable(self) -> bool:
        return self.temperature > 0

    def forward(self, flow: Tensor, stride: int = 1) -> Masks:
        """``(..., T, 2, H, W)``, T at least 3, to every ``stride``-th of its ``T - 2`` masks."""
        base = base_masks(flow, self.threshold_px, self.temperature)
        triples = base.unfold(-3, FLOWS_PER_MASK, stride).movedim(-1, -3)
        united, noisy = motion_masks(triples, self.noisy_fraction, self.temperature)
        return Masks(remove_outliers(united, self.window, self.sigmas, self.temperature), noisy)
