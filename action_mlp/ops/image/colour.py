"""Colour spaces, and histograms of regions."""

import math
from collections.abc import Callable, Sequence

import torch
from kornia.color import rgb_to_hsv, rgb_to_lab
from torch import Tensor


def _nrgb(rgb: Tensor) -> Tensor:
    total = rgb.sum(0)
    return (rgb / total).masked_fill(total == 0, 1 / 3)


def _rgi(rgb: Tensor) -> Tensor:
    return torch.cat([_nrgb(rgb)[:2], rgb.mean(0, keepdim=True) / 255])


def _lab(rgb: Tensor) -> Tensor:
    lightness, a, b = rgb_to_lab(rgb / 255)
    return torch.stack([lightness / 100, (a + 128) / 255, (b + 128) / 255])


def _hsv(rgb: Tensor) -> Tensor:
    hue, saturation, value = rgb_to_hsv(rgb / 255)
    return torch.stack([hue / math.tau, saturation, value])


COLOUR_SPACES: dict[str, Callable[[Tensor], Tensor]] = {
    "nrgb": _nrgb,
    "rgb": lambda rgb: rgb / 255,
    "lab": _lab,
    "hsv": _hsv,
    "rgi": _rgi,
}


def to_colour_space(rgb: Tensor, space: str) -> Tensor:
    """``(3, H, W)`` RGB levels 0..255 to three float32 channels that each span 0..1."""
    return COLOUR_SPACES[space](rgb.float().contiguous())


def unit_bins(values: Tensor, bins: int) -> Tensor:
    """The index of each value among equal bins over 0..1; the last bin includes 1."""
    return (values * bins).long().clamp(0, bins - 1)


def region_counts(bin_index: Tensor, bins: int, labels: Tensor) -> Tensor:
    """``(R, bins)`` float32 counts of the ``(..., H, W)`` bin indices under ``(H, W)`` labels."""
    count = int(labels.max()) + 1
    return (labels * bins + bin_index).flatten().bincount(minlength=count * bins).view(count, bins).float()


def colour_counts(image: Tensor, labels: Tensor, bins: Sequence[int]) -> Tensor:
    """Count each region's colours.

    Args:
        image: ``(C, H, W)`` in 0..1.
        labels: ``(H, W)`` regions.
        bins: One bin count for each histogram that a channel gets.

    Returns:
        ``(R, C * sum(bins))``, ordered by bin count, channel and bin.
    """
    channel = torch.arange(len(image), device=image.device)[:, None, None]
    return torch.cat(
        [region_counts(unit_bins(image, n) + channel * n, len(image) * n, labels) for n in bins], dim=1
    )
