"""Integral images and the box sums that they make cheap."""

import cv2
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.planes import each_plane, suits_opencv


def integral_image(images: Tensor) -> Tensor:
    """``(..., H, W)`` floats to ``(..., H + 1, W + 1)``: entry (y, x) sums all above y and left of x."""
    if not suits_opencv(images):
        return F.pad(images, (1, 0, 1, 0)).cumsum(-1).cumsum(-2)
    size = images.shape[-2] + 1, images.shape[-1] + 1
    return each_plane(images, lambda image, sums: cv2.integral(image, sums, cv2.CV_32F), size)


def window_sums(images: Tensor, side: int) -> Tensor:
    """Sum ``(..., H, W)`` over the odd ``side`` x ``side`` window around each pixel, zero outside."""
    sums = integral_image(F.pad(images, (side // 2,) * 4))
    rows = sums[..., side:, :] - sums[..., :-side, :]
    return rows[..., side:] - rows[..., :-side]


def window_sums_at(images: Tensor, side: int, index: Tensor, xy: Tensor) -> Tensor:
    """:func:`window_sums` at a few pixels only: image ``index`` ``(N,)``, whole ``xy`` ``(N, 2)``."""
    sums = integral_image(images)
    height, width = images.shape[1:]
    left, top = (xy - side // 2).clamp(min=0).unbind(1)
    right, bottom = (xy + side // 2 + 1).unbind(1)
    right, bottom = right.clamp(max=width), bottom.clamp(max=height)
    return (sums[index, bottom, right] - sums[index, top, right]) - (
        sums[index, bottom, left] - sums[index, top, left]
    )
