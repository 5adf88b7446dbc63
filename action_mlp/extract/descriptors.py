"""Stages that describe the image around given points."""

from typing import ClassVar

import torch
from torch import Tensor

from action_mlp._util.errors import require_positive
from action_mlp.core.stage import Stage
from action_mlp.ops.descriptors.surf import PATCH, facing_one_way, scale_patches, surf

_POINTS_AT_ONCE = 600  # of each clip; so many patches fill a processor's cache


class Descriptor(Stage):
    """Describes windows of side 21·scale, upright or turned to their dominant gradient.

    Example:
        >>> class Brightness(Descriptor):
        ...     channel, width = "brightness", 1
        ...
        ...     def describe(self, patches):
        ...         return patches.mean((1, 2))[..., None]
        >>> grey = torch.full((1, 48, 64), 90.0)
        >>> Brightness()(grey, index=torch.tensor([0]), xy=torch.tensor([[30, 20]]), scale=torch.ones(1))
        tensor([[90.]])
    """

    channel: ClassVar[str]
    width: ClassVar[int]

    def __init__(self, *, oriented: bool = False) -> None:
        super().__init__()
        self.oriented = oriented

    @property
    def differentiable(self) -> bool:
        return True

    def describe(self, patches: Tensor) -> Tensor:
        """``(B, 21, 21, P)`` grey levels to ``(B, P, width)``."""
        raise NotImplementedError

    def forward(
        self,
        grey: Tensor,
        index: Tensor,
        xy: Tensor,
        scale: Tensor,
        *,
        snap: bool = True,
        largest: float | None = None,
        mirror: Tensor | None = None,
    ) -> Tensor:
        """Describe points of ``(..., T, H, W)`` images.

        Args:
            index: ``(N,)`` the image of each point, ascending; it counts through all leading axes.
            xy: ``(N, 2)`` pixels.
            scale: ``(N,)``.
            snap: Use whole-pixel windows. Without it, ``scale`` has a gradient.
            largest: A bound on ``scale``, if one is known.
            mirror: ``(N,)`` bool: the points at which a window and its mirror image are described alike.

        Returns:
            ``(N, width)``.
        """
        if not len(index):
            return grey.new_zeros(0, self.width)
        largest = largest or float(scale.detach().max())
        used, counts = index.unique_consecutive(return_counts=True)
        sizes, ends = counts.tolist(), counts.cumsum(0)[:, None]
        # Each image's points, filled up with repeats of its last.
        padded = (ends - counts[:, None] + torch.arange(max(sizes), device=ends.device)).minimum(ends - 1)
        centres, scales = xy.to(scale.dtype)[padded], scale[padded]
        at_once = grey.shape[:-3].numel() * max(1, _POINTS_AT_ONCE * len(sizes) // len(index))
        described: list[Tensor] = []
        for at in range(0, len(used), at_once):
            some = slice(at, at + at_once)
            images, part = grey.flatten(0, -3).index_select(0, used[some]), (some, slice(max(sizes[some])))
            patches = scale_patches(
                images, centres[part], scales[part], oriented=self.oriented, snap=snap, largest=largest
            )
            if mirror is not None:
                patches = facing_one_way(patches, mirror[padded[part]])
            described += (rows[:size] for rows, size in zip(self.describe(patches), sizes[some], strict=True))
        return torch.cat(described)


class SURF(Descriptor):
    """SURF-64, of length 1 unless the window is flat.

    Args:
        sigma: The width of the Gaussian weights, in scales. At SURF's own 3.3, the twelve outer cells
            of the sixteen hardly count.

    Example:
        >>> grey = torch.rand(1, 48, 64) * 255
        >>> SURF()(grey, index=torch.tensor([0]), xy=torch.tensor([[30, 20]]), scale=torch.ones(1)).shape
        torch.Size([1, 64])
    """

    channel = "surf"
    width = 64

    def __init__(self, *, oriented: bool = False, sigma: float = 3.3) -> None:
        super().__init__(oriented=oriented)
        require_positive(sigma=sigma)
        self.sigma = sigma

    def describe(self, patches: Tensor) -> Tensor:
        return surf(patches, self.sigma)


class SIFT(Descriptor):
    """Kornia's RootSIFT on the same windows.

    Example:
        >>> grey = torch.rand(1, 48, 64) * 255
        >>> SIFT()(grey, index=torch.tensor([0]), xy=torch.tensor([[30, 20]]), scale=torch.ones(1)).shape
        torch.Size([1, 128])
    """

    channel = "sift"
    width = 128

    def __init__(self, *, oriented: bool = False) -> None:
        from kornia.feature import SIFTDescriptor

        super().__init__(oriented=oriented)
        with torch.random.fork_rng(devices=[]):  # its fixed filters are first drawn at random
            self.sift = SIFTDescriptor(PATCH, rootsift=True).requires_grad_(False)

    def describe(self, patches: Tensor) -> Tensor:
        flat = patches.movedim(-1, 1).reshape(-1, 1, PATCH, PATCH)
        return self.sift(flat / 255).view(len(patches), -1, self.width)
