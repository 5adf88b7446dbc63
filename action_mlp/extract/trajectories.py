"""Dense trajectories (Wang, Kläser, Schmid and Liu, 2013)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from action_mlp._util.errors import InputError, require_not_negative, require_positive
from action_mlp.core import features
from action_mlp.core.features import Features, FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.camera import camera_flow
from action_mlp.extract.flow import Flow, SharpDIS
from action_mlp.ops.descriptors.orientation import (
    CHANNEL_BINS,
    TIME_CELLS,
    cell_histograms,
    patch_lookup,
    track_histograms,
)
from action_mlp.ops.image.levels import round_levels
from action_mlp.ops.image.planes import bilinear
from action_mlp.ops.image.pyramid import HALF_OCTAVE, half_octaves, level_scales, plane_size
from action_mlp.ops.learning.sampling import spread
from action_mlp.ops.motion.tracking import (
    Live,
    Tracker,
    Tracks,
    at_candidates,
    plausible,
    textured,
    trajectory_shape,
)

MIN_OWN_STEP_PX = 1.0  # a track that never beats this without the camera's help is background


@dataclass(frozen=True)
class _State:
    grey: Tensor  # (1, H, W) the last frame, whose flow is not known yet
    live: Live
    histograms: list[Tensor]  # of the frames before it that live tracks cover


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
        max_per_frame: The most tracks kept of those that end on one frame; ``None`` keeps all.
        remove_camera_motion: Subtract a homography's flow from everything but the positions.
        pool_px: Histograms are gathered in squares of this side; 1 is exact and slow.
        flow_step_px: HOF and MBH read every so-manieth pixel of each axis; 1 is exact.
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
    ) -> None:
        super().__init__()
        require_positive(length=length, stride_px=stride_px, patch_px=patch_px, scales=scales)
        require_positive(pool_px=pool_px, flow_step_px=flow_step_px)
        require_not_negative(quality=quality, min_spread_px=min_spread_px)
        if max_per_frame is not None:
            require_positive(max_per_frame=max_per_frame)
        if flow is not None and not isinstance(flow, Flow):
            raise InputError(f"flow must be a flow stage, got {flow!r}")
        if length % TIME_CELLS:
            raise InputError(f"length must be a multiple of {TIME_CELLS}, got {length}")
        if patch_px % (2 * pool_px):
            raise InputError(f"patch_px must be a multiple of twice pool_px ({pool_px}), got {patch_px}")
        if pool_px % flow_step_px:
            raise InputError(f"pool_px must be a multiple of flow_step_px ({flow_step_px}), got {pool_px}")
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
        grey = frames.grey.float()
        size, device = plane_size(grey), grey.device
        scales = level_scales(size, HALF_OCTAVE, self.scales, self.patch_px)
        if not scales or not len(grey):
            return self._no_rows(device), state
        state = state or _State(grey[:0], Live.none(device), [])
        grey, start = torch.cat([state.grey, grey]), frames.start - len(state.grey)
        if len(grey) == 1:
            return self._no_rows(device), _State(grey, state.live, [])

        images = [round_levels(level) for level in half_octaves(grey[:-1], len(scales))]
        candidates = [textured(image, self.stride_px, self.quality) for image in images]
        flows = [level.float() for level in self.flow.at_levels(grey, len(scales))]
        own_flows = self._without_camera(flows, candidates[0]) if self.remove_camera_motion else flows
        if self.region is not None:
            allowed = self.region(own_flows[0]).detach().float()
            for level, image in zip(candidates, images, strict=True):
                level &= at_candidates(bilinear(allowed, plane_size(image)), self.stride_px) > 0.5

        tracker = Tracker(size, scales, stride=self.stride_px, length=self.length, device=device)
        live, complete = state.live, []
        for t in range(len(images[0])):
            flow = _joined(flows, t)
            own_flow = _joined(own_flows, t) if self.remove_camera_motion else flow
            live = tracker.start(live, start + t, _joined(candidates, t))
            live, ended = tracker.advance(live, start + t, flow, own_flow)
            complete.append(self._keep(ended, tracker.scales))
        tracks = Tracks.concat(complete)

        cell, pool = self.patch_px // 2, self.pool_px
        levels = (
            cell_histograms(image, flow, cell=cell, pool=pool, flow_step=self.flow_step_px)
            for image, flow in zip(images, own_flows, strict=True)
        )
        histograms = state.histograms + [
            torch.cat([level.flatten(0, 1) for level in frame]) for frame in zip(*levels, strict=True)
        ]
        sizes = [plane_size(image) for image in images]
        lookup = patch_lookup(sizes, tracks.level, tracks.path[:, :-1], cell=cell, pool=pool)
        first = tracks.end - self.length - (start - len(state.histograms))
        rows = _rows(tracks, tracker.scales[tracks.level], track_histograms(histograms, first, *lookup))
        return rows, _State(grey[-1:], live, histograms[1 - self.length :])

    def _without_camera(self, flows: list[Tensor], candidates: Tensor) -> list[Tensor]:
        points = (cells.nonzero().flip(1) * self.stride_px + self.stride_px // 2 for cells in candidates)
        camera = torch.stack([camera_flow(*pair) for pair in zip(flows[0], points, strict=True)])
        levels = half_octaves(camera, len(flows), gain=1 / HALF_OCTAVE)
        return [flow - level for flow, level in zip(flows, levels, strict=True)]

    def _keep(self, tracks: Tracks, scales: Tensor) -> Tracks:
        """Prune and cap one frame's tracks. They come by level, row and column: the cap is even in each."""
        scale = scales[tracks.level]
        keep = plausible(tracks.path * scale[:, None, None], self.min_spread_px)
        if self.remove_camera_motion:
            keep &= torch.hypot(*tracks.steps.unbind(2)).amax(1) * scale > MIN_OWN_STEP_PX
        rows = keep.nonzero()[:, 0]
        return tracks.take(rows[spread(len(rows), self.max_per_frame or len(rows), rows.device)])

    def _no_rows(self, device: torch.device) -> FeatureSet:
        empty = {name: torch.zeros(0, TIME_CELLS * 4 * n, device=device) for name, n in CHANNEL_BINS.items()}
        return _rows(Tracks.none(self.length, device), torch.zeros(0, device=device), empty)


def _joined(levels: list[Tensor], frame: int) -> Tensor:
    """One frame of each level, end to end along the last axis."""
    return torch.cat([level[frame].detach().flatten(-2) for level in levels], dim=-1)


def _rows(tracks: Tracks, scale: Tensor, histograms: dict[str, Tensor]) -> FeatureSet:
    path = tracks.path * scale[:, None, None]
    return features.Tracks(
        frame=tracks.end.int(),
        xy=path.mean(1),
        channels={"shape": trajectory_shape(tracks.steps), **histograms},
        columns={"path": path, "scale": scale},
    )
