"""Describing proposals by a frozen image model's patch features."""

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import require_positive
from action_mlp.core.stage import Stage
from action_mlp.extract.backbone import Backbone
from action_mlp.ops.image.levels import resize
from action_mlp.ops.image.pyramid import plane_size

_EVERYWHERE = 1e-6  # a region too small to cover a cell gets the frame's mean


class PretrainedRegions(Stage):
    """Runs an image model once on each key frame, and averages its patches' features over each region.

    Args:
        area_px: Key frames are resized to this area. Time grows in proportion.

    Example:
        >>> stage = PretrainedRegions(backbone=Backbone(weights="facebook/dinov2-small"))  # doctest: +SKIP
        >>> stage(torch.zeros(1, 3, 240, 320), torch.tensor([0]), torch.ones(1, 8, 8)).shape  # doctest: +SKIP
        torch.Size([1, 384])
    """

    def __init__(self, *, backbone: Backbone, area_px: int = 37_632) -> None:
        super().__init__()
        require_positive(area_px=area_px)
        self.backbone = backbone
        self.area_px = area_px

    def forward(self, rgb: Tensor, frame: Tensor, masks: Tensor) -> Tensor:
        """``(M, D)`` float16 of unit length.

        Args:
            rgb: ``(N, 3, H, W)`` levels 0..255.
            frame: ``(M,)``, which of them each region lies in.
            masks: ``(M, h, w)``, stretched over the frame.
        """
        patches = self.backbone(resize(rgb, self.backbone.size_near(plane_size(rgb), self.area_px))).patches
        shares = F.adaptive_avg_pool2d(masks.float(), plane_size(patches)).flatten(1) + _EVERYWHERE
        rows = frame[:, None] * shares.shape[1] + torch.arange(shares.shape[1], device=frame.device)
        table = patches.flatten(2).mT.flatten(0, 1).contiguous()
        return F.normalize(F.embedding_bag(rows, table, per_sample_weights=shares, mode="sum")).half()
