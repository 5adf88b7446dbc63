"""Region proposals on key frames, with their appearance."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.flow import Flow
from action_mlp.extract.proposers import Candidates, Proposer
from action_mlp.extract.saliency import MotionSaliency, Saliency
from action_mlp.ops.descriptors.box_hog import HOG_LENGTH, crop_windows, window_hog
from action_mlp.ops.image.colour import colour_counts, to_colour_space
from action_mlp.ops.image.levels import resize, to_grey
from action_mlp.ops.learning.sampling import spread
from action_mlp.ops.regions.boxes import group_extents, varied_boxes
from action_mlp.ops.regions.packed import REGION_GRID, cell_centres, pack_cells

BEFORE, AFTER = 1, 2  # frames around key frame t: the flow fields start at t - 1, t and t + 1
SMALLEST_SIDE_PX = 8
COLOUR_BINS = 25
APPEARANCE_LENGTH = HOG_LENGTH + 3 * COLOUR_BINS


class Proposals(Extractor):
    """One row for each region proposed on a key frame, in the pixels of the frames given.

    ``xy`` is the region's centroid. The columns are:

    - ``box``: ``(N, 4)`` float32 xyxy, whole pixels, ends excluded.
    - ``appearance``: ``(N, 1839)`` float16, the box's HOG and then the region's nRGB histogram, each
      L2-normalised. Zeros where a side of the box is under 8 px.
    - ``region``: ``(N, 512)`` uint8, for :func:`action_mlp.ops.regions.packed.inside_regions`.
    - ``order``: ``(N,)`` int32, 0 for the frame's last node, 1 for the one made before it, and so on.

    Args:
        key_step: Frames 0, ``key_step``, ... are key frames.
        max_key_frames: A clip keeps at most so many of those that have rows, evenly spaced.
        work_pixels: Superpixels, saliency and merging work on frames reduced to about this area.
        max_rows: The most rows a key frame. ``None`` keeps every proposal.
        keep_last: So many of the last nodes are kept whatever they look like.
        max_overlap: Under ``max_rows``, a box with this IoU to a kept one is dropped.
    """

    name = "proposals"
    role = "appearance"

    def __init__(
        self,
        *,
        flow: Flow,
        saliency: MotionSaliency,
        proposer: Proposer,
        key_step: int = 10,
        max_key_frames: int = 30,
        work_pixels: int | None = 19_200,
        max_rows: int | None = 64,
        keep_last: int = 4,
        max_overlap: float = 0.8,
    ) -> None:
        super().__init__()
        require_positive(key_step=key_step, max_key_frames=max_key_frames, keep_last=keep_last)
        if work_pixels is not None:
            require_positive(work_pixels=work_pixels)
        if max_rows is not None and max_rows < keep_last:
            raise InputError(f"max_rows must be at least keep_last ({keep_last}), got {max_rows}")
        if not 0 < max_overlap <= 1:
            raise InputError(f"max_overlap must be above 0 and at most 1, got {max_overlap}")
        self.flow = flow
        self.saliency = saliency
        self.proposer = proposer
        self.key_step = key_step
        self.max_key_frames = max_key_frames
        self.work_pixels = work_pixels
        self.max_rows = max_rows
        self.keep_last = keep_last
        self.max_overlap = max_overlap

    def step(self, frames: Frames, state: Tensor | None) -> tuple[FeatureSet, Tensor]:
        """The state is the last few frames: a key frame waits for the two that follow it."""
        held = frames.rgb[:0] if state is None else state
        end = frames.start + len(frames)

        def between(first: int, stop: int) -> Tensor:
            own = frames.rgb[max(first - frames.start, 0) : stop - frames.start]
            return own if first >= frames.start else torch.cat([held[first - frames.start :], own])

        parts = [_no_rows(frames.rgb.device)]
        for key in range(max(frames.start - AFTER, 0), end if frames.last else end - AFTER):
            if key % self.key_step == 0:
                first = max(key - BEFORE, 0)
                parts.append(self._rows(between(first, key + AFTER + 1), key - first, key))
        return FeatureSet.concat(parts), between(max(end - BEFORE - AFTER, 0), end).clone()

    def select(self, rows: FeatureSet) -> FeatureSet:
        keys = rows.frame.unique_consecutive()
        if len(keys) <= self.max_key_frames:
            return rows
        return rows[torch.isin(rows.frame, keys[spread(len(keys), self.max_key_frames, keys.device)])]

    def saliency_at(self, frames: Frames, index: int) -> Saliency:
        """The saliency of ``frames.rgb[index]`` at the working size, with gradients."""
        if not 0 <= index < len(frames):
            raise InputError(f"index must be one of the {len(frames)} frames, got {index}")
        around = frames.rgb[max(index - BEFORE, 0) : index + AFTER + 1]
        return self._saliency(self._reduced(frames.rgb[index]), to_grey(around))

    def _reduced(self, rgb: Tensor) -> Tensor:
        height, width = rgb.shape[1:]
        scale = 1.0 if self.work_pixels is None else min(1.0, math.sqrt(self.work_pixels / (height * width)))
        return resize(rgb[None], (max(1, round(height * scale)), max(1, round(width * scale))))[
            0
        ].contiguous()

    def _saliency(self, small: Tensor, grey: Tensor) -> Saliency:
        size = small.shape[1:]
        if len(grey) == 1:  # a clip of one frame is still
            return self.saliency(small, grey.new_zeros(1, 2, *size))
        # The flow is taken at full size, and its vectors stay in those pixels.
        flow = F.interpolate(self.flow(grey), size, mode="nearest-exact")
        steps = F.interpolate(grey[None], size, mode="nearest-exact")[0].diff(dim=0)
        return self.saliency(small, flow, steps.abs().mean(0))

    @torch.no_grad()
    def _rows(self, around: Tensor, index: int, key: int) -> FeatureSet:
        rgb, grey = around[index], to_grey(around)
        small = self._reduced(rgb)
        found = self.proposer(small, self._saliency(small, grey) if self.proposer.uses_saliency else None)
        if not len(found.members):
            return _no_rows(rgb.device)
        boxes, centroids = group_extents(found.labels, found.members)
        scale = boxes.new_tensor([rgb.shape[2] / small.shape[2], rgb.shape[1] / small.shape[1]])
        boxes = (boxes * scale.repeat(2)).round()
        large = (boxes[:, 2:] - boxes[:, :2]).amin(1) >= SMALLEST_SIDE_PX
        kept = self._kept(boxes, found.merit * large)
        described = kept[large[kept]]
        appearance = boxes.new_zeros(len(kept), APPEARANCE_LENGTH, dtype=torch.float16)
        appearance[large[kept]] = _appearance(grey[index], small, found, boxes, described).half()
        return FeatureSet(
            frame=torch.full_like(kept, key, dtype=torch.int32),
            xy=centroids[kept] * scale - 0.5,
            columns={
                "box": boxes[kept],
                "appearance": appearance,
                "region": pack_cells(found.members[kept].index_select(1, cell_centres(found.labels))),
                "order": (len(boxes) - 1 - kept).int(),
            },
        )

    def _kept(self, boxes: Tensor, merit: Tensor) -> Tensor:
        if self.max_rows is None:
            return torch.arange(len(boxes), device=boxes.device)
        return varied_boxes(
            boxes, merit, self.max_rows, keep_last=self.keep_last, max_overlap=self.max_overlap
        )


def _appearance(grey: Tensor, small: Tensor, found: Candidates, boxes: Tensor, rows: Tensor) -> Tensor:
    hog = window_hog(crop_windows(grey.float(), boxes[rows]))
    colour = found.members[rows].float() @ colour_counts(
        to_colour_space(small, "nrgb"), found.labels, [COLOUR_BINS]
    )
    return torch.cat([F.normalize(hog), F.normalize(colour)], dim=1)


def _no_rows(device: torch.device) -> FeatureSet:
    def empty(dtype: torch.dtype, *shape: int) -> Tensor:
        return torch.empty(0, *shape, dtype=dtype, device=device)

    return FeatureSet(
        frame=empty(torch.int32),
        xy=empty(torch.float32, 2),
        columns={
            "box": empty(torch.float32, 4),
            "appearance": empty(torch.float16, APPEARANCE_LENGTH),
            "region": empty(torch.uint8, REGION_GRID**2 // 8),
            "order": empty(torch.int32),
        },
    )
