"""Which superpixels of a key frame move unlike their surroundings."""

from dataclasses import dataclass

import torch
from kornia.color import rgb_to_lab
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice, require_positive
from action_mlp.core.stage import Stage
from action_mlp.ops.image.levels import to_grey
from action_mlp.ops.image.soft import above
from action_mlp.ops.regions.saliency import (
    foreground,
    motion_contrast,
    region_layout,
    region_motion,
    region_texture,
    without_affine,
)
from action_mlp.ops.regions.superpixels import region_means, slic

BLANK_WEIGHT = 1e-3  # so that the weights of a blank frame do not sum to zero


@dataclass(frozen=True)
class Saliency:
    """The regions of one frame."""

    labels: Tensor  # (H, W) int64 from 0, none unused
    values: Tensor  # (R,) in 0..1
    foreground: Tensor  # (R,) 0 or 1; in between above temperature zero

    @property
    def map(self) -> Tensor:
        """``(H, W)`` saliency."""
        return self.values[self.labels]

    @property
    def mask(self) -> Tensor:
        """``(H, W)`` foreground."""
        return self.foreground[self.labels]


class MotionSaliency(Stage):
    """Motion contrast between SLIC superpixels, cut at an adaptive threshold.

    Gradients reach the flow, and above temperature zero also the floors and ``bins``, where those
    are tensors. The superpixels are discrete.

    Args:
        regions: About how many superpixels a frame gets.
        compactness: Higher gives squarer superpixels; lower follows colour more closely.
        iterations: Of SLIC.
        reach: How far around a region its motion is compared, in frame diagonals.
        camera: ``median`` removes pans; ``affine`` also zoom and roll.
        texture_levels: A region whose grey levels slope by this much a pixel counts half, as a
            neighbour and in the affine fit, and a blank one hardly at all. ``None`` weighs by area alone.
        floor_px: Regions that move no more than this a frame, against the camera, are not salient.
        floor_levels: Nor are regions whose grey levels change no more than this a frame: flow is
            guesswork on blank walls and black bars. ``None`` trusts the flow everywhere.
        bins: Of the saliency histogram. The foreground is what lies above the first bin.
        temperature: Softens the floors and the threshold, each in its own unit.
    """

    def __init__(
        self,
        *,
        regions: int = 300,
        compactness: float = 30.0,
        iterations: int = 4,
        reach: float = 0.25,
        camera: str = "affine",
        texture_levels: float | None = 2.0,
        floor_px: Tensor | float = 0.2,
        floor_levels: Tensor | float | None = 1.0,
        bins: Tensor | float = 10,
        temperature: float = 0.0,
    ) -> None:
        super().__init__()
        require_positive(regions=regions, compactness=compactness, iterations=iterations, reach=reach)
        require_choice("camera", camera, ("median", "affine"))
        if texture_levels is not None:
            require_positive(texture_levels=texture_levels)
        for name, value, least in (
            ("floor_px", floor_px, 0),
            ("floor_levels", floor_levels, 0),
            ("bins", bins, 2),
            ("temperature", temperature, 0),
        ):
            if value is not None and not value >= least:
                raise InputError(f"{name} must be at least {least}, got {value}")
        self.regions = regions
        self.compactness = compactness
        self.iterations = iterations
        self.reach = reach
        self.camera = camera
        self.texture_levels = texture_levels
        self.floor_px = floor_px
        self.floor_levels = floor_levels
        self.bins = bins
        self.temperature = temperature

    def forward(self, rgb: Tensor, flow: Tensor, change: Tensor | None = None) -> Saliency:
        """Rate the regions of one frame.

        Args:
            rgb: ``(3, H, W)`` levels 0..255.
            flow: ``(F, 2, H, W)`` fields around the frame.
            change: ``(H, W)`` mean absolute step in grey level over the same frames.
                Without it, ``floor_levels`` does not apply.
        """
        lab = rgb_to_lab(rgb.detach().to(torch.float32).contiguous() / 255)
        labels = slic(lab, self.regions, self.compactness, self.iterations)
        weights, centroids = region_layout(labels)
        if self.texture_levels is not None:
            texture = region_texture(to_grey(rgb), labels)
            weights = weights * (texture / (texture + self.texture_levels) + BLANK_WEIGHT)
        motion = region_motion(flow, labels)
        if self.camera == "affine":
            motion = without_affine(motion, weights, centroids)
        moving = above(torch.linalg.vector_norm(motion, dim=2), self.floor_px, self.temperature)
        if change is not None and self.floor_levels is not None:
            moving = moving * above(region_means(change[None], labels), self.floor_levels, self.temperature)
        values = motion_contrast(motion, moving, weights, centroids, reach=self.reach)
        return Saliency(labels, values, foreground(values, self.bins, self.temperature))
