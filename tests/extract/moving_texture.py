"""Synthetic frames whose motion is known."""

import cv2
import numpy as np
import torch

from action_mlp.extract.base import Frames


def texture(height, width, seed=0):
    noise = np.random.default_rng(seed).random((height, width), dtype=np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 1.5)
    return torch.from_numpy(cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX)).round()


def panning(count, height, width, dx=2, dy=1):
    """``(count, height, width)`` grey frames whose content moves by ``(dx, dy)`` a frame."""
    scene = texture(height + count * abs(dy), width + count * abs(dx))
    return torch.stack([scene.roll((t * dy, t * dx), (0, 1))[:height, :width] for t in range(count)])


def as_frames(grey):
    return Frames(grey[:, None].expand(-1, 3, -1, -1).to(torch.uint8))
