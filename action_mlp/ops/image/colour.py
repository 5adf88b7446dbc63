"""Colour spaces."""

import math
from collections.abc import Callable

import torch
from kornia.color import rgb_to_hsv, rgb_to_lab
from torch import Tensor


def _nrgb(rgb: Tensor) -> Tensor:
    total = rgb.sum(-3, keepdim=True)
    return (rgb / total).masked_fill(total == 0, 1 / 3)


def _rgi(rgb: Tensor) -> Tensor:
    return torch.cat([_nrgb(rgb)[..., :2, :, :], rgb.mean(-3, keepdim=True) / 255], dim=-3)


def _lab(rgb: Tensor) -> Tensor:
    lightness, a, b = rgb_to_lab(rgb / 255).unbind(-3)
    return torch.stack([lightness / 100, (a + 128) / 255, (b + 128) / 255], dim=-3)


def _hsv(rgb: Tensor) -> Tensor:
    hue, saturation, value = rgb_to_hsv(rgb / 255).unbind(-3)
    return torch.stack([hue / math.tau, saturation, value], dim=-3)


COLOUR_SPACES: dict[str, Callable[[Tensor], Tensor]] = {
    "nrgb": _nrgb,
    "rgb": lambda rgb: rgb / 255,
    "lab": _lab,
    "hsv": _hsv,
    "rgi": _rgi,
}


def to_colour_space(rgb: Tensor, space: str) -> Tensor:
    """``(..., 3, H, W)`` RGB levels 0..255 to three float32 channels that each span 0..1."""
    return COLOUR_SPACES[space](rgb.float().contiguous())


def unit_bins(values: Tensor, bins: int) -> Tensor:
    """The index of each value among equal bins over 0..1; the last bin includes 1."""
    return (values * bins).long().clamp(0, bins - 1)
