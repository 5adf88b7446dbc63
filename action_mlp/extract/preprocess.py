"""The one preprocessing that files and tensors share."""

import math

import torch
from torch import Tensor

from action_mlp.errors import require_positive
from action_mlp.ops.image import resize, round_levels
from action_mlp.stage import Stage


class Preprocess(Stage):
    """Brings frames to about ``area_px`` pixels, keeping their shape, and to whole levels 0..255.

    Args:
        enlarge: Resize smaller frames too, so that settings in pixels mean the same for all clips.
    """

    def __init__(self, *, area_px: int = 76_800, enlarge: bool = True) -> None:
        super().__init__()
        require_positive(area_px=area_px)
        self.area_px = area_px
        self.enlarge = enlarge

    def forward(self, frames: Tensor) -> Tensor:
        """``(T, 3, H, W)``, uint8 or float 0..1, to uint8; or to float if a gradient must pass."""
        if frames.is_floating_point():
            frames = round_levels(
                (frames.to(torch.promote_types(frames.dtype, torch.float32)) * 255).clamp(0, 255)
            )
            frames = frames if frames.requires_grad else frames.to(torch.uint8)
        height, width = frames.shape[-2:]
        factor = math.sqrt(self.area_px / (height * width))
        factor = factor if self.enlarge else min(factor, 1.0)
        return resize(frames, (max(1, round(height * factor)), max(1, round(width * factor))))
