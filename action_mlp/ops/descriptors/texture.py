"""Dense descriptors of frames' look. Each comes as an ``(N, h, w, D)`` grid."""

import torch
from kornia.color import rgb_to_lab
from torch import Tensor

from action_mlp.ops.descriptors.orientation import gradient_pools
from action_mlp.ops.image.levels import halved
from action_mlp.ops.image.planes import constant
from action_mlp.ops.image.soft import safe_sqrt

CELLS = 4  # a side of each patch
SIFT_LENGTH, COLOUR_LENGTH = 8 * CELLS**2, 6 * 4
_CELL_PX = 4
_BIN_FLOOR = 0.1  # grey levels; it makes flat patches alike, and not noise
_LAB_GAINS = (1 / 100, 10 / 255, 10 / 255)  # a and b use little of their range
_LAB_OFFSETS = (0.0, 5 / 255, 5 / 255)


def root_sift(grey: Tensor, stride: int) -> Tensor:
    """Upright RootSIFT without its Gaussian window, every ``stride`` cells of ``(N, H, W)`` grey levels."""
    patches = _patches(gradient_pools(grey, _CELL_PX) / _CELL_PX**2 + _BIN_FLOOR, CELLS, stride)
    return (patches / patches.sum(3, keepdim=True)).sqrt_()


def colour_moments(rgb: Tensor, stride: int) -> Tensor:
    """The mean and twice the deviation of Lab in those patches' inner 2x2 cells, of ``(N, 3, H, W)`` RGB."""
    lab = rgb_to_lab(halved(rgb).contiguous() / 255)  # video has colour at half size anyway
    gains, offsets = (constant(values, lab)[:, None, None] for values in (_LAB_GAINS, _LAB_OFFSETS))
    lab = torch.addcmul(offsets, lab, gains)
    mean, square = halved(lab), halved(lab.square())
    cells = torch.cat([mean, 2 * safe_sqrt((square - mean.square()).relu())], dim=1)
    return _patches(cells[..., 1:-1, 1:-1].movedim(1, 3), 2, stride)


def patch_centres(grid: Tensor, size: tuple[int, int], stride: int) -> Tensor:
    """``(h * w, 2)`` for a grid from images of ``size``: ``(x, y)`` as shares of their sides."""
    y, x = (
        (torch.arange(count, device=grid.device) * stride + CELLS / 2) * (_CELL_PX / side)
        for count, side in zip(grid.shape[1:3], size, strict=True)
    )
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2).flatten(0, 1)


def _patches(cells: Tensor, side: int, stride: int) -> Tensor:
    return cells.unfold(1, side, stride).unfold(2, side, stride).flatten(3)
