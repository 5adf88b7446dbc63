"""What a clip looks like, from a frame now and then: the appearance half of ``pipeline=fast``."""

from collections.abc import Sequence

import torch
from torch import Tensor

from action_mlp._util.errors import require_not_negative, require_positive
from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.batching import in_groups
from action_mlp.ops.descriptors.texture import (
    COLOUR_LENGTH,
    SIFT_LENGTH,
    colour_moments,
    patch_centres,
    root_sift,
)
from action_mlp.ops.image.levels import join_frames, resize, to_grey
from action_mlp.ops.image.planes import constant
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.motion.zoom import size_of_area

_FIRST_S = 0.25  # the very first frame is often a fade or a cut
_WIDTHS = {"sift": SIFT_LENGTH + 1, "colour": COLOUR_LENGTH + 1}


class StillPatches(Extractor):
    """RootSIFT and Lab colour of 16 px patches on a grid. Each descriptor ends with its height in the frame.

    Args:
        interval_s: One frame in so many seconds is described.
        area_px: Frames are resized to this area.
        scales: How many sizes are described, each of half the area of the one before.
        stride: Of the grid, in cells of 4 px.
        height_weight: How much a patch's height counts in its descriptors.

    Example:
        >>> rows = StillPatches(interval_s=1.0)(Frames(torch.zeros(30, 3, 48, 64, dtype=torch.uint8), fps=12))
        >>> rows.frame.unique().tolist(), rows.channels["sift"].shape[1]
        ([3, 15, 27], 129)
    """

    name = "stills"
    role = "appearance"

    def __init__(
        self,
        *,
        interval_s: float = 1.5,
        area_px: int = 38_400,
        scales: int = 3,
        stride: int = 2,
        height_weight: float = 1.0,
    ) -> None:
        super().__init__()
        require_positive(interval_s=interval_s, area_px=area_px, scales=scales, stride=stride)
        require_not_negative(height_weight=height_weight)
        self.interval_s = interval_s
        self.area_px = area_px
        self.scales = scales
        self.stride = stride
        self.height_weight = height_weight

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(_WIDTHS)

    @property
    def delay(self) -> int:
        return 1

    @property
    def differentiable(self) -> bool:
        return True

    def step(self, frames: Frames, state: None) -> tuple[FeatureSet, None]:
        return self.steps([frames], [state])[0]

    def steps(self, runs: Sequence[Frames], states: Sequence[None]) -> list[tuple[FeatureSet, None]]:
        made = in_groups(runs, lambda run: (plane_size(run.rgb), run.rgb.dtype), self._rows)
        return [(rows, None) for rows in made]

    def _rows(self, runs: Sequence[Frames]) -> list[FeatureSet]:
        """Of runs whose frames have one size."""
        chosen = [self._chosen(run) for run in runs]
        if not any(chosen):
            return [FeatureSet.empty(_WIDTHS, runs[0].rgb.device)] * len(runs)
        rgb = join_frames([run.rgb[at : at + 1] for run, own in zip(runs, chosen, strict=True) for at in own])
        shares, channels = self._described(rgb)
        frames = [run.start + at for run, own in zip(runs, chosen, strict=True) for at in own]
        rows = FeatureSet(
            shares.new_tensor(frames, dtype=torch.int32)[:, None].expand(-1, len(shares)).flatten(),
            (shares * constant(plane_size(rgb)[::-1], shares)).repeat(len(rgb), 1),
            channels,
        )
        return rows.split([len(own) * len(shares) for own in chosen])

    def _chosen(self, run: Frames) -> range:
        every = max(1, round(self.interval_s * run.fps))
        return range((round(_FIRST_S * run.fps) - run.start) % every, len(run), every)

    def _described(self, rgb: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """A frame's ``(N, 2)`` places, as shares of its sides, and the descriptors of all frames in turn."""
        frame, places, sift, colour = plane_size(rgb), [], [], []
        for scale in range(self.scales):
            rgb = resize(rgb, size_of_area(frame, self.area_px >> scale, multiple=4, least=16))
            sift.append(root_sift(to_grey(rgb), self.stride))
            colour.append(colour_moments(rgb, self.stride))
            places.append(patch_centres(sift[-1], plane_size(rgb), self.stride))
        shares = torch.cat(places)
        height = (shares[:, 1:].to(sift[0].dtype) * self.height_weight).expand(len(rgb), -1, 1)
        return shares, {
            name: torch.cat([torch.cat([grid.flatten(1, 2) for grid in grids], 1), height], 2).flatten(0, 1)
            for name, grids in (("sift", sift), ("colour", colour))
        }
