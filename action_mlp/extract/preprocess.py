"""The one preprocessing that files and tensors share."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.stage import Stage
from action_mlp.ops.image.levels import resize, round_levels


class Preprocess(Stage):
    """Brings frames to about ``area_px`` pixels, keeping their shape, and to whole levels 0..255.

    Args:
        enlarge: Resize smaller frames too, so that settings in pixels mean the same for all clips.
        crop: First keep only ``[left, top, right, bottom]``, given as shares of the frame's sides.
        fps: Faster clips keep every so-manyth frame, to come as near to this rate as they can.
        max_frames: A longer clip keeps the features of about so many frames, which bounds memory.
    """

    def __init__(
        self,
        *,
        area_px: int = 76_800,
        enlarge: bool = True,
        crop: Sequence[float] | None = None,
        fps: float = 30.0,
        max_frames: int = 2048,
    ) -> None:
        super().__init__()
        require_positive(area_px=area_px, fps=fps, max_frames=max_frames)
        if crop is not None and not _is_box(crop):
            raise InputError(f"crop must be [left, top, right, bottom], each from 0 to 1; got {crop!r}")
        self.area_px = area_px
        self.crop = None if crop is None else list(crop)
        self.enlarge = enlarge
        self.fps = fps
        self.max_frames = max_frames

    def frame_step(self, fps: float) -> int:
        """Every so-manyth frame of a clip at this rate is used."""
        return max(1, round(fps / self.fps))

    def forward(self, frames: Tensor) -> Tensor:
        """``(T, 3, H, W)``, uint8 or float 0..1, to uint8; or to float if a gradient must pass."""
        if self.crop:
            left, top, right, bottom = self.crop
            frames = frames[..., _part(top, bottom, frames.shape[-2]), _part(left, right, frames.shape[-1])]
        if frames.is_floating_point():
            frames = round_levels(
                (frames.to(torch.promote_types(frames.dtype, torch.float32)) * 255).clamp(0, 255)
            )
            frames = frames if frames.requires_grad else frames.to(torch.uint8)
        height, width = frames.shape[-2:]
        factor = math.sqrt(self.area_px / (height * width))
        factor = factor if self.enlarge else min(factor, 1.0)
        return resize(frames, (max(1, round(height * factor)), max(1, round(width * factor))))


def _is_box(crop: Sequence[float]) -> bool:
    if not isinstance(crop, list | tuple) or [isinstance(x, int | float) for x in crop] != [True] * 4:
        return False
    return 0 <= crop[0] < crop[2] <= 1 and 0 <= crop[1] < crop[3] <= 1


def _part(start: float, stop: float, side: int) -> slice:
    return slice(math.floor(start * side), math.ceil(stop * side))
