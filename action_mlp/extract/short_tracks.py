"""Short tracks in a view that zooms to the motion: the motion half of ``pipeline=fast``."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_not_negative, require_positive
from action_mlp._util.threads import batches
from action_mlp.core.features import Features, FeatureSet, Tracks
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.batching import in_groups
from action_mlp.extract.flow import Flow
from action_mlp.extract.stretches import Held, Stretch, cut, zoomed
from action_mlp.ops.descriptors.orientation import CHANNEL_BINS, SLOTS, TIME_CELLS, cell_histograms
from action_mlp.ops.image.planes import constant
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.learning.robust import affine_part
from action_mlp.ops.motion.disturbances import find_action
from action_mlp.ops.motion.short_tracks import (
    HISTOGRAM_BINS,
    POOL,
    follow,
    full_motion,
    mirrored,
    near_change,
    outline_pools,
    place_among,
    pooled_motion,
    spread_points,
    start_weights,
    step_shape,
    tube_histograms,
)
from action_mlp.ops.motion.zoom import Motion, find_motion, size_of_area

USUAL_LENGTH, BRIEF_LENGTH = 2 * TIME_CELLS, TIME_CELLS
_RATE = 12.5  # flow is scaled to pixels in 1 / _RATE seconds, whatever the rate of the frames


class _Tracked(NamedTuple):
    """The stretches of a batch in which something moves. Tensors are by stretch, first frame and point."""

    places: list[int]
    alive: list[list[bool]]  # whether anything moves on each first frame
    path: Tensor
    channels: dict[str, Tensor]


class ShortTracks(Extractor):
    """Cuts a clip into stretches, zooms each to its motion, and starts as many tracks on each frame.

    Rows are as in :class:`DenseTrajectories`. Each descriptor ends with the track's place in the view.

    Args:
        area_px: The view is resized to this area, so all settings in pixels are fractions of the view.
        stretch: Steps from frame to frame that share one view.
        length: Steps of a track, a multiple of 3. With ``None``, fitting chooses 6, or 3 for brief clips.
        points: Tracks that start on a frame.
        patch_px: The sides of the described patches, which tracks take in turn; multiples of 8.
        max_zoom: 1 always shows the whole frame.
        margin: Room around the motion, as a share of its extent.
        height_weight: How much a track's height in the view counts in its descriptors.
        place_weight: The same for its place among the tracks that start with it.
        mirror: Mirror the histograms of tracks that go left. Their shape still tells left from right.
        mirror_hof: Whether that includes HOF.
        moving_hog: HOG counts each square as far as it moves, and so leaves out the scene.
        outline: Add a channel that describes the outline of what changes.
        ignore_disturbances: Light, noise, the camera's own move and burnt-in clocks are no motion.
        borrow: An interval that is shorter than a stretch borrows half a track on each side.

    Example:
        >>> from action_mlp.extract import SharpDIS
        >>> rgb = torch.zeros(13, 3, 60, 80, dtype=torch.uint8)
        >>> for t in range(13):
        ...     rgb[t, :, 20:40, 10 + 2 * t : 30 + 2 * t] = torch.arange(20) * 12
        >>> ShortTracks(flow=SharpDIS())(Frames(rgb, fps=12.5)).path.shape  # 64 on each of 7 frames
        torch.Size([448, 7, 2])
    """

    name = "tracks"
    # One stretch is too little for an operator call: threads would queue for the interpreter.
    run_frames, cpu_batch = 32, 2

    def __init__(
        self,
        *,
        flow: Flow,
        area_px: int = 19_200,
        stretch: int = 12,
        length: int | None = USUAL_LENGTH,
        points: int = 64,
        patch_px: Sequence[int] = (16, 32),
        max_zoom: float = 6.0,
        margin: float = 0.25,
        height_weight: float = 1.5,
        remove_camera_motion: bool = True,
        mirror: bool = True,
        mirror_hof: bool = False,
        moving_hog: bool = False,
        outline: bool = False,
        place_weight: float = 0.0,
        ignore_disturbances: bool = False,
        borrow: bool = False,
    ) -> None:
        super().__init__()
        self.usual_length = USUAL_LENGTH if stretch >= USUAL_LENGTH else BRIEF_LENGTH
        self.chooses_length, length = length is None, self.usual_length if length is None else length
        require_positive(area_px=area_px, length=length, points=points)
        require_not_negative(margin=margin, height_weight=height_weight, place_weight=place_weight)
        if length % TIME_CELLS or stretch < length:
            raise InputError(f"length must be a multiple of {TIME_CELLS}, and at most stretch; got {length}")
        if not patch_px or any(side < 1 or side % (2 * POOL) for side in patch_px):
            raise InputError(f"patch_px must list multiples of {2 * POOL}, got {patch_px}")
        if not max_zoom >= 1:
            raise InputError(f"max_zoom must be 1 or more, got {max_zoom}")
        self.flow = flow
        self.area_px = area_px
        self.stretch = stretch
        self.length = length
        self.points = points
        self.patch_px = list(patch_px)
        self.max_zoom = max_zoom
        self.margin = margin
        self.height_weight = height_weight
        self.remove_camera_motion = remove_camera_motion
        self.mirror = mirror
        self.mirror_hof = mirror_hof
        self.moving_hog = moving_hog
        self.outline = outline
        self.place_weight = place_weight
        self.ignore_disturbances = ignore_disturbances
        self.borrow = borrow

    @property
    def channels(self) -> tuple[str, ...]:
        return ("shape", *(HISTOGRAM_BINS if self.outline else CHANNEL_BINS))

    @property
    def delay(self) -> int:
        return self.stretch + 1

    @property
    def differentiable(self) -> bool:
        return self.flow.differentiable

    def frames_wanted(self, count: int) -> int:
        """How many frames in use an interval of ``count`` should be lengthened to."""
        with_ends = min(count + 2 * -(-self.length // 2), self.stretch + 1) if self.borrow else 0
        return max(count, with_ends, self.length + 1)

    def problem(self, features: Features) -> str | None:
        if (count := features.info.frame_count) <= self.length:
            return f"too short: one track needs {self.length + 1} frames in use, and it has {count}"
        return super().problem(features)

    def step(self, frames: Frames, state: Held | None) -> tuple[FeatureSet, Held]:
        return self.steps([frames], [state])[0]

    def steps(self, runs: Sequence[Frames], states: Sequence[Held | None]) -> list[tuple[FeatureSet, Held]]:
        at_once = 4 * len(runs)  # bounds memory

        def tracked(alike: Sequence[Stretch]) -> list[FeatureSet | None]:
            return [rows for some in batches(alike, at_once) for rows in self._rows(some)]

        cuts = [
            cut(run, held, steps=self.stretch, least_steps=self.length)
            for run, held in zip(runs, states, strict=True)
        ]
        made = iter(in_groups([one for own, _ in cuts for one in own], lambda one: one.kind, tracked))
        parts = [[rows for _ in own if (rows := next(made))] for own, _ in cuts]
        none = [] if all(parts) else [self._no_rows(runs[0].rgb.device)]
        return [(FeatureSet.concat(own or none), state) for own, (_, state) in zip(parts, cuts, strict=True)]

    def _rows(self, stretches: Sequence[Stretch]) -> list[FeatureSet | None]:
        """Track in stretches of one kind, together. A still one gives ``None``."""
        # Without autograd's bookkeeping, the many small operators take less time.
        with nullcontext() if torch.is_grad_enabled() else torch.inference_mode():
            tracked = self._track(stretches)
        made = self._alive(stretches, tracked) if tracked else {}
        return [made.get(s) for s in range(len(stretches))]

    def _track(self, stretches: Sequence[Stretch]) -> _Tracked | None:
        frame = stretches[0].size
        size = size_of_area(frame, self.area_px, multiple=POOL, least=max(self.patch_px))
        views = zoomed(stretches, size, self._find, margin=self.margin, most=self.max_zoom)
        if views is None:
            return None
        moving, grey, windows = [stretches[s] for s in views.places], views.grey, views.windows
        flow = own = self.flow(grey)
        if self.remove_camera_motion and views.camera_moves is not None:
            own = torch.addcmul(flow, affine_part(flow), views.camera_moves.view(-1, 1, 1, 1, 1), value=-1)
        if set(gains := [stretch.fps / _RATE for stretch in moving]) != {1}:
            own = own * constant(gains, own).view(-1, 1, 1, 1, 1)

        speeds = pooled_motion(own, grey)
        weights = start_weights(speeds.detach()[:, : own.shape[1] - self.length + 2])
        if self.ignore_disturbances:
            shares = windows / constant(frame[::-1], windows)
            weights *= near_change(views.change, shares, plane_size(weights))[:, None]
        path, steps = follow(spread_points(weights, self.points), flow, own, self.length)
        channels = self._described(self._pools(grey, own, speeds), path, steps)
        scale = windows.diff(dim=1) / constant(size[::-1], windows)
        path = (path + 0.5) * scale[:, None, None] + windows[:, None, None, :1] - 0.5
        return _Tracked(views.places, (weights.sum((2, 3)) > 1).tolist(), path, channels)

    def _find(self, grey: Tensor) -> Motion:
        if self.ignore_disturbances:
            return find_action(grey, camera_counts=not self.remove_camera_motion)
        return find_motion(grey)

    def _pools(self, grey: Tensor, flow: Tensor, speeds: Tensor) -> list[Tensor]:
        """``(S, T, h, w, D)``: the histograms of each square."""
        step = 2 if self.moving_hog else 1
        parts = list(cell_histograms(grey[:, :-1], flow, cell=POOL, pool=POOL, flow_step=2, image_step=step))
        pools = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        if self.moving_hog:
            pools[..., :SLOTS] *= (speeds / full_motion(speeds).mean(1, keepdim=True)).clamp(max=1)[..., None]
        return [pools, outline_pools(grey).contiguous()] if self.outline else [pools]

    def _described(self, pools: list[Tensor], path: Tensor, steps: Tensor) -> dict[str, Tensor]:
        """Descriptors by stretch, first frame and point."""
        cells = [side // (2 * POOL) for side in self.patch_px]
        channels = {"shape": step_shape(steps), **tube_histograms(pools, path, cells)}
        leftward = steps[..., 0].sum(-1, keepdim=True) < 0
        for name in self.channels[1:] if self.mirror else ():
            if name != "hof" or self.mirror_hof:
                channels[name] = torch.where(leftward, mirrored(name, channels[name]), channels[name])
        centres = path.mean(-2)
        tail = [centres[..., 1:] * (self.height_weight / (POOL * pools[0].shape[2]))]
        if self.place_weight:
            tail.append(self.place_weight * place_among(centres / self.area_px**0.5))
        return {name: torch.cat([values, *tail], dim=-1) for name, values in channels.items()}

    def _alive(self, stretches: Sequence[Stretch], tracked: _Tracked) -> dict[int, Tracks]:
        """Each stretch's tracks, but for frames on which nothing moved and those that were tracked before."""
        kept = []
        for s, (place, lives) in enumerate(zip(tracked.places, tracked.alive, strict=True)):
            first = stretches[place].start + self.length
            starts = [t for t, alive in enumerate(lives) if alive and first + t > stretches[place].after]
            kept.append([(s * len(lives) + t, first + t) for t in starts])
        pairs = [pair for own in kept for pair in own]
        at, ends = tracked.path.new_tensor(pairs, dtype=torch.int32).view(-1, 2).T

        def taken(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, at).flatten(0, 1)

        path, channels = taken(tracked.path), {name: taken(rows) for name, rows in tracked.channels.items()}
        rows = Tracks(ends[:, None].repeat(1, self.points).flatten(), path.mean(1), channels, {"path": path})
        return dict(zip(tracked.places, rows.split([len(own) * self.points for own in kept]), strict=True))

    def _no_rows(self, device: torch.device) -> FeatureSet:
        widths = {"shape": 2 * self.length + 1} | {
            k: TIME_CELLS * 4 * HISTOGRAM_BINS[k] for k in self.channels[1:]
        }
        tail = 3 if self.place_weight else 1
        rows = FeatureSet.empty({name: width + tail for name, width in widths.items()}, device)
        return Tracks(
            rows.frame, rows.xy, rows.channels, {"path": torch.zeros(0, self.length + 1, 2, device=device)}
        )
