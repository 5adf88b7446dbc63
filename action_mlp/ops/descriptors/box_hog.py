"""Histograms of oriented gradients of boxes (Dalal and Triggs 2005)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.descriptors.orientation import central_differences

SMALLEST_SIDE_PX = 8  # of a box that is worth describing
WINDOW_PX = 64
CELL_PX = 8
ORIENTATIONS = 9
CELLS = WINDOW_PX // CELL_PX
HOG_LENGTH = (CELLS - 1) ** 2 * 4 * ORIENTATIONS
BLOCK_CLIP = 0.2
BLOCK_FLOOR = 16.0  # summed grey levels; keeps a flat block from being scaled up to a textured one


def crop_windows(grey: Tensor, frame: Tensor, boxes: Tensor) -> Tensor:
    """Stretch boxes to ``(M, 64, 64)``, each as ``interpolate`` would with bilinear antialiasing.

    Args:
        grey: ``(N, H, W)``.
        frame: ``(M,)``, the image of each box.
        boxes: ``(M, 4)`` xyxy, whole pixels.
    """
    _, height, width = grey.shape
    left, top, right, bottom = boxes.T
    rows = _stretched(grey.reshape(-1, width), frame * height, top, bottom, height)
    first = torch.arange(len(boxes), device=grey.device) * width
    return _stretched(rows.mT.reshape(-1, WINDOW_PX), first, left, right, width).mT


def _stretched(lines: Tensor, first: Tensor, start: Tensor, stop: Tensor, longest: int) -> Tensor:
    """``(M, 64, D)`` from the ``(L, D)`` lines ``first + start`` to ``first + stop`` of each box."""
    side = (stop - start)[:, None, None]
    centre = (torch.arange(WINDOW_PX, device=lines.device)[:, None] + 0.5) * (side / WINDOW_PX)
    reach = (side / WINDOW_PX).clamp(min=1)
    taps = torch.arange(max(2, math.ceil(2 * longest / WINDOW_PX)), device=lines.device)
    line = (centre - reach + 0.5).floor().relu() + taps
    weights = F.normalize((1 - (line + 0.5 - centre).abs() / reach).relu() * (line < side), p=1, dim=2)
    at = line.minimum(side - 1).long() + (first + start.long())[:, None, None]
    mixed = F.embedding_bag(at.flatten(0, 1), lines, per_sample_weights=weights.flatten(0, 1), mode="sum")
    return mixed.view(len(first), WINDOW_PX, lines.shape[1])


def window_hog(windows: Tensor) -> Tensor:
    """Describe ``(N, 64, 64)`` windows of grey levels 0..255.

    Orientations are unsigned, in bins centred on 0°, 20°, … with y down, and a magnitude is split
    between the two nearest. Blocks of 2x2 cells are L2-normalised, clipped and normalised again.

    Returns:
        ``(N, 1764)``, ordered by block row, block column, cell row, cell column and orientation.
    """
    blocks = _in_fours(_cell_histograms(windows))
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
    dx, dy = central_differences(windows[:, None], border="replicate")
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
