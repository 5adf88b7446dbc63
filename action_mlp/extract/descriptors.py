"""Stages that describe the image around given points."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from action_mlp.core.stage import Stage
from action_mlp.ops.descriptors.surf import PATCH, scale_patches, surf


class Descriptor(Stage):
    """Describes windows of side 21·scale, upright or turned to their dominant gradient."""

    channel: ClassVar[str]
    width: ClassVar[int]

    def __init__(self, *, oriented: bool = False) -> None:
        super().__init__()
        self.oriented = oriented

    def describe(self, patches: Tensor) -> Tensor:
        """``(B, 21, 21, P)`` grey levels to ``(B, P, width)``."""
        raise NotImplementedError

    def forward(self, grey: Tensor, index: Tensor, xy: Tensor, scale: Tensor, *, snap: bool = True) -> Tensor:
        """Describe points of ``(T, H, W)`` images.

        Args:
            index: ``(N,)`` the image of each point, ascending.
            xy: ``(N, 2)`` pixels.
            scale: ``(N,)``.
            snap: Use whole-pixel windows. Without it, ``scale`` has a gradient.

        Returns:
            ``(N, width)``.
        """
        if not len(index):
            return grey.new_zeros(0, self.width)
        used, counts = index.unique_consecutive(return_counts=True)
        sizes = counts.tolist()
        centres = pad_sequence(list(xy.to(scale.dtype).split(sizes)), batch_first=True)
        scales = pad_sequence(list(scale.split(sizes)), batch_first=True, padding_value=1.0)
        together = 1 if grey.device.type == "cpu" else len(used)  # one image's points fill a CPU's cache
        described: list[Tensor] = []
        for at in range(0, len(used), together):
            batch = slice(at, at + together)
            part = (batch, slice(max(sizes[batch])))
            patches = scale_patches(
                grey[used[batch]], centres[part], scales[part], oriented=self.oriented, snap=snap
            )
            described += (
                rows[:size] for rows, size in zip(self.describe(patches), sizes[batch], strict=True)
            )
        return torch.cat(described)


class SURF(Descriptor):
    channel = "surf"
    width = 64

    def describe(self, patches: Tensor) -> Tensor:
        return surf(patches)


class SIFT(Descriptor):
    """Kornia's RootSIFT on the same windows."""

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
