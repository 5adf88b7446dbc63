"""Resizing and grey conversion, rounded alike for every kind of input."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

LUMA = (0.299, 0.587, 0.114)
_FLOATS_AT_ONCE = 2**26  # a whole run of 4K frames would take 1.6 GB on each thread


def round_levels(image: Tensor) -> Tensor:
    """Round to whole grey levels, letting gradients pass as if nothing had been rounded.

    Float64 that carries a gradient is not rounded, so that finite differences agree with that gradient.
    """
    if _is_exact(image):
        return image
    rounded = image.detach().round()
    return rounded + (image - image.detach()) if image.requires_grad else rounded


def join_frames(parts: Sequence[Tensor]) -> Tensor:
    """Concatenate ``(T, 3, H, W)`` runs, with channels last in memory: decoders and resizing want them so."""
    return torch.cat([part.movedim(1, -1) for part in parts]).movedim(-1, 1)


def resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Resize with an antialiased bilinear filter, to whole levels.

    Args:
        images: ``(T, C, H, W)``, uint8, or float holding whole levels 0..255.
        size: The new ``(height, width)``.

    Returns:
        The same dtype. Float input gets the values that uint8 input gets, and a gradient.

    Example:
        >>> resize(torch.zeros(1, 3, 48, 64, dtype=torch.uint8), (24, 32)).shape
        torch.Size([1, 3, 24, 32])
    """
    if tuple(images.shape[-2:]) == size:
        return images
    if _is_exact(images):
        return _filtered(images, size)
    if images.device.type == "cpu":
        packed = images.to(torch.uint8).movedim(1, -1).contiguous().movedim(-1, 1)  # channels last
        levels = _filtered(packed, size).to(images.dtype)
    else:
        parts = images.detach().split(max(1, _FLOATS_AT_ONCE // images.shape[1:].numel()))
        levels = torch.cat([_filtered_like_bytes(part, size) for part in parts])
    if not images.requires_grad:
        return levels
    smooth = _filtered(images, size)
    return levels + (smooth - smooth.detach())


def _filtered(values: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(values, size, mode="bilinear", antialias=True)


def _filtered_like_bytes(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Only CPUs filter uint8. They go along rows and then down columns, and round halves up after each."""
    rows = _filtered(images.float(), (images.shape[2], size[1])).add_(0.5).floor_()
    return _filtered(rows, size).add_(0.5).floor_().to(images.dtype)


def halved(planes: Tensor) -> Tensor:
    """The float mean of each 2x2 square of ``(..., H, W)``; on a CPU, two sums are faster than pooling."""
    rows = planes[..., ::2, :].to(torch.promote_types(planes.dtype, torch.float32)) + planes[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def to_grey(rgb: Tensor) -> Tensor:
    """Turn ``(..., 3, H, W)`` RGB levels into ``(..., H, W)`` float grey levels, whole and 0..255.

    Example:
        >>> to_grey(torch.tensor([255, 0, 0], dtype=torch.uint8).view(3, 1, 1))
        tensor([[76.]])
    """
    dtype = rgb.dtype if rgb.is_floating_point() else torch.float32
    red, green, blue = (
        plane.to(dtype, copy=True).mul_(share) for plane, share in zip(rgb.unbind(-3), LUMA, strict=True)
    )
    return round_levels(red.add_(green).add_(blue))


def _is_exact(image: Tensor) -> bool:
    return image.requires_grad and image.dtype == torch.float64
