"""Dense descriptors of one frame's look. Each comes as a ``(D, h, w)`` grid."""

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.descriptors.orientation import gradient_pools
from action_mlp.ops.image.colour import to_colour_space

CELLS = 4  # a side of each patch
SIFT_LENGTH, COLOUR_LENGTH = 8 * CELLS**2, 6 * 4
_CELL_PX = 4
_BIN_FLOOR = 0.1  # grey levels; it makes flat patches alike, and not noise
_CHROMA_GAIN = 10.0  # Lab's a and b use little of their range


def root_sift(grey: Tensor, stride: int) -> Tensor:
    """Upright RootSIFT without its Gaussian window, every ``stride`` cells of ``(H, W)`` grey levels."""
    pools = gradient_pools(grey, _CELL_PX) / _CELL_PX**2 + _BIN_FLOOR
    patches = _patches(pools, CELLS, stride)
    return (patches / patches.sum(0)).sqrt_()


def colour_moments(rgb: Tensor, stride: int) -> Tensor:
    """The mean and twice the deviation of Lab in the same patches' inner 2x2 cells, of ``(3, H, W)`` RGB."""
    lab = to_colour_space(F.avg_pool2d(rgb.float(), 2), "lab")  # video has colour at half size anyway
    lab[1:] = (lab[1:] - 0.5) * _CHROMA_GAIN
    mean, square = F.avg_pool2d(torch.stack([lab, lab.square()]), _CELL_PX // 2)
    cells = torch.cat([mean, 2 * (square - mean.square()).relu().sqrt()])
    return _patches(cells[:, 1:-1, 1:-1], 2, stride)


def patch_centres(grid: Tensor, size: tuple[int, int], stride: int) -> Tensor:
    """``(h * w, 2)`` for a grid from an image of ``size``: ``(x, y)`` as shares of the image's sides."""
    y, x = (
        (torch.arange(count, device=grid.device) * stride + CELLS / 2) * (_CELL_PX / side)
        for count, side in zip(grid.shape[1:], size, strict=True)
    )
    return torch.cartesian_prod(y, x).flip(1)


def _patches(cells: Tensor, side: int, stride: int) -> Tensor:
    return cells.unfold(1, side, stride).unfold(2, side, stride).permute(0, 3, 4, 1, 2).flatten(0, 2)
