"""Short tracks in a view that zooms to the motion: the motion half of ``pipeline=fast``."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_not_negative, require_positive
from action_mlp._util.threads import batches
from action_mlp.core.features import Features, FeatureSet, Tracks
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.batching import in_groups
from action_mlp.extract.flow import Flow
from action_mlp.ops.descriptors.orientation import CHANNEL_BINS, SLOTS, TIME_CELLS, cell_histograms
from action_mlp.ops.image.levels import resize, to_grey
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
from action_mlp.ops.motion.zoom import find_motion, size_of_area, zoom_window

USUAL_LENGTH, BRIEF_LENGTH = 2 * TIME_CELLS, TIME_CELLS
_RATE = 12.5  # flow is scaled to pixels in 1 / _RATE seconds, whatever the rate of the frames
_STRETCHES_A_CLIP = 2  # at a time, which bounds memory


@dataclass(frozen=True)
class _Stretch:
    parts: list[Tensor]  # (T + 1, 3, H, W) in all; joining them would copy large frames
    start: int  # the index of its first frame in the clip
    fps: float
    after: int  # tracks that end on this frame or earlier came from the stretch before

    @property
    def kind(self) -> tuple[object, ...]:
        """Stretches of one kind fit into one tensor."""
        return sum(part.shape[0] for part in self.parts), plane_size(self.parts[0]), self.parts[0].dtype


@dataclass(frozen=True)
class _State:
    held: list[Tensor]  # the latest frames, as many as a stretch can need
    done: int  # the last frame of the last stretch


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

    def step(self, frames: Frames, state: _State | None) -> tuple[FeatureSet, _State]:
        return self.steps([frames], [state])[0]

    def steps(
        self, runs: Sequence[Frames], states: Sequence[_State | None]
    ) -> list[tuple[FeatureSet, _State]]:
        def tracked(alike: Sequence[_Stretch]) -> list[FeatureSet | None]:
            return [
                rows for some in batches(alike, _STRETCHES_A_CLIP * len(runs)) for rows in self._rows(some)
            ]

        cuts = [self._cut(run, state) for run, state in zip(runs, states, strict=True)]
        made = iter(in_groups([one for own, _ in cuts for one in own], lambda one: one.kind, tracked))
        parts = [[rows for _ in own if (rows := next(made))] for own, _ in cuts]
        none = [] if all(parts) else [self._no_rows(runs[0].rgb.device)]
        return [(FeatureSet.concat(own or none), state) for own, (_, state) in zip(parts, cuts, strict=True)]

    def _cut(self, run: Frames, state: _State | None) -> tuple[list[_Stretch], _State]:
        """The stretches that this run completes. The last one reaches back, so as to be whole."""
        held, done = ([*state.held, run.rgb], state.done) if state else ([run.rgb], 0)
        last = run.start + len(run) - 1
        edges = list(accumulate((part.shape[0] for part in held), initial=0))

        def between(first: int, end: int) -> list[Tensor]:
            start, stop = (frame - last - 1 + edges[-1] for frame in (first, end + 1))
            spans = zip(held, edges, edges[1:], strict=False)
            return [part[max(start - a, 0) : stop - a] for part, a, b in spans if a < stop and start < b]

        ends = list(range(done + self.stretch, last + 1, self.stretch))
        if run.last and last >= self.length and 4 * (last - max([done, *ends])) >= self.stretch:
            ends.append(last)
        stretches = []
        for end in ends:
            start = max(0, end - self.stretch)
            stretches.append(_Stretch(between(start, end), start, run.fps, done))
            done = end
        return stretches, _State(between(last + 1 - self.stretch, last), done)

    def _rows(self, stretches: Sequence[_Stretch]) -> list[FeatureSet | None]:
        """Track in stretches of one kind, together. A still one gives ``None``."""
        frame = plane_size(stretches[0].parts[0])
        size = size_of_area(frame, self.area_px, multiple=POOL, least=max(self.patch_px))
        whole = [0, 0, *frame[::-1]]
        grey = _views(stretches, [whole] * len(stretches), size)
        if self.ignore_disturbances:
            motion = find_action(grey.detach().float(), camera_counts=not self.remove_camera_motion)
        else:
            motion = find_motion(grey.detach().float())
        sides = constant(frame[::-1], motion.box)
        windows = zoom_window(motion.box, margin=self.margin, most=self.max_zoom) * sides
        windows = torch.stack([windows[:, 0].floor(), windows[:, 1].ceil().minimum(sides)], dim=1)
        facts = torch.cat([motion.moves[:, None], motion.camera_moves[:, None], windows.flatten(1)], 1)
        moves, pans, boxes = zip(*((row[0], row[1], row[2:]) for row in facts.int().tolist()), strict=True)
        if not (moving := [s for s in range(len(stretches)) if moves[s]]):
            return [None] * len(stretches)

        views = list(grey.split(1))
        if zoomed := [s for s in moving if boxes[s] != whole]:
            closer = _views([stretches[s] for s in zoomed], [boxes[s] for s in zoomed], size)
            for s, view in zip(zoomed, closer.split(1), strict=True):
                views[s] = view
        grey = torch.cat([views[s] for s in moving])
        change, camera_moves = motion.change, motion.camera_moves
        if len(moving) < len(stretches):
            at = windows.new_tensor(moving, dtype=torch.int64)
            change, camera_moves, windows = change[at], camera_moves[at], windows[at]

        flow = own = self.flow(grey)
        if self.remove_camera_motion and any(pans[s] for s in moving):
            own = torch.addcmul(flow, affine_part(flow), camera_moves.view(-1, 1, 1, 1, 1), value=-1)
        own = own * constant([stretches[s].fps / _RATE for s in moving], own).view(-1, 1, 1, 1, 1)
        speeds = pooled_motion(own, grey)
        weights = start_weights(speeds.detach()[:, : own.shape[1] - self.length + 2])
        if self.ignore_disturbances:
            weights *= near_change(change, windows / sides, plane_size(weights))[:, None]
        path, steps = follow(spread_points(weights, self.points), flow, own, self.length)
        channels = self._described(self._pools(grey, own, speeds), path, steps)
        scale = windows.diff(dim=1) / constant(size[::-1], windows)
        path = (path + 0.5) * scale[:, None, None] + windows[:, None, None, :1] - 0.5
        made = self._alive([stretches[s] for s in moving], weights, path, channels)
        return [made.pop(0) if moves[s] else None for s in range(len(stretches))]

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

    def _alive(
        self, stretches: Sequence[_Stretch], weights: Tensor, path: Tensor, channels: dict[str, Tensor]
    ) -> list[Tracks]:
        """Each stretch's tracks, but for frames on which nothing moved and those that were tracked before."""
        kept = [
            [(s * len(lives) + t, end) for t, end in enumerate(ends) if lives[t] and end > stretch.after]
            for s, (stretch, lives) in enumerate(
                zip(stretches, (weights.sum((2, 3)) > 1).tolist(), strict=True)
            )
            for ends in [range(stretch.start + self.length, stretch.start + self.length + len(lives))]
        ]
        at, ends = path.new_tensor([pair for own in kept for pair in own], dtype=torch.int32).view(-1, 2).T

        def taken(values: Tensor) -> Tensor:
            values = values.flatten(0, 1)
            return (values if len(at) == len(values) else values.index_select(0, at)).flatten(0, 1)

        path = taken(path)
        frames = ends[:, None].expand(-1, self.points).flatten()
        rows = Tracks(frames, path.mean(1), {k: taken(v) for k, v in channels.items()}, {"path": path})
        return rows.split([len(own) * self.points for own in kept])

    def _no_rows(self, device: torch.device) -> FeatureSet:
        widths = {"shape": 2 * self.length + 1} | {
            k: TIME_CELLS * 4 * HISTOGRAM_BINS[k] for k in self.channels[1:]
        }
        tail = 3 if self.place_weight else 1
        rows = FeatureSet.empty({name: width + tail for name, width in widths.items()}, device)
        return Tracks(
            rows.frame, rows.xy, rows.channels, {"path": torch.zeros(0, self.length + 1, 2, device=device)}
        )


def _views(stretches: Sequence[_Stretch], boxes: Sequence[list[int]], size: tuple[int, int]) -> Tensor:
    """``(S, T + 1, *size)`` grey levels of what lies in each stretch's ``[left, top, right, bottom]``."""
    parts = [
        resize(part[..., top:bottom, left:right], size)
        for stretch, (left, top, right, bottom) in zip(stretches, boxes, strict=True)
        for part in stretch.parts
    ]
    return to_grey(torch.cat([part.contiguous() for part in parts])).unflatten(0, (len(stretches), -1))
