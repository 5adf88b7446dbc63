"""Method A's extractor: descriptors on a grid inside the motion masks."""

from dataclasses import dataclass

import torch
from torch import Tensor

from action_mlp._util.errors import require_positive
from action_mlp.core.features import Features, FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.descriptors import Descriptor
from action_mlp.extract.flow import Flow
from action_mlp.extract.masks import FLOWS_PER_MASK, MotionMasks
from action_mlp.extract.samplers import MaskScales, Sampler

_CPU_MASKS = 4  # at a time; more would spill out of the processor's cache


@dataclass(frozen=True)
class _Tail:
    """The end of the frames seen so far, which the next masks still need."""

    grey: Tensor  # (up to 3, H, W)
    flow: Tensor  # between those frames


class MotionDenseSampling(Extractor):
    """Frames t..t+3 give a mask, whose points are described on frame t+1, each at two scales.

    Besides the descriptor, a row has the columns ``scale`` and ``noisy``.

    Args:
        stride: Use every so-manyth mask.
        min_clean_masks: A clip with fewer usable clean masks is noisy throughout, and also uses
            the masks that stand in for three noisy ones.
    """

    name = "points"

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
    ) -> None:
        super().__init__()
        require_positive(stride=stride)
        self.flow = flow
        self.masks = masks
        self.sampler = sampler
        self.scales = scales
        self.descriptor = descriptor
        self.stride = stride
        self.min_clean_masks = min_clean_masks

    @property
    def channels(self) -> tuple[str, ...]:
        return (self.descriptor.channel,)

    def step(self, frames: Frames, state: _Tail | None) -> tuple[FeatureSet, _Tail]:
        grey = torch.cat([state.grey, frames.grey]) if state else frames.grey
        flow = torch.cat([state.flow, self.flow(grey[len(state.flow) :])]) if state else self.flow(grey)
        first = frames.start + len(frames) - len(grey)
        tail = _Tail(grey[-FLOWS_PER_MASK:], flow[1 - FLOWS_PER_MASK :])
        starts = range(-first % self.stride, len(flow) - FLOWS_PER_MASK + 1, self.stride)
        if not starts:  # a still stand-in gives no rows, in the right shapes
            still = grey.new_zeros(FLOWS_PER_MASK, 2, *grey.shape[1:])
            return self._describe(grey, still, first)[:0], tail
        together = _CPU_MASKS if grey.device.type == "cpu" else len(starts)
        span = (together - 1) * self.stride + FLOWS_PER_MASK
        parts = [self._describe(grey[t:], flow[t : t + span], first + t) for t in starts[::together]]
        return FeatureSet.concat(parts), tail

    def _describe(self, grey: Tensor, flow: Tensor, first: int) -> FeatureSet:
        masks = self.masks(flow, self.stride)
        points = self.sampler(masks.values > 0.5)
        scale = self.scales(masks.values, points).flatten()
        index, xy = points.index.repeat_interleave(2), points.xy.repeat_interleave(2, dim=0)
        frame = index * self.stride + 1
        described = self.descriptor(grey, frame, xy, scale, snap=self.masks.temperature == 0)
        return FeatureSet(
            frame=(first + frame).int(),
            xy=xy.short(),
            channels={self.descriptor.channel: described},
            columns={"scale": scale.detach().half(), "noisy": masks.noisy[index]},
        )

    def select(self, rows: FeatureSet) -> FeatureSet:
        clean = ~rows.columns["noisy"]
        if clean.all() or len(rows.frame[clean].unique_consecutive()) < self.min_clean_masks:
            return rows
        return rows[clean]

    def problem(self, features: Features) -> str | None:
        if features.info.frame_count <= FLOWS_PER_MASK:
            return f"too short: {features.info.frame_count} frames, and a motion mask takes 4"
        return super().problem(features)
