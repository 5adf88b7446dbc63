"""A frozen image model on whole frames: the stage that ``fusion`` models of release 0.1 hold."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from action_mlp._util.errors import require_positive
from action_mlp.core.features import FeatureSet
from action_mlp.extract.backbone import Backbone
from action_mlp.extract.base import Extractor, Frames
from action_mlp.ops.image.levels import resize, to_grey
from action_mlp.ops.image.pyramid import plane_size

_FIRST_S = 0.25  # the very first frame is often a fade or a cut
_STILL_WEIGHT = 0.01  # so that a frame without change gives the plain mean


class PretrainedStills(Extractor):
    """One row a frame, for one frame in ``interval_s`` seconds, from an image model: see :class:`Backbone`.

    ``pooled`` is the model's pooled output. ``moving`` is the mean of its patches' features, weighted by
    the square of how much each patch has changed since the frame before.

    Args:
        area_px: Frames are resized to this area.

    Example:
        >>> rows = PretrainedStills(interval_s=1.0)(Frames(torch.zeros(30, 3, 48, 64), 12))  # doctest: +SKIP
        >>> rows.frame.tolist()  # doctest: +SKIP
        [3, 15, 27]
    """

    name = "embeddings"
    role = "appearance"

    def __init__(
        self,
        *,
        weights: str = "facebook/dinov2-small",
        revision: str | None = None,
        sha256: str | None = None,
        interval_s: float = 1.5,
        area_px: int = 50_176,
    ) -> None:
        super().__init__()
        require_positive(interval_s=interval_s, area_px=area_px)
        self.backbone = Backbone(weights=weights, revision=revision, sha256=sha256)
        self.weights, self.revision, self.sha256 = weights, self.backbone.revision, self.backbone.sha256
        self.interval_s = interval_s
        self.area_px = area_px

    @property
    def channels(self) -> tuple[str, ...]:
        return ("pooled", "moving")

    @property
    def delay(self) -> int:
        return 0

    def step(self, frames: Frames, state: Tensor | None) -> tuple[FeatureSet, Tensor]:
        rgb, every = frames.rgb.detach().to(torch.uint8).split(1), max(1, round(self.interval_s * frames.fps))
        before = [rgb[0] if state is None else state, *rgb]
        chosen = range((round(_FIRST_S * frames.fps) - frames.start) % every, len(frames), every)
        none = FeatureSet.empty(dict.fromkeys(self.channels, self.backbone.width), frames.rgb.device)
        rows = [self._row(frames.start + at, rgb[at], before[at]) for at in chosen]
        return FeatureSet.concat(rows or [none]), rgb[-1]

    def _row(self, frame: int, rgb: Tensor, before: Tensor) -> FeatureSet:
        height, width = plane_size(rgb)
        size = self.backbone.size_near((height, width), self.area_px)
        rgb, before = resize(rgb, size), resize(before, size)
        pooled, patches = self.backbone(rgb)
        change = (to_grey(rgb) - to_grey(before)).abs()
        weights = adaptive_avg_pool2d(change, plane_size(patches)).square() + _STILL_WEIGHT
        moving = (patches * weights).sum((2, 3)) / weights.sum()
        place = moving.new_tensor([[frame, width / 2, height / 2]])
        return FeatureSet(place[:, 0].int(), place[:, 1:], {"pooled": pooled, "moving": moving})
