"""Reading square windows of any size and direction as small patches.

Points are the last axis throughout, which lets every step run vectorised.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.image.integral import integral_image

_FLOAT32_PIXELS = 1 << 17  # in larger images the rounding of float32 sums would pass for texture


@dataclass(frozen=True)
class AreaTable:
    """Integral images with replicated borders, readable between pixels. Pixel centres are whole numbers."""

    sums: Tensor  # (B, 1, H + 2·margin + 1, W + 2·margin + 1)
    margin: int
    level: Tensor  # (B, 1, 1, 1) taken off every pixel, to keep the sums small

    @staticmethod
    def of(images: Tensor, reach_px: float) -> AreaTable:
        """Prepare ``(B, H, W)`` images for reading up to ``reach_px`` beyond their borders."""
        margin = math.ceil(reach_px) + 2
        if images[0].numel() > _FLOAT32_PIXELS:
            images = images.double()
        level = images.detach().mean((1, 2)).round()[:, None, None, None]
        padded = F.pad(images[:, None] - level, (margin,) * 4, mode="replicate")[:, 0]
        return AreaTable(integral_image(padded)[:, None], margin, level)

    def at(self, x: Tensor, y: Tensor) -> Tensor:
        """The sums above and left of ``(x, y)``, which broadcast to ``(B, rows, columns, P)``."""
        height, width = self.sums.shape[-2:]
        x = (x.to(self.sums.dtype) + (self.margin + 0.5)) * (2 / (width - 1)) - 1
        y = (y.to(self.sums.dtype) + (self.margin + 0.5)) * (2 / (height - 1)) - 1
        grid = F.pad(x[..., None], (0, 1)) + F.pad(y[..., None], (1, 0))  # interleaves in one pass
        sums = F.grid_sample(self.sums, grid.flatten(1, 2), align_corners=True)
        return sums.view(grid.shape[:-1])

    def boxes(self, left: Tensor, top: Tensor, right: Tensor, bottom: Tensor) -> Tensor:
        """The sums inside boxes, shaped as for :meth:`at`."""
        return self.at(right, bottom) - self.at(left, bottom) - self.at(right, top) + self.at(left, top)


def upright_patches(table: AreaTable, xy: Tensor, side: Tensor, size: int, *, snap: bool) -> Tensor:
    """Reduce windows to ``size`` x ``size`` by exact area averaging.

    Args:
        xy: ``(B, P, 2)`` window centres.
        side: ``(B, P)`` window sides in pixels.
        snap: Move the windows to whole pixels.

    Returns:
        ``(B, size, size, P)`` in the dtype of ``side``.
    """
    left, bottom = xy[..., 0] - (side - 1) / 2, xy[..., 1] + (side - 1) / 2
    if snap:  # from the corner that OpenCV rounds, so that even sides fall the same way
        left, bottom = left.round(), bottom.round()
    edges = torch.linspace(0, 1, size + 1, dtype=table.sums.dtype, device=xy.device)[:, None] * side[:, None]
    x, y = (left - 0.5)[:, None] + edges, (bottom - side + 0.5)[:, None] + edges
    cells = table.at(x[:, None], y[:, :, None]).diff(dim=1).diff(dim=2)
    return table.level.addcmul(cells, (size / side).square()[:, None, None]).to(side.dtype)


def turned_patches(table: AreaTable, xy: Tensor, side: Tensor, direction: Tensor, size: int) -> Tensor:
    """Like :func:`upright_patches`, with rows running along the unit vectors ``direction`` ``(B, P, 2)``.

    The cells turn with the window, but each averages an upright square.
    """
    cell = (side / size)[:, None, None]
    steps = torch.arange(size, device=xy.device) - (size - 1) / 2
    along, across = steps[:, None] * cell, steps[:, None, None] * cell
    cos, sin = direction[:, None, None].unbind(-1)
    x = xy[:, None, None, :, 0] + along * cos - across * sin
    y = xy[:, None, None, :, 1] + along * sin + across * cos
    sums = table.boxes(x - cell / 2, y - cell / 2, x + cell / 2, y + cell / 2)
    return (table.level + sums / cell.square()).to(side.dtype)
