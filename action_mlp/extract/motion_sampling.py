"""Method A's extractor: descriptors on a grid inside the motion masks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from action_mlp._util.errors import require_not_negative, require_positive
from action_mlp.core.features import Features, FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.batching import in_groups, stacked
from action_mlp.extract.descriptors import Descriptor
from action_mlp.extract.flow import Flow
from action_mlp.extract.masks import FLOWS_PER_MASK, HARD_MASKS, MotionMasks
from action_mlp.extract.samplers import MaskScales, Sampler
from action_mlp.ops.image.soft import refuse_gradient
from action_mlp.ops.motion.masks import largest_change


@dataclass(frozen=True)
class _Tail:
    """The end of the frames seen so far, which the next masks still need."""

    grey: Tensor  # (up to 3, H, W)
    flow: Tensor  # between those frames


class MotionDenseSampling(Extractor):
    """Frames t..t+3 give a mask, whose points are described on frame t+1, each at two scales.

    Besides the descriptor, a row has the columns ``scale`` and ``noisy``, and from a soft grid ``weight``.

    Args:
        stride: Use every so-manyth mask.
        min_clean_masks: A clip with fewer usable clean masks is noisy throughout, and also uses
            the masks that stand in for three noisy ones.
        floor_levels: A mask is unusable unless some 8x8 block changes by so many grey levels over its
            frames. Noise alone gives flow, too.
        mirror_local: Describe a window of the local scale and its mirror image alike. The global scale
            still tells left from right.

    Example:
        >>> from action_mlp.extract import SURF, ConstantCountGrid, Farneback
        >>> stage = MotionDenseSampling(
        ...     flow=Farneback(),
        ...     masks=MotionMasks(),
        ...     sampler=ConstantCountGrid(points=20),
        ...     scales=MaskScales(),
        ...     descriptor=SURF(),
        ... )
        >>> rgb = torch.zeros(6, 3, 96, 128)
        >>> for t in range(6):
        ...     rgb[t, :, 30:50, 20 + 2 * t : 40 + 2 * t] = 255
        >>> rows = stage(Frames(rgb))
        >>> rows.frame.unique().tolist(), rows.channels["surf"].shape[1]
        ([1, 2, 3], 64)
    """

    name = "points"
    version = 2

    def __init__(
        self,
        *,
        flow: Flow,
        masks: MotionMasks,
        sampler: Sampler,
        scales: MaskScales,
        descriptor: Descriptor,
        stride: int = 1,
        min_clean_masks: int = 10,
        floor_levels: float = 0.0,
        mirror_local: bool = False,
    ) -> None:
        super().__init__()
        require_positive(stride=stride)
        require_not_negative(floor_levels=floor_levels)
        self.flow = flow
        self.masks = masks
        self.sampler = sampler
        self.scales = scales
        self.descriptor = descriptor
        self.stride = stride
        self.min_clean_masks = min_clean_masks
        self.floor_levels = floor_levels
        self.mirror_local = mirror_local

    @property
    def channels(self) -> tuple[str, ...]:
        return (self.descriptor.channel,)

    @property
    def delay(self) -> int:
        return FLOWS_PER_MASK

    @property
    def differentiable(self) -> bool:
        """Hard masks are no obstacle: a small change of the frames leaves them as they are."""
        return all(part.differentiable for part in (self.flow, self.sampler, self.scales, self.descriptor))

    def step(self, frames: Frames, state: _Tail | None) -> tuple[FeatureSet, _Tail]:
        return self.steps([frames], [state])[0]

    def steps(self, runs: Sequence[Frames], states: Sequence[_Tail | None]) -> list[tuple[FeatureSet, _Tail]]:
        return in_groups(list(zip(runs, states, strict=True)), self._kind, self._together)

    def _kind(self, clip: tuple[Frames, _Tail | None]) -> Hashable:
        """Runs of one kind can be stacked, and have their masks at the same places."""
        run, tail = clip
        return run.rgb.shape[2:], run.rgb.dtype, run.start % self.stride, tail and len(tail.grey)

    def _together(self, clips: Sequence[tuple[Frames, _Tail | None]]) -> list[tuple[FeatureSet, _Tail]]:
        runs, tails = [run for run, _ in clips], [tail for _, tail in clips if tail]
        grey, flow = self._grey_and_flow(runs, tails)
        held = len(tails[0].grey) if tails else 0
        skip = (held - runs[0].start) % self.stride  # frames before the first mask
        lengths = [held + len(run) for run in runs]
        counts = [len(range(skip, length - FLOWS_PER_MASK, self.stride)) for length in lengths]
        if any(counts):
            rows = self._describe(grey, flow[:, skip:], skip, [run.start - held for run in runs], counts)
        else:
            rows = [self._no_rows(grey)] * len(runs)
        ends = zip(grey, flow, lengths, strict=True)
        left = (_Tail(g[:n][-FLOWS_PER_MASK:], f[: n - 1][1 - FLOWS_PER_MASK :]) for g, f, n in ends)
        return list(zip(rows, left, strict=True))

    def _grey_and_flow(self, runs: Sequence[Frames], tails: Sequence[_Tail]) -> tuple[Tensor, Tensor]:
        """``(B, T, H, W)`` and ``(B, T - 1, 2, H, W)``. Shorter runs repeat their last frame."""
        grey = stacked([run.grey for run in runs])
        if not tails:
            return grey, self.flow(grey)
        grey = torch.cat([torch.stack([tail.grey for tail in tails]), grey], dim=1)
        known = torch.stack([tail.flow for tail in tails])
        return grey, torch.cat([known, self.flow(grey[:, known.shape[1] :])], dim=1)

    def _describe(
        self, grey: Tensor, flow: Tensor, skip: int, firsts: Sequence[int], counts: Sequence[int]
    ) -> list[FeatureSet]:
        """The rows of each clip's first ``counts`` masks. ``firsts`` numbers each one's first frame."""
        masks = self.masks(flow, self.stride)
        values, per_clip = masks.values.flatten(0, 1), masks.values.shape[1]
        if self.floor_levels:
            ends = (
                grey[:, skip : -FLOWS_PER_MASK : self.stride],
                grey[:, skip + FLOWS_PER_MASK :: self.stride],
            )
            values = values * (largest_change(*ends) >= self.floor_levels).view(-1, 1, 1)
        points = self.sampler(values if self.sampler.temperature else values > 0.5)
        scale = self.scales(values, points).flatten()
        index, xy = points.index.repeat_interleave(2), points.xy.repeat_interleave(2, dim=0)
        clip, frame = index // per_clip, index % per_clip * self.stride + (skip + 1)
        image, snap = clip * grey.shape[1] + frame, self.masks.temperature == 0
        local = torch.arange(len(index), device=index.device) % 2 == 0 if self.mirror_local else None
        described = self.descriptor(
            grey, image, xy, scale, snap=snap, largest=self.scales.largest, mirror=local
        )
        if snap:  # whole-pixel windows would hand the thresholds zeros
            described = refuse_gradient(described, values, why=HARD_MASKS)
        columns = {"scale": scale.detach().half(), "noisy": masks.noisy.flatten()[index]}
        if points.weight is not None:
            columns["weight"] = points.weight.repeat_interleave(2)
        frame = (frame + frame.new_tensor(firsts)[clip]).int()
        rows = FeatureSet(frame, xy.short(), {self.descriptor.channel: described}, columns)
        edges = torch.searchsorted(index, torch.arange(len(values) + 1, device=index.device)).tolist()
        return [rows[edges[i * per_clip] : edges[i * per_clip + count]] for i, count in enumerate(counts)]

    def _no_rows(self, grey: Tensor) -> FeatureSet:
        none = grey.new_zeros(0)
        columns = {"scale": none.half(), "noisy": none.bool()}
        columns |= {"weight": none} if self.sampler.temperature else {}
        described = {self.descriptor.channel: none.view(0, self.descriptor.width)}
        return FeatureSet(none.int(), none.view(0, 2).short(), described, columns)

    def select(self, rows: FeatureSet) -> FeatureSet:
        if self.masks.noisy_fraction >= 1:  # no mask is noisy: known without waiting for the device
            return rows
        clean = ~rows.columns["noisy"]
        clean_masks = (clean & (rows.frame.diff(prepend=rows.frame[:1] - 1) > 0)).sum()
        kept = (clean | (clean_masks < self.min_clean_masks)).nonzero()[:, 0]
        return rows if len(kept) == len(rows) else rows[kept]

    def problem(self, features: Features) -> str | None:
        if features.info.frame_count <= FLOWS_PER_MASK:
            return f"too short: {features.info.frame_count} frames, and a motion mask takes 4"
        return super().problem(features)
