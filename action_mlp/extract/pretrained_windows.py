"""A frozen image or video model that looks where things move: what ``fusion`` and ``video`` add."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.features import FeatureSet
from action_mlp.extract.backbone import Backbone
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.batching import in_groups
from action_mlp.ops.image.levels import join_frames, resize, to_grey
from action_mlp.ops.image.planes import constant
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.motion.disturbances import CELL, find_action
from action_mlp.ops.motion.zoom import size_of_area

_SEARCH_PX = 19_200  # the area at which motion is looked for
_MARGIN = 0.25  # around the motion, as a share of its extent
_LEAST_REST = 1 / 3  # of a window; fewer frames at a clip's end are not worth a pass
_TIME_WEIGHT = 0.5  # of a patch's time, beside features of length 1
_TREND_WEIGHT = 3.0  # features change little within a clip, so their changes are magnified

_Box = tuple[int, int, int, int]  # left, top, right, bottom


class _Window(NamedTuple):
    rgb: Tensor  # (T, 3, H, W) uint8
    start: int


class PretrainedWindows(Extractor):
    """Cuts a clip into windows, zooms each to its motion, and shows some of its frames to a network.

    An image model sees the frames one by one, and a video model together. Each frame gives a row for each of
    the patches that changed most since the frame before. ``patch`` holds that patch's features, and
    ``pooled`` the whole frame's. The column ``view`` is the ``[left, top, right, bottom]`` that was shown.

    Args:
        weights, revision, sha256, half_precision: See :class:`Backbone`.
        window: Frames that share one view. A shorter clip is one window.
        frames: How many of them the network sees, evenly spaced. A video model has its own number.
        patches: Rows of each frame.
        area_px: What an image model sees is resized to this area. A video model sees its own square.
        max_zoom: 1 shows as much of the frame as fits.

    Example:
        >>> stage = PretrainedWindows(weights="facebook/dinov2-small", frames=3)  # doctest: +SKIP
        >>> stage(Frames(torch.zeros(24, 3, 120, 160))).frame.unique().tolist()  # doctest: +SKIP
        [4, 12, 20]
    """

    name = "embeddings"
    role = "appearance"

    def __init__(
        self,
        *,
        weights: str,
        revision: str | None = None,
        sha256: str | None = None,
        half_precision: bool = True,
        window: int = 24,
        frames: int = 3,
        patches: int = 24,
        area_px: int = 37_632,
        max_zoom: float = 3.0,
    ) -> None:
        super().__init__()
        require_positive(window=window, frames=frames, patches=patches, area_px=area_px)
        if not max_zoom >= 1:
            raise InputError(f"max_zoom must be 1 or more, got {max_zoom}")
        self.backbone = Backbone(
            weights=weights, revision=revision, sha256=sha256, half_precision=half_precision
        )
        self.weights, self.revision, self.sha256 = weights, self.backbone.revision, self.backbone.sha256
        self.half_precision = half_precision
        self.window = window
        self.frames = frames
        self.patches = patches
        self.area_px = area_px
        self.max_zoom = max_zoom

    @property
    def channels(self) -> tuple[str, ...]:
        return ("pooled", "patch")

    @property
    def delay(self) -> int:
        return self.window

    def step(self, frames: Frames, state: list[Tensor] | None) -> tuple[FeatureSet, list[Tensor]]:
        return self.steps([frames], [state])[0]

    def steps(
        self, runs: Sequence[Frames], states: Sequence[list[Tensor] | None]
    ) -> list[tuple[FeatureSet, list[Tensor]]]:
        cuts = [self._cut(run, held or []) for run, held in zip(runs, states, strict=True)]
        windows = [window for own, _ in cuts for window in own]
        made = iter(in_groups(windows, lambda window: plane_size(window.rgb), self._rows))
        none = [] if all(own for own, _ in cuts) else [self._no_rows(runs[0].rgb.device)]
        return [(FeatureSet.concat([next(made) for _ in own] or none), held) for own, held in cuts]

    def select(self, rows: FeatureSet) -> FeatureSet:
        """Add the order of the frames: a patch gets its time, and ``pooled`` two slow waves of its change."""
        since = rows.frame - rows.frame[:1]
        phase = (since / since[-1:].clamp(min=1))[:, None]
        waves = (phase * constant([math.pi, 2 * math.pi], phase)).cos()
        patch, pooled = rows.channels["patch"], rows.channels["pooled"]
        waves = waves.to(pooled)
        trends = (_TREND_WEIGHT * waves)[..., None] * (pooled - pooled.mean(0))[:, None]
        channels = {
            "pooled": torch.cat([pooled, trends.flatten(1)], dim=1),
            "patch": torch.cat([patch, _TIME_WEIGHT * waves[:, :1]], dim=1),
        }
        return replace(rows, channels=channels)

    def _cut(self, run: Frames, held: list[Tensor]) -> tuple[list[_Window], list[Tensor]]:
        """The windows that this run completes, and the frames that are left."""
        start, held = run.start - len(held), [*held, *run.rgb.detach().to(torch.uint8).split(1)]
        windows = []
        while len(held) >= self.window or (
            run.last and held and (not start or len(held) >= _LEAST_REST * self.window)
        ):
            windows.append(_Window(join_frames(held[: self.window]), start))
            start, held = start + self.window, held[self.window :]
        return windows, held

    def _rows(self, windows: Sequence[_Window]) -> list[FeatureSet]:
        """Of windows with frames of one size, in one pass of the network."""
        together = self.backbone.frames
        count, frame = together or self.frames, plane_size(windows[0].rgb)
        size = (self.backbone.side_px,) * 2 if together else self.backbone.size_near(frame, self.area_px)
        views = self._views(windows, size if together else frame)
        chosen = [[(2 * k + 1) * len(rgb) // (2 * count) for k in range(count)] for rgb, _ in windows]
        shown = [_shown(w.rgb, at, view, size) for w, at, view in zip(windows, chosen, views, strict=True)]
        rgb, beside = torch.stack(shown).chunk(2, dim=1)

        pooled, patches = self.backbone(rgb if together else rgb.flatten(0, 1))
        pooled, patches = (x if together else x.unflatten(0, (-1, count)) for x in (pooled, patches))
        steps, (height, width) = patches.shape[1], plane_size(patches)
        # In space and then in time, since Apple's GPUs cannot pool three axes at once.
        change = F.adaptive_avg_pool2d((to_grey(rgb) - to_grey(beside)).abs_(), (height, width))
        change = F.adaptive_avg_pool2d(change.flatten(2), (steps, height * width))
        places = _centres(height, width, change.device)
        # Where nothing changes, the middle of the view wins.
        ranked = change - 1e-3 * (places - 0.5).norm(dim=1)
        best = ranked.topk(min(self.patches, height * width)).indices
        patch = patches.flatten(3).mT.take_along_dim(best[..., None], dim=2)

        facts = [
            [[start + at[(2 * k + 1) * count // (2 * steps)], *view] for k in range(steps)]
            for (_, start), at, view in zip(windows, chosen, views, strict=True)
        ]
        frames, view = best.new_tensor(facts, dtype=torch.int32)[:, :, None].split([1, 4], dim=3)
        xy = view[..., :2] + places[best] * (view[..., 2:] - view[..., :2]) - 0.5

        def by_row(values: Tensor) -> Tensor:
            return values.expand(*best.shape, -1).flatten(0, 2)

        channels = {"pooled": F.normalize(pooled, dim=2)[:, :, None], "patch": F.normalize(patch, dim=3)}
        channels = {name: by_row(values.half()) for name, values in channels.items()}
        rows = FeatureSet(by_row(frames)[:, 0], by_row(xy), channels, {"view": by_row(view)})
        return rows.split([best[0].numel()] * len(windows))

    def _views(self, windows: Sequence[_Window], shape: tuple[int, int]) -> list[_Box]:
        """For each window, a box of this ``(height, width)`` shape around what moves."""
        frame = plane_size(windows[0].rgb)
        size = size_of_area(frame, _SEARCH_PX, multiple=CELL, least=8 * CELL)
        small = [resize(window.rgb, size).unbind() for window in windows]
        # A short window is played there and back, so that all have one length and it keeps its own noise.
        loops = [(own + own[-2:0:-1]) * (self.window + 1) for own in small]
        grey = to_grey(torch.stack([one for loop in loops for one in loop[: max(self.window, 2)]]))
        motion = find_action(grey.unflatten(0, (len(windows), -1)))
        found = torch.cat([motion.moves[:, None], motion.box.flatten(1)], dim=1).tolist()
        return [_view(box if moves else [0, 0, 1, 1], frame, shape, self.max_zoom) for moves, *box in found]

    def _no_rows(self, device: torch.device) -> FeatureSet:
        rows = FeatureSet.empty(dict.fromkeys(self.channels, self.backbone.width), device).halved()
        return replace(rows, columns={"view": rows.frame.view(0, 4)})


def _view(box: Sequence[float], frame: tuple[int, int], shape: tuple[int, int], max_zoom: float) -> _Box:
    """Pixels of a ``shape`` that lies in the frame and holds the box, given in shares, as far as it can."""
    axes = list(zip(box[:2], box[2:], frame[::-1], shape[::-1], strict=True))
    largest = min(side / own for _, _, side, own in axes)
    needed = max((1 + 2 * _MARGIN) * (last - first) * side / own for first, last, side, own in axes)
    scale, spans = min(max(needed, largest / max_zoom), largest), []
    for first, last, side, own in axes:
        length = max(1, round(scale * own))
        corner = min(max(round(((first + last) * side - length) / 2), 0), side - length)
        spans.append((corner, corner + length))
    (left, right), (top, bottom) = spans
    return left, top, right, bottom


def _shown(rgb: Tensor, chosen: Sequence[int], view: _Box, size: tuple[int, int]) -> Tensor:
    """The view of the chosen frames, and then of the frame before each, or after the first."""
    left, top, right, bottom = view
    beside = [at - 1 if at else min(1, len(rgb) - 1) for at in chosen]
    return resize(join_frames([rgb[at, None, :, top:bottom, left:right] for at in (*chosen, *beside)]), size)


def _centres(height: int, width: int, device: torch.device) -> Tensor:
    """``(height * width, 2)``: each patch's ``(x, y)``, as shares of the view."""
    y, x = (torch.linspace(0.5 / side, 1 - 0.5 / side, side, device=device) for side in (height, width))
    return torch.cartesian_prod(y, x).flip(1)
