"""Short tracks in a view that zooms to the motion: the motion half of ``pipeline=fast``."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_not_negative, require_positive
from action_mlp.core.features import Features, FeatureSet, Tracks
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.flow import Flow
from action_mlp.ops.descriptors.orientation import CHANNEL_BINS, TIME_CELLS, cell_histograms
from action_mlp.ops.image.levels import join_frames, resize, to_grey
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.learning.robust import affine_part
from action_mlp.ops.motion.short_tracks import (
    POOL,
    follow,
    mirrored,
    spread_points,
    start_weights,
    step_shape,
    tube_histograms,
)
from action_mlp.ops.motion.zoom import find_motion, size_of_area, zoom_window

_RATE = 12.5  # flow is scaled to pixels in 1 / _RATE seconds, whatever the rate of the frames
_CPU_STRETCHES, _GPU_STRETCHES = 1, 128  # at a time; a CPU is fastest on one, which stays in its cache


@dataclass(frozen=True)
class _Stretch:
    rgb: Tensor  # (T + 1, 3, H, W)
    start: int  # the index of its first frame in the clip
    fps: float
    after: int  # tracks that end on this frame or earlier came from the stretch before


@dataclass(frozen=True)
class _State:
    held: Tensor  # the latest frames, as many as a stretch can need
    done: int  # the last frame of the last stretch


class ShortTracks(Extractor):
    """Cuts a clip into stretches, zooms each to its motion, and starts as many tracks on each frame.

    Rows are as in :class:`DenseTrajectories`. Each descriptor ends with the track's height in the view.

    Args:
        area_px: The view is resized to this area, so all settings in pixels are fractions of the view.
        stretch: Steps from frame to frame that share one view.
        length: Steps of a track, a multiple of 3.
        points: Tracks that start on a frame.
        patch_px: The sides of the described patches, which tracks take in turn; multiples of 8.
        max_zoom: 1 always shows the whole frame.
        margin: Room around the motion, as a share of its extent.
        height_weight: How much a track's height counts in its descriptors.
        mirror: Mirror the HOG and MBH of tracks that go left. Shape and HOF still tell left from right.
    """

    name = "tracks"

    def __init__(
        self,
        *,
        flow: Flow,
        area_px: int = 19_200,
        stretch: int = 12,
        length: int = 6,
        points: int = 64,
        patch_px: Sequence[int] = (16, 32),
        max_zoom: float = 6.0,
        margin: float = 0.25,
        height_weight: float = 1.5,
        remove_camera_motion: bool = True,
        mirror: bool = True,
    ) -> None:
        super().__init__()
        require_positive(area_px=area_px, length=length, points=points)
        require_not_negative(margin=margin, height_weight=height_weight)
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
        self.mirror = mirror
        self.remove_camera_motion = remove_camera_motion

    @property
    def channels(self) -> tuple[str, ...]:
        return ("shape", *CHANNEL_BINS)

    @property
    def delay(self) -> int:
        return self.stretch + 1

    def problem(self, features: Features) -> str | None:
        if (count := features.info.frame_count) <= self.length:
            return f"too short: one track needs {self.length + 1} frames in use, and it has {count}"
        return super().problem(features)

    def step(self, frames: Frames, state: _State | None) -> tuple[FeatureSet, _State]:
        return self.steps([frames], [state])[0]

    def steps(
        self, runs: Sequence[Frames], states: Sequence[_State | None]
    ) -> list[tuple[FeatureSet, _State]]:
        cuts = [self._cut(run, state) for run, state in zip(runs, states, strict=True)]
        alike = defaultdict(list)
        for clip, (stretches, _) in enumerate(cuts):
            for stretch in stretches:
                alike[stretch.rgb.shape].append((clip, stretch))
        parts: list[list[FeatureSet]] = [[] for _ in runs]
        for members in alike.values():
            size = _CPU_STRETCHES if members[0][1].rgb.is_cpu else _GPU_STRETCHES
            for at in range(0, len(members), size):
                clips, batch = zip(*members[at : at + size], strict=True)
                for clip, rows in zip(clips, self._rows(batch), strict=True):
                    parts[clip].append(rows)
        return [
            (FeatureSet.concat(own or [self._no_rows(state.held.device)]), state)
            for own, (_, state) in zip(parts, cuts, strict=True)
        ]

    def _cut(self, run: Frames, state: _State | None) -> tuple[list[_Stretch], _State]:
        """The stretches that this run completes. The last one reaches back, so as to be whole."""
        rgb = run.rgb.detach().to(torch.uint8)
        rgb, done = (join_frames([state.held, rgb]), state.done) if state else (rgb, 0)
        last = run.start + len(run) - 1
        first = last + 1 - len(rgb)
        ends = list(range(done + self.stretch, last + 1, self.stretch))
        if run.last and last >= self.length and 4 * (last - max([done, *ends])) >= self.stretch:
            ends.append(last)
        stretches = []
        for end in ends:
            start = max(0, end - self.stretch)
            stretches.append(_Stretch(rgb[start - first : end + 1 - first], start, run.fps, done))
            done = end
        return stretches, _State(rgb[-self.stretch :], done)

    def _rows(self, stretches: Sequence[_Stretch]) -> Iterator[FeatureSet]:
        """Track in stretches of one shape, together."""
        frame = plane_size(stretches[0].rgb)
        size = size_of_area(frame, self.area_px, multiple=POOL, least=max(self.patch_px))
        grey = torch.stack([to_grey(resize(stretch.rgb, size)) for stretch in stretches])
        motion = find_motion(grey)
        sides = grey.new_tensor(frame[::-1])
        windows = zoom_window(motion.box, margin=self.margin, most=self.max_zoom) * sides
        windows = torch.stack([windows[:, 0].floor(), windows[:, 1].ceil().minimum(sides)], dim=1)
        moving = motion.moves.tolist()
        if not any(moving):
            yield from (self._no_rows(grey.device) for _ in stretches)
            return
        for view, stretch, ((left, top), (right, bottom)) in zip(
            grey, stretches, windows.int().tolist(), strict=True
        ):
            if (bottom - top, right - left) != frame:
                view.copy_(to_grey(resize(stretch.rgb[..., top:bottom, left:right], size)))

        gain = grey.new_tensor([stretch.fps / _RATE for stretch in stretches])
        path, channels, alive = self._track(grey, motion.camera_moves, gain)
        scale = windows.diff(dim=1) / grey.new_tensor(size[::-1])
        path = (path + 0.5) * scale[:, None, None] + windows[:, None, None, :1] - 0.5
        for s, (stretch, starts) in enumerate(zip(stretches, alive.tolist(), strict=True)):
            first_end = stretch.start + self.length
            kept = [
                t for t, lives in enumerate(starts) if lives and moving[s] and first_end + t > stretch.after
            ]
            at = torch.tensor(kept, dtype=torch.int32, device=grey.device)
            own = path[s].index_select(0, at).flatten(0, 1)
            yield Tracks(
                frame=(first_end + at).repeat_interleave(self.points),
                xy=own.mean(1),
                channels={name: rows[s].index_select(0, at).flatten(0, 1) for name, rows in channels.items()},
                columns={"path": own},
            )

    def _track(
        self, grey: Tensor, camera_moves: Tensor, gain: Tensor
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """Paths and descriptors by stretch, first frame and point; and on which frames anything moved."""
        steps = grey.shape[1] - 1
        # One call serves all stretches; the pairs that straddle two are dropped.
        flow = self.flow(grey.flatten(0, 1)).float().unfold(0, steps, steps + 1).movedim(-1, 1)
        own = flow
        if self.remove_camera_motion and bool(camera_moves.any()):
            own = flow - affine_part(flow) * camera_moves.view(-1, 1, 1, 1, 1)
        own = own * gain.view(-1, 1, 1, 1, 1)

        weights = start_weights(own, grey)[:, : steps - self.length + 1]
        path, own_steps = follow(spread_points(weights, self.points), flow, own, self.length)
        pools = torch.cat(list(cell_histograms(grey[:, :-1], own, cell=POOL, pool=POOL, flow_step=2)), 1)
        channels = {"shape": step_shape(own_steps)}
        channels |= tube_histograms(pools, path, [side // (2 * POOL) for side in self.patch_px])
        if self.mirror:
            leftward = own_steps[..., 0].sum(-1, keepdim=True) < 0
            for name in ("hog", "mbhx", "mbhy"):
                channels[name] = torch.where(leftward, mirrored(name, channels[name]), channels[name])
        height = path[..., 1].mean(-1, keepdim=True) * (self.height_weight / grey.shape[2])
        channels = {name: torch.cat([values, height], dim=-1) for name, values in channels.items()}
        return path, channels, weights.sum((2, 3)) > 1

    def _no_rows(self, device: torch.device) -> FeatureSet:
        widths = {"shape": 2 * self.length + 1} | {
            name: TIME_CELLS * 4 * n for name, n in CHANNEL_BINS.items()
        }
        rows = FeatureSet.empty({name: width + 1 for name, width in widths.items()}, device)
        return Tracks(
            rows.frame, rows.xy, rows.channels, {"path": torch.zeros(0, self.length + 1, 2, device=device)}
        )
