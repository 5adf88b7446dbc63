"""Filters that treat each ``(H, W)`` plane of a float tensor alone.

Each is differentiable torch on any device. On a CPU, when no gradient is wanted, OpenCV's routine
for the same step runs instead: it is several times faster and agrees within rounding.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from kornia.filters import median_blur
from torch import Tensor

_SLICE_PIXELS = 320 * 240  # of one clip: so many stay in a processor's cache


def constant(values: Sequence[float], like: Tensor) -> Tensor:
    """``values`` in the dtype and on the device of ``like``. They are uploaded once: never change them."""
    return _uploaded(tuple(values), like.dtype, like.device)


@lru_cache(maxsize=256)
def _uploaded(values: tuple[float, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # a later call may want gradients
        return torch.tensor(values, dtype=dtype, device=device)


def planes_at_once(planes: Tensor, frames: int = 1) -> int:
    """How many of each clip's ``(..., H, W)`` planes have the pixels of so many 320x240 ``frames``.

    Dense steps go through time in such slices, all clips of a batch together. So the batch size, and
    not the device, decides how much an operator is given and how much memory it takes.
    """
    return max(1, frames * _SLICE_PIXELS // (planes.shape[-2] * planes.shape[-1]))


def wants_gradient(values: Tensor) -> bool:
    return values.requires_grad and torch.is_grad_enabled()


def suits_opencv(values: Tensor) -> bool:
    """Whether an OpenCV routine may stand in for torch on this tensor."""
    return values.device.type == "cpu" and values.dtype == torch.float32 and not wants_gradient(values)


def gaussian_taps(radius: int, sigma: float) -> list[float]:
    """``2 * radius + 1`` weights that sum to one."""
    taps = [math.exp(-(x * x) / (2 * sigma * sigma)) for x in range(-radius, radius + 1)]
    total = sum(taps)
    return [tap / total for tap in taps]


def separable(
    planes: Tensor, across: Sequence[float], down: Sequence[float], *, mirror: bool = False
) -> Tensor:
    """Correlate ``(..., H, W)`` with an odd number of taps along each axis.

    Borders are replicated, or with ``mirror`` reflected about the outermost pixel.
    """
    height, width = planes.shape[-2:]
    pad_x, pad_y = len(across) // 2, len(down) // 2
    mirror = mirror and pad_x < width and pad_y < height
    if suits_opencv(planes):
        taps = np.array(across, np.float32), np.array(down, np.float32)
        border = cv2.BORDER_REFLECT_101 if mirror else cv2.BORDER_REPLICATE
        return each_plane(planes, lambda src, dst: cv2.sepFilter2D(src, -1, *taps, dst, borderType=border))
    stack = planes.reshape(1, -1, height, width)
    count = stack.shape[1]
    stack = F.pad(stack, (pad_x, pad_x, pad_y, pad_y), mode="reflect" if mirror else "replicate")
    stack = F.conv2d(stack, constant(down, planes)[:, None].expand(count, 1, -1, 1), groups=count)
    stack = F.conv2d(stack, constant(across, planes).expand(count, 1, 1, -1), groups=count)
    return stack.reshape(planes.shape)


def bilinear(planes: Tensor, size: tuple[int, int]) -> Tensor:
    """Resize ``(..., H, W)`` to ``(height, width)`` about pixel centres, without antialiasing."""
    if planes.shape[-2:] == size:
        return planes
    if suits_opencv(planes):
        return each_plane(planes, lambda src, dst: cv2.resize(src, size[::-1], dst), size)
    stack = planes.reshape(-1, 1, *planes.shape[-2:])
    return F.interpolate(stack, size, mode="bilinear").reshape(*planes.shape[:-2], *size)


def median(planes: Tensor, side: int) -> Tensor:
    """The median of each odd ``side`` x ``side`` window of ``(..., H, W)``, with replicated borders."""
    if side == 1:
        return planes
    if suits_opencv(planes) and side <= 5:  # OpenCV's larger windows take 8-bit input only
        return each_plane(planes, lambda src, dst: cv2.medianBlur(src, side, dst))
    stack = planes.reshape(-1, 1, *planes.shape[-2:])
    return median_blur(stack, side, border_type="replicate").reshape(planes.shape)


def corner_strength(grey: Tensor) -> Tensor:
    """The smaller eigenvalue of the structure tensor (3x3 Sobel, 3x3 block) of ``(..., H, W)``."""
    if suits_opencv(grey):
        return each_plane(grey, lambda src, dst: cv2.cornerMinEigenVal(src, 3, dst))
    slope, smooth, block = (-1.0, 0.0, 1.0), (1 / 12, 2 / 12, 1 / 12), (1.0, 1.0, 1.0)
    dx, dy = separable(grey, slope, smooth, mirror=True), separable(grey, smooth, slope, mirror=True)
    xx, xy, yy = separable(torch.stack([dx * dx, dx * dy, dy * dy]), block, block, mirror=True)
    return (xx + yy) / 2 - torch.hypot((xx - yy) / 2, xy)


def polar(dx: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
    """The length of ``(..., H, W)`` vectors, and their angle, 0..2π from x towards y.

    OpenCV's angles are within 0.01° of torch's.
    """
    if suits_opencv(dx) and suits_opencv(dy):
        length, angle = dx.new_empty(dx.shape), dx.new_empty(dx.shape)
        if dx.numel():
            x, y, lengths, angles = (
                _arrays(one).reshape(-1, dx.shape[-1]) for one in (dx, dy, length, angle)
            )
            cv2.cartToPolar(x, y, lengths, angles)
        return length, angle
    moves = dx.abs() + dy.abs() > 1e-12
    dx = dx.where(moves, 1.0)  # neither has a gradient at zero
    return torch.hypot(dx, dy) * moves, torch.atan2(dy, dx) % math.tau


def _arrays(planes: Tensor) -> np.ndarray:
    return planes.detach().contiguous().numpy().reshape(-1, *planes.shape[-2:])


def each_plane(
    planes: Tensor, write: Callable[[np.ndarray, np.ndarray], object], size: tuple[int, int] | None = None
) -> Tensor:
    """Let an OpenCV routine ``write(source, result)`` each plane of a CPU tensor."""
    results = planes.new_empty(*planes.shape[:-2], *(size or planes.shape[-2:]))
    for source, result in zip(_arrays(planes), _arrays(results), strict=True):
        write(source, result)
    return results
