"""What a clip looks like, from a frame now and then: the appearance half of ``pipeline=fast``."""

import torch
from torch import Tensor

from action_mlp._util.errors import require_not_negative, require_positive
from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.ops.descriptors.texture import (
    COLOUR_LENGTH,
    SIFT_LENGTH,
    colour_moments,
    patch_centres,
    root_sift,
)
from action_mlp.ops.image.levels import resize, to_grey
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.motion.zoom import size_of_area

_FIRST_S = 0.25  # the very first frame is often a fade or a cut


class StillFrames(Extractor):
    """Describes one frame in every ``interval_s`` seconds. Subclasses say how."""

    role = "appearance"

    def __init__(self, *, interval_s: float) -> None:
        super().__init__()
        require_positive(interval_s=interval_s)
        self.interval_s = interval_s

    def describe(self, rgb: Tensor, before: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """A ``(1, 3, H, W)`` uint8 frame's ``(N, 2)`` positions, as shares of its sides, and descriptors.

        ``before`` is the frame before it, or itself if it is the first.
        """
        raise NotImplementedError

    @property
    def widths(self) -> dict[str, int]:
        """The length of each descriptor."""
        raise NotImplementedError

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.widths)

    @property
    def delay(self) -> int:
        return 1

    def step(self, frames: Frames, state: Tensor | None) -> tuple[FeatureSet, Tensor]:
        every = max(1, round(self.interval_s * frames.fps))
        parts, rgb = [], frames.rgb.detach().to(torch.uint8).split(1)
        before = [rgb[0] if state is None else state, *rgb]
        for at in range((round(_FIRST_S * frames.fps) - frames.start) % every, len(frames), every):
            shares, channels = self.describe(rgb[at], before[at])
            frame = torch.full_like(shares[:, 0], frames.start + at, dtype=torch.int32)
            parts.append(
                FeatureSet(frame, shares * shares.new_tensor(plane_size(frames.rgb)[::-1]), channels)
            )
        return FeatureSet.concat(parts or [FeatureSet.empty(self.widths, frames.rgb.device)]), rgb[-1]


class StillPatches(StillFrames):
    """RootSIFT and Lab colour of 16 px patches on a grid. Each descriptor ends with its height in the frame.

    Args:
        area_px: Frames are resized to this area.
        scales: How many sizes are described, each of half the area of the one before.
        stride: Of the grid, in cells of 4 px.
        height_weight: How much a patch's height counts in its descriptors.
    """

    name = "stills"

    def __init__(
        self,
        *,
        interval_s: float = 1.5,
        area_px: int = 38_400,
        scales: int = 3,
        stride: int = 2,
        height_weight: float = 1.0,
    ) -> None:
        super().__init__(interval_s=interval_s)
        require_positive(area_px=area_px, scales=scales, stride=stride)
        require_not_negative(height_weight=height_weight)
        self.area_px = area_px
        self.scales = scales
        self.stride = stride
        self.height_weight = height_weight

    @property
    def widths(self) -> dict[str, int]:
        return {"sift": SIFT_LENGTH + 1, "colour": COLOUR_LENGTH + 1}

    def describe(self, rgb: Tensor, before: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        frame, places, sift, colour = plane_size(rgb), [], [], []
        for scale in range(self.scales):
            rgb = resize(rgb, size_of_area(frame, self.area_px >> scale, multiple=4, least=16))
            sift.append(root_sift(to_grey(rgb[0]), self.stride))
            colour.append(colour_moments(rgb[0], self.stride))
            places.append(patch_centres(sift[-1], plane_size(rgb), self.stride))
        shares = torch.cat(places)
        height = shares[None, :, 1] * self.height_weight
        return shares, {
            name: torch.cat([torch.cat([grid.flatten(1) for grid in grids], dim=1), height]).T
            for name, grids in (("sift", sift), ("colour", colour))
        }
