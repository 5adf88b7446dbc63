"""A frozen pretrained image model as a still-frame channel: what ``pipeline=fusion`` adds."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from action_mlp._util.errors import require_positive
from action_mlp.core.features import FeatureSet
from action_mlp.extract.backbone import Backbone
from action_mlp.extract.base import Extractor, Frames
from action_mlp.ops.image.levels import join_frames, resize, to_grey
from action_mlp.ops.image.pyramid import plane_size

_FIRST_S = 0.25  # the very first frame is often a fade or a cut
_STILL_WEIGHT = 0.01  # so that a frame without change gives the plain mean


class PretrainedStills(Extractor):
    """One row a frame, for one frame in ``interval_s`` seconds, from an image model: see :class:`Backbone`.

    ``pooled`` is the model's pooled output. ``moving`` is the mean of its patches' features, weighted by
    the square of how much each patch has changed since the frame before.

    Args:
        area_px: Frames are resized to this area.
    """

    name = "embeddings"
    role = "appearance"

    def __init__(
        self,
        *,
        weights: str = "facebook/dinov2-small",
        revision: str | None = None,
        sha256: str | None = None,
        bfloat16: bool = False,
        interval_s: float = 1.5,
        area_px: int = 50_176,
    ) -> None:
        super().__init__()
        require_positive(interval_s=interval_s, area_px=area_px)
        self.backbone = Backbone(weights=weights, revision=revision, sha256=sha256, bfloat16=bfloat16)
        self.weights, self.revision, self.sha256 = weights, self.backbone.revision, self.backbone.sha256
        self.bfloat16 = bfloat16
        self.interval_s = interval_s
        self.area_px = area_px

    @property
    def channels(self) -> tuple[str, ...]:
        return ("pooled", "moving")

    @property
    def delay(self) -> int:
        return 0

    def step(self, frames: Frames, state: Tensor | None) -> tuple[FeatureSet, Tensor]:
        return self.steps([frames], [state])[0]

    def steps(
        self, runs: Sequence[Frames], states: Sequence[Tensor | None]
    ) -> list[tuple[FeatureSet, Tensor]]:
        alike, last = defaultdict(list), []
        for clip, (run, state) in enumerate(zip(runs, states, strict=True)):
            rgb, every = run.rgb.detach().to(torch.uint8).split(1), max(1, round(self.interval_s * run.fps))
            before = [rgb[0] if state is None else state, *rgb]
            for at in range((round(_FIRST_S * run.fps) - run.start) % every, len(run), every):
                alike[plane_size(run.rgb)].append((clip, run.start + at, rgb[at], before[at]))
            last.append(rgb[-1])
        none = FeatureSet.empty(dict.fromkeys(self.channels, self.backbone.width), last[0].device).halved()
        made = [none] * len(runs)
        for members in alike.values():
            clips, frames, rgb, before = zip(*members, strict=True)
            rows = self._rows(frames, join_frames(rgb), join_frames(before))
            for clip in set(clips):
                made[clip] = rows[clips.index(clip) :][: clips.count(clip)]
        return list(zip(made, last, strict=True))

    def _rows(self, frames: Sequence[int], rgb: Tensor, before: Tensor) -> FeatureSet:
        height, width = plane_size(rgb)
        size = self.backbone.size_near((height, width), self.area_px)
        rgb, before = resize(rgb, size), resize(before, size)
        pooled, patches = self.backbone(rgb)
        change = (to_grey(rgb) - to_grey(before)).abs()[:, None]
        weights = adaptive_avg_pool2d(change, plane_size(patches)).square() + _STILL_WEIGHT
        moving = (patches * weights).sum((2, 3)) / weights.sum((2, 3))
        places = moving.new_tensor([[frame, width / 2, height / 2] for frame in frames])
        return FeatureSet(places[:, 0].int(), places[:, 1:], {"pooled": pooled, "moving": moving}).halved()
