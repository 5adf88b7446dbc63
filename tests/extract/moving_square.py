"""A synthetic clip whose moving region is known."""

import torch
import torch.nn.functional as F

from action_mlp.extract.base import Frames


def blotches(height, width, generator):
    coarse = torch.rand(1, 3, height // 4 + 2, width // 4 + 2, generator=generator)
    return F.interpolate(coarse, (height, width), mode="bilinear")[0] * 255


def moving_square(count, size=(72, 96), side=24, corner=(20, 10), speed=2, noise=0.0):
    """A textured square that slides right over a textured background, and its ``(T, H, W)`` masks."""
    generator = torch.Generator().manual_seed(0)
    rgb = blotches(*size, generator).repeat(count, 1, 1, 1)
    square = blotches(side, side, generator)
    masks = torch.zeros(count, *size, dtype=torch.bool)
    for t in range(count):
        top, left = corner[0], corner[1] + speed * t
        rgb[t, :, top : top + side, left : left + side] = square
        masks[t, top : top + side, left : left + side] = True
    rgb += noise * torch.randn(rgb.shape, generator=generator)
    return Frames(rgb.round().clamp(0, 255).to(torch.uint8)), masks
