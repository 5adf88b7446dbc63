"""Dense trajectories (Wang, Kläser, Schmid and Liu, 2013)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from action_mlp._util.errors import InputError, require_not_negative, require_positive
from action_mlp.core.features import Features, FeatureSet, Tracks
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.batching import in_groups, stacked
from action_mlp.extract.camera import camera_flow
from action_mlp.extract.flow import Flow, SharpDIS
from action_mlp.ops.descriptors.orientation import CHANNEL_BINS, TIME_CELLS
from action_mlp.ops.descriptors.tubes import cell_table, patch_lookup, track_histograms
from action_mlp.ops.image.levels import round_levels, to_grey
from action_mlp.ops.image.planes import bilinear, constant
from action_mlp.ops.image.pyramid import HALF_OCTAVE, half_octaves, level_scales, plane_size
from action_mlp.ops.motion.tracking import (
    Paths,
    Slots,
    Tracker,
    at_candidates,
    evenly,
    plausible,
    textured,
    trajectory_shape,
)

MIN_OWN_STEP_PX = 1.0  # a track that never beats this without the camera's help is background
BYTE_STEPS = 255
_TRACKS_AT_ONCE = 2048  # of each clip, while they are described


@dataclass(frozen=True)
class _State:
    rgb: Tensor  # (1, 3, H, W) the last frame, whose flow is not known yet
    slots: Slots | None = None
    table: Tensor | None = None  # (length - 1, rows, 36) the cells of the frames before it


@dataclass(frozen=True)
class _Run:
    rgb: Tensor  # (T, 3, H, W), with the frame that the state held
    start: int
    state: _State


class DenseTrajectories(Extractor):
    """Follows a grid of points through the flow, at every scale, and describes the tubes around them.

    A row is a track. ``frame`` is its last frame and ``xy`` its mean position. The columns are ``path``,
    ``(N, length + 1, 2)`` positions on frames ``frame - length`` to ``frame``, and ``scale``, how many times
    smaller than the frame its level is. All positions are in the pixels of the frames given.

    Args:
        flow: Any flow stage; by default ``SharpDIS()``.
        region: Maps ``(T, 2, H, W)`` flow to ``(T, H, W)`` masks, each from its own field alone. Tracks
            start only where the mask is above one half.
        length: Steps in a track, a multiple of 3.
        stride_px: The spacing of the grid on each level.
        patch_px: The side of the described patch, and the least side of a level.
        scales: The most levels; each is √2 smaller than the one before.
        quality: The share of a level's strongest corner that a starting point must exceed.
        min_spread_px: A track whose standard deviation is below this on both axes is at rest, and dropped.
        max_per_frame: The most tracks kept of those that end on one frame; ``None`` keeps all,
            on the first frame too.
        remove_camera_motion: Subtract a homography's flow from everything but the positions.
        pool_px: Histograms are gathered in squares of this side; 1 is exact and slow.
        flow_step_px: HOF and MBH read every so-manieth pixel of each axis; 1 is exact.
        image_step_px: The same for HOG.
        max_at_start: The cap for the tracks of a clip's first frame, which are most of a short clip's.
            By default it is ``max_per_frame``.
        as_bytes: Round the histograms to steps of 1/255, so that the cache holds a byte for each value.

    Example:
        >>> scene = torch.rand(3, 12, 24).repeat_interleave(4, 1).repeat_interleave(4, 2) * 255
        >>> pan = torch.stack([scene.roll(t, 2) for t in range(16)]).byte()
        >>> tracks = DenseTrajectories(max_per_frame=10)(Frames(pan))
        >>> tracks.path.shape, tracks.channels["mbhx"].shape
        (torch.Size([10, 16, 2]), torch.Size([10, 96]))
    """

    name = "tracks"

    def __init__(
        self,
        *,
        flow: Flow | None = None,
        region: nn.Module | None = None,
        length: int = 15,
        stride_px: int = 5,
        patch_px: int = 32,
        scales: int = 8,
        quality: float = 0.001,
        min_spread_px: float = math.sqrt(3),
        max_per_frame: int | None = 80,
        remove_camera_motion: bool = False,
        pool_px: int = 4,
        flow_step_px: int = 2,
        image_step_px: int = 1,
        max_at_start: int | None = None,
        as_bytes: bool = False,
    ) -> None:
        super().__init__()
        require_positive(length=length, stride_px=stride_px, patch_px=patch_px, scales=scales)
        require_positive(pool_px=pool_px, flow_step_px=flow_step_px, image_step_px=image_step_px)
        require_not_negative(quality=quality, min_spread_px=min_spread_px)
        caps = {"max_per_frame": max_per_frame, "max_at_start": max_at_start}
        require_positive(**{name: cap for name, cap in caps.items() if cap is not None})
        if flow is not None and not isinstance(flow, Flow):
            raise InputError(f"flow must be a flow stage, got {flow!r}")
        if length % TIME_CELLS:
            raise InputError(f"length must be a multiple of {TIME_CELLS}, got {length}")
        if patch_px % (2 * pool_px):
            raise InputError(f"patch_px must be a multiple of twice pool_px ({pool_px}), got {patch_px}")
        for name, step in ("flow_step_px", flow_step_px), ("image_step_px", image_step_px):
            if pool_px % step:
                raise InputError(f"pool_px must be a multiple of {name} ({step}), got {pool_px}")
        self.flow = SharpDIS() if flow is None else flow
        self.region = region
        self.length = length
        self.stride_px = stride_px
        self.patch_px = patch_px
        self.scales = scales
        self.quality = quality
        self.min_spread_px = min_spread_px
        self.max_per_frame = max_per_frame
        self.remove_camera_motion = remove_camera_motion
        self.pool_px = pool_px
        self.flow_step_px = flow_step_px
        self.image_step_px = image_step_px
        self.max_at_start = max_at_start
        self.as_bytes = as_bytes

    @property
    def delay(self) -> int:
        return self.length + 1

    @property
    def channels(self) -> tuple[str, ...]:
        return ("shape", *CHANNEL_BINS)

    def problem(self, features: Features) -> str | None:
        info = features.info
        if info.frame_count <= self.length:
            return f"too short: one track needs {self.length + 1} frames, and it has {info.frame_count}"
        if min(info.height, info.width) < self.patch_px:
            return f"too small: a patch needs {self.patch_px} px a side, and it is {info.width}x{info.height}"
        return super().problem(features)

    def step(self, frames: Frames, state: _State | None) -> tuple[FeatureSet, _State | None]:
        return self.steps([frames], [state])[0]

    def steps(
        self, runs: Sequence[Frames], states: Sequence[_State | None]
    ) -> list[tuple[FeatureSet, _State | None]]:
        joined = [
            _Run(torch.cat([state.rgb, run.rgb]), run.start - len(state.rgb), state)
            if state
            else _Run(run.rgb, run.start, _State(run.rgb[:0]))
            for run, state in zip(runs, states, strict=True)
        ]
        return in_groups(joined, lambda run: (plane_size(run.rgb), len(run.rgb) > 1), self._together)

    def select(self, rows: FeatureSet) -> FeatureSet:
        rounded = {name: values for name, values in rows.channels.items() if values.dtype == torch.uint8}
        floats = {name: values.half().div_(BYTE_STEPS) for name, values in rounded.items()}
        return replace(rows, channels={**rows.channels, **floats})

    def _together(self, runs: list[_Run]) -> list[tuple[FeatureSet, _State | None]]:
        """Runs of one frame size, which all have a step or all have none."""
        device, counts = runs[0].rgb.device, [len(run.rgb) - 1 for run in runs]
        scales = level_scales(plane_size(runs[0].rgb), HALF_OCTAVE, self.scales, self.patch_px)
        if not scales or counts[0] < 1:
            return [(self._no_rows(device), replace(run.state, rgb=run.rgb[-1:])) for run in runs]

        grey = to_grey(stacked([run.rgb for run in runs])).float()
        images = [round_levels(level) for level in half_octaves(grey[:, :-1], len(scales))]
        flows = [level.float() for level in self.flow.at_levels(grey, len(scales))]
        candidates, own_flows = self._starts(images, flows)
        sizes = [plane_size(image) for image in images]
        tracker = Tracker(sizes, stride=self.stride_px, length=self.length, device=device)
        none, flow = tracker.no_tracks(), _joined(flows)
        paths, slots = tracker.follow(
            [run.state.slots or none for run in runs],
            counts,
            _joined(candidates),
            flow,
            _joined(own_flows) if self.remove_camera_motion else flow,
        )
        ends = paths.step.new_tensor([run.start + 1 for run in runs])
        paths = self._kept(paths, constant(scales, grey), ends[paths.clip] + paths.step)

        steps = {"flow_step": self.flow_step_px, "image_step": self.image_step_px}
        table = cell_table(images, own_flows, cell=self.patch_px // 2, pool=self.pool_px, **steps)
        blank = table.new_zeros(()).expand(self.length - 1, *table.shape[2:])
        held = [blank if run.state.table is None else run.state.table for run in runs]
        tables = [table] if all(one is blank for one in held) else [stacked(held).contiguous(), table]
        histograms = self._histograms(paths, tables, sizes)
        rows = self._rows(paths, ends[paths.clip] + paths.step, constant(scales, grey), histograms)
        edges = torch.searchsorted(paths.clip, torch.arange(len(runs) + 1, device=device)).tolist()
        return [
            (rows[edges[b] : edges[b + 1]], _State(run.rgb[-1:], slots[b], _last(held[b], table[b, :count])))
            for b, (run, count) in enumerate(zip(runs, counts, strict=True))
        ]

    def _starts(self, images: list[Tensor], flows: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """For each level, the cells in which a track may start, and the flow less the camera's."""
        candidates = [textured(image, self.stride_px, self.quality) for image in images]
        if self.remove_camera_motion:
            camera = camera_flow(flows[0], candidates[0], self.stride_px)
            levels = half_octaves(camera, len(flows), gain=1 / HALF_OCTAVE)
            flows = [flow - level for flow, level in zip(flows, levels, strict=True)]
        if self.region is not None:
            allowed = self.region(flows[0].flatten(0, 1)).detach().float().view_as(images[0])
            for level, image in zip(candidates, images, strict=True):
                level &= at_candidates(bilinear(allowed, plane_size(image)), self.stride_px) > 0.5
        return candidates, flows

    def _kept(self, paths: Paths, scales: Tensor, frame: Tensor) -> Paths:
        """Prune and cap. A frame's tracks come by level, row and column, so the cap is even in each."""
        scale = scales[paths.level]
        keep = plausible(paths.xy * scale[:, None, None], self.min_spread_px)
        if self.remove_camera_motion:
            keep &= torch.hypot(*paths.steps.unbind(2)).amax(1) * scale > MIN_OWN_STEP_PX
        rows = keep.nonzero()[:, 0]
        if self.max_per_frame:
            most = torch.where(
                frame == self.length, self.max_at_start or self.max_per_frame, self.max_per_frame
            )
            rows = rows[evenly((paths.clip << 32).add_(paths.step)[rows], most[rows])]
        return paths.take(rows)

    def _histograms(
        self, paths: Paths, tables: list[Tensor], sizes: list[tuple[int, int]]
    ) -> dict[str, Tensor]:
        first = paths.step + 1 - self.length + sum(table.shape[1] for table in tables[:-1])
        columns = (
            x.split(_TRACKS_AT_ONCE * len(tables[0])) for x in (paths.clip, first, paths.level, paths.xy)
        )
        parts = []
        for clip, frame, level, xy in zip(*columns, strict=True):
            lookup = patch_lookup(sizes, level, xy[:, :-1], cell=self.patch_px // 2, pool=self.pool_px)
            parts.append(track_histograms(tables, clip, frame, *lookup))
        return {name: torch.cat([part[name] for part in parts]) for name in CHANNEL_BINS}

    def _rows(self, paths: Paths, frame: Tensor, scales: Tensor, histograms: dict[str, Tensor]) -> Tracks:
        if self.as_bytes and not any(values.requires_grad for values in histograms.values()):
            histograms = {name: (values * BYTE_STEPS).round_().byte() for name, values in histograms.items()}
        scale = scales[paths.level]
        path = paths.xy * scale[:, None, None]
        channels = {"shape": trajectory_shape(paths.steps), **histograms}
        return Tracks(frame.int(), path.mean(1), channels, {"path": path, "scale": scale})

    def _no_rows(self, device: torch.device) -> Tracks:
        none, xy = (
            torch.zeros(0, dtype=torch.long, device=device),
            torch.zeros(0, self.length + 1, 2, device=device),
        )
        empty = {name: xy.new_zeros(0, TIME_CELLS * 4 * bins) for name, bins in CHANNEL_BINS.items()}
        return self._rows(Paths(none, none, none, xy, xy[:, 1:]), none, none.float(), empty)


def _joined(levels: list[Tensor]) -> Tensor:
    """The planes of each level, end to end along the last axis."""
    return torch.cat([level.detach().flatten(-2) for level in levels], dim=-1)


def _last(held: Tensor, new: Tensor) -> Tensor:
    """As many frames as were held, the latest of both."""
    return new[-len(held) :] if len(new) >= len(held) else torch.cat([held[len(new) :], new])
