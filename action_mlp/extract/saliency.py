"""Which superpixels of a key frame move unlike their surroundings."""

from dataclasses import dataclass
from itertools import groupby

import torch
from kornia.color import rgb_to_lab
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice, require_positive
from action_mlp.core.stage import Stage
from action_mlp.extract.flow import Flow
from action_mlp.ops.image.levels import to_grey
from action_mlp.ops.image.soft import above
from action_mlp.ops.regions.saliency import (
    foreground,
    motion_contrast,
    region_motion,
    region_texture,
    without_affine,
)
from action_mlp.ops.regions.statistics import Regions
from action_mlp.ops.regions.superpixels import slic

BEFORE, AFTER = 1, 2  # frames around frame t: its flow fields start at t - 1, t and t + 1
BLANK_WEIGHT = 1e-3  # so that the weights of a blank frame do not sum to zero


@dataclass(frozen=True)
class Saliency:
    """The regions of one frame, or of several. A frame may leave its last few regions unused.

    Example:
        >>> found = Saliency(torch.tensor([[0, 1, 1]]), torch.tensor([0.0, 0.5]), torch.tensor([0.0, 1.0]))
        >>> found.map.tolist(), found.mask.tolist()
        ([[0.0, 0.5, 0.5]], [[0.0, 1.0, 1.0]])
    """

    labels: Tensor  # (..., H, W) int64 from 0
    values: Tensor  # (..., R) in 0..1
    foreground: Tensor  # (..., R) 0 or 1; in between above temperature zero

    def __getitem__(self, index: int | None) -> Saliency:
        return Saliency(self.labels[index], self.values[index], self.foreground[index])

    @property
    def map(self) -> Tensor:
        """``(..., H, W)`` saliency."""
        return self.values.gather(-1, self.labels.flatten(-2)).view_as(self.labels)

    @property
    def mask(self) -> Tensor:
        """``(..., H, W)`` foreground."""
        return self.foreground.gather(-1, self.labels.flatten(-2)).view_as(self.labels)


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

    Example:
        >>> rgb, flow = torch.rand(3, 48, 64) * 255, torch.zeros(1, 2, 48, 64)
        >>> flow[..., 16:32, 16:32] = 2
        >>> mask = MotionSaliency()(rgb, flow).mask
        >>> int(mask[24, 24]), int(mask[5, 55])
        (1, 0)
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
        """Rate the regions of each frame.

        Args:
            rgb: ``(..., 3, H, W)`` levels 0..255.
            flow: ``(..., F, 2, H, W)`` fields around each frame.
            change: ``(..., H, W)`` mean absolute step in grey level over the same frames.
                Without it, ``floor_levels`` does not apply.
        """
        leading, size = rgb.shape[:-3], rgb.shape[-2:]
        if rgb.shape[-3:-2] != (3,) or (flow.shape[:-4], flow.shape[-3:]) != (leading, (2, *size)):
            shapes = f"{tuple(rgb.shape)} and {tuple(flow.shape)}"
            raise InputError(f"need (..., 3, H, W) frames and (..., F, 2, H, W) flow, got {shapes}")
        rgb = rgb.reshape(-1, 3, *size)
        lab = rgb_to_lab(rgb.detach().to(torch.float32).contiguous() / 255)
        regions = Regions(*slic(lab, self.regions, self.compactness, self.iterations))
        weights, centroids, used = regions.areas, regions.centroids(), regions.areas > 0
        if self.texture_levels is not None:
            texture = region_texture(to_grey(rgb), regions)
            weights = weights * (texture / (texture + self.texture_levels) + BLANK_WEIGHT)
        motion = region_motion(flow.reshape(len(rgb), -1, 2, *size), regions)
        if self.camera == "affine":
            motion = without_affine(motion, weights, centroids)
        moving = above(torch.linalg.vector_norm(motion, dim=3), self.floor_px, self.temperature)
        if change is not None and self.floor_levels is not None:
            steps = regions.means(change.reshape(-1, 1, *size))
            moving = moving * above(steps, self.floor_levels, self.temperature)
        values = motion_contrast(motion, moving * used[:, None], weights, centroids, reach=self.reach)
        values = values.where(used, values[:, :1])  # so that an unused region cannot move the threshold
        found = regions.labels, values, foreground(values, self.bins, self.temperature) * used
        return Saliency(*(part.view(*leading, *part.shape[1:]) for part in found))


class SaliencyMaps(Stage):
    """The saliency of every frame of a batch of clips, as a layer for a network of your own.

    It takes ``(..., T, 3, H, W)`` levels 0..255, and gives a ``map`` and a ``mask`` of ``(..., T, H, W)``.
    Gradients reach the frames if the flow has them. If not, as under DIS, the backward pass raises.

    Example:
        >>> from action_mlp.extract import Farneback
        >>> layer = SaliencyMaps(flow=Farneback(), saliency=MotionSaliency(regions=20))
        >>> frames = (torch.rand(2, 4, 3, 32, 40) * 255).requires_grad_()
        >>> layer(frames).map.sum().backward()
        >>> bool(frames.grad.any())
        True
    """

    def __init__(self, *, flow: Flow, saliency: MotionSaliency) -> None:
        super().__init__()
        self.flow = flow
        self.saliency = saliency

    def forward(self, rgb: Tensor) -> Saliency:
        if rgb.ndim < 4 or rgb.shape[-3] != 3 or rgb.shape[-4] < 2:
            raise InputError(f"need (..., T, 3, H, W) with at least two frames, got {tuple(rgb.shape)}")
        grey, time = to_grey(rgb), rgb.ndim - 4
        flow, steps, count = self.flow(grey), grey.diff(dim=time).abs(), rgb.shape[time]
        fields = [range(count - 1)[max(t - BEFORE, 0) : t + AFTER] for t in range(count)]
        parts = []
        for length, group in groupby(range(count), lambda t: len(fields[t])):  # the ends have fewer
            frames = list(group)
            around, change = (
                torch.stack([values.narrow(time, fields[t].start, length) for t in frames], time)
                for values in (flow, steps)
            )
            found = self.saliency(rgb.narrow(time, frames[0], len(frames)), around, change.mean(-3))
            parts.append((found.labels, found.values, found.foreground))
        return Saliency(*(torch.cat(part, time) for part in zip(*parts, strict=True)))
