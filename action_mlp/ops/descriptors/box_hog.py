"""Histograms of oriented gradients of boxes (Dalal and Triggs 2005)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

WINDOW_PX = 64
CELL_PX = 8
ORIENTATIONS = 9
CELLS = WINDOW_PX // CELL_PX
HOG_LENGTH = (CELLS - 1) ** 2 * 4 * ORIENTATIONS
BLOCK_CLIP = 0.2
BLOCK_FLOOR = 16.0  # summed grey levels; keeps a flat block from being scaled up to a textured one
WINDOWS_AT_ONCE = 16  # so that the intermediate planes stay in the processor's cache


def crop_windows(grey: Tensor, boxes: Tensor) -> Tensor:
    """Stretch ``(N, 4)`` whole-pixel xyxy boxes of an ``(H, W)`` image to ``(N, 64, 64)``, antialiased."""
    image, size = grey[None, None], (WINDOW_PX, WINDOW_PX)
    crops = (image[..., top:bottom, left:right] for left, top, right, bottom in boxes.long().tolist())
    windows = [F.interpolate(crop, size, mode="bilinear", antialias=True) for crop in crops]
    return torch.cat(windows)[:, 0] if windows else grey.new_empty(0, *size)


def window_hog(windows: Tensor) -> Tensor:
    """Describe ``(N, 64, 64)`` windows of grey levels 0..255.

    Orientations are unsigned, in bins centred on 0°, 20°, … with y down, and a magnitude is split
    between the two nearest. Blocks of 2x2 cells are L2-normalised, clipped and normalised again.

    Returns:
        ``(N, 1764)``, ordered by block row, block column, cell row, cell column and orientation.
    """
    cells = torch.cat([_cell_histograms(part) for part in windows.split(WINDOWS_AT_ONCE)])
    blocks = _in_fours(cells)
    length = torch.linalg.vector_norm(blocks, dim=3, keepdim=True)
    clipped = F.normalize(torch.minimum(blocks, BLOCK_CLIP * length), dim=3)
    return (clipped * (length / BLOCK_FLOOR).clamp(max=1)).flatten(1)


def hog_parts(hog: Tensor) -> Tensor:
    """Cut ``(N, 1764)`` into ``(N, 9, 144)``: squares of half the window's side, each of four blocks."""
    blocks = hog.unflatten(1, (CELLS - 1, CELLS - 1, -1))[:, ::2, ::2]  # those that share no cell
    return _in_fours(blocks).flatten(1, 2)


def _in_fours(grid: Tensor) -> Tensor:
    """Join each 2x2 neighbours of ``(N, H, W, D)``, to ``(N, H - 1, W - 1, 4 * D)``."""
    return torch.cat([grid[:, :-1, :-1], grid[:, :-1, 1:], grid[:, 1:, :-1], grid[:, 1:, 1:]], dim=3)


def _cell_histograms(windows: Tensor) -> Tensor:
    padded = F.pad(windows[:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
    dx = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]
    dy = padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    magnitude = torch.addcmul(dx * dx, dy, dy).sqrt_().flatten(1)
    # Bins over the whole circle, folded afterwards: cheaper than a remainder at every pixel.
    position = torch.atan2(dy, dx).mul_(ORIENTATIONS / math.pi).add_(ORIENTATIONS).flatten(1)
    lower = position.trunc()
    upper_share = position.sub_(lower).mul_(magnitude)
    along = torch.arange(WINDOW_PX, device=windows.device) // CELL_PX
    slot = lower.long().add_((along[:, None] * CELLS + along).flatten() * 3 * ORIENTATIONS)

    def summed(votes: Tensor) -> Tensor:
        bins = votes.new_zeros(len(votes), CELLS * CELLS * 3 * ORIENTATIONS).scatter_add_(1, slot, votes)
        first, second, third = bins.view(len(votes), CELLS, CELLS, 3, ORIENTATIONS).unbind(3)
        return first + second + third

    return summed(magnitude - upper_share) + summed(upper_share).roll(1, dims=3)
