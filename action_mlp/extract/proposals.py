"""Region proposals on key frames, with their appearance."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.features import FeatureSet
from action_mlp.extract.base import Extractor, Frames
from action_mlp.extract.batching import in_groups
from action_mlp.extract.flow import Flow
from action_mlp.extract.pretrained_regions import PretrainedRegions
from action_mlp.extract.proposers import Proposer
from action_mlp.extract.saliency import AFTER, BEFORE, MotionSaliency, Saliency
from action_mlp.ops.descriptors.box_hog import HOG_LENGTH, SMALLEST_SIDE_PX, crop_windows, window_hog
from action_mlp.ops.image.colour import to_colour_space
from action_mlp.ops.image.levels import join_frames, resize, to_grey
from action_mlp.ops.image.planes import constant
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.learning.sampling import spread
from action_mlp.ops.regions.boxes import group_extents, varied_boxes
from action_mlp.ops.regions.packed import REGION_GRID, cell_centres, pack_cells
from action_mlp.ops.regions.statistics import Regions

COLOUR_BINS = 25
APPEARANCE_LENGTH = HOG_LENGTH + 3 * COLOUR_BINS
_BOXES_AT_ONCE = 16  # for each clip of a batch, so that one clip's windows stay in the processor's cache


class _Key(NamedTuple):
    clip: int
    frame: int
    around: Tensor  # (L, 3, H, W), from the frame before it if there is one


class Proposals(Extractor):
    """One row for each region proposed on a key frame, in the pixels of the frames given.

    ``xy`` is the region's centroid. The columns are:

    - ``box``: ``(N, 4)`` float32 xyxy, whole pixels, ends excluded.
    - ``appearance``: ``(N, 1839)`` float16, the box's HOG and then the region's nRGB histogram, each
      L2-normalised. Zeros where a side of the box is under 8 px.
    - ``region``: ``(N, 512)`` uint8, for :func:`action_mlp.ops.regions.packed.inside_regions`.
    - ``order``: ``(N,)`` int32, 0 for the frame's last node, 1 for the one made before it, and so on.
    - ``embedding``: ``(N, D)`` float16, only with ``pretrained``.

    Args:
        key_step: Frames 0, ``key_step``, ... are key frames.
        max_key_frames: A clip keeps at most so many of those that have rows, evenly spaced.
        work_pixels: Superpixels, saliency and merging work on frames reduced to about this area.
        max_rows: The most rows a key frame. ``None`` keeps every proposal.
        keep_last: So many of the last nodes are kept whatever they look like.
        max_overlap: Under ``max_rows``, a box with this IoU to a kept one is dropped.
        as_bytes: Round the roots of ``appearance`` to steps of 1/255, so that the cache holds bytes.
        pretrained: Describes each region by an image model's features too.

    Example:
        >>> from action_mlp.extract import DIS, GridProposer
        >>> stage = Proposals(flow=DIS(), saliency=MotionSaliency(), proposer=GridProposer(cells=1))
        >>> stage(Frames(torch.zeros(12, 3, 48, 64))).columns["box"].tolist()
        [[0.0, 0.0, 64.0, 48.0], [0.0, 0.0, 64.0, 48.0]]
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
        as_bytes: bool = False,
        pretrained: PretrainedRegions | None = None,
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
        self.as_bytes = as_bytes
        self.pretrained = pretrained

    @property
    def delay(self) -> int:
        return AFTER

    def step(self, frames: Frames, state: Tensor | None) -> tuple[FeatureSet, Tensor]:
        return self.steps([frames], [state])[0]

    def steps(
        self, runs: Sequence[Frames], states: Sequence[Tensor | None]
    ) -> list[tuple[FeatureSet, Tensor]]:
        """A state is the last few frames: a key frame waits for the two that follow it."""
        keys, held = [], []
        for clip, (run, state) in enumerate(zip(runs, states, strict=True)):
            end = run.start + len(run)
            for t in range(max(run.start - AFTER, 0), end if run.last else end - AFTER):
                if t % self.key_step == 0:
                    keys.append(_Key(clip, t, _between(run, state, t - BEFORE, t + AFTER + 1)))
            held.append(_between(run, state, end - BEFORE - AFTER, end))
        parts: list[list[FeatureSet]] = [[] for _ in runs]
        for key, rows in zip(keys, in_groups(keys, lambda key: key.around.shape, self._rows), strict=True):
            parts[key.clip].append(rows)
        none = [self._no_rows(runs[0].rgb.device)]
        return [(FeatureSet.concat(own or none), state) for own, state in zip(parts, held, strict=True)]

    def select(self, rows: FeatureSet) -> FeatureSet:
        if len(rows) > self.max_key_frames:
            keys = rows.frame.unique_consecutive()
            if len(keys) > self.max_key_frames:
                rows = rows[torch.isin(rows.frame, keys[spread(len(keys), self.max_key_frames, keys.device)])]
        if (roots := rows.columns["appearance"]).dtype != torch.uint8:
            return rows
        return replace(rows, columns={**rows.columns, "appearance": roots.half().div_(255).square_()})

    def saliency_at(self, frames: Frames, index: int) -> Saliency:
        """The saliency of ``frames.rgb[index]`` at the working size, with gradients."""
        if not 0 <= index < len(frames):
            raise InputError(f"index must be one of the {len(frames)} frames, got {index}")
        around = frames.rgb[max(index - BEFORE, 0) : index + AFTER + 1]
        return self._saliency(self._reduced(frames.rgb[index][None]), to_grey(around)[None])[0]

    def _reduced(self, rgb: Tensor) -> Tensor:
        height, width = plane_size(rgb)
        scale = 1.0 if self.work_pixels is None else min(1.0, math.sqrt(self.work_pixels / (height * width)))
        return resize(rgb, (max(1, round(height * scale)), max(1, round(width * scale)))).contiguous()

    def _saliency(self, small: Tensor, grey: Tensor) -> Saliency:
        """Of ``(N, 3, h, w)`` key frames, given the ``(N, L, H, W)`` frames around them."""
        size = plane_size(small)
        if grey.shape[1] == 1:  # a clip of one frame is still
            return self.saliency(small, grey.new_zeros(len(grey), 1, 2, *size))
        # The flow is taken at full size, and its vectors stay in those pixels.
        flow = F.interpolate(self.flow(grey).flatten(1, 2), size, mode="nearest-exact").unflatten(1, (-1, 2))
        steps = F.interpolate(grey, size, mode="nearest-exact").diff(dim=1)
        return self.saliency(small, flow, steps.abs().mean(1))

    @torch.no_grad()
    def _rows(self, keys: list[_Key]) -> list[FeatureSet]:
        """For key frames of one size, with as many frames around each."""
        rgb = join_frames([key.around[min(key.frame, BEFORE)][None] for key in keys])
        small, saliency = self._reduced(rgb), None
        if self.proposer.uses_saliency:
            around = to_grey(join_frames([key.around for key in keys])).unflatten(0, (len(keys), -1))
            saliency = self._saliency(small, around)
        found = self.proposer.batch(small, saliency)
        regions, members = Regions(found.labels, found.members.shape[2]), found.members.float()
        boxes, centroids = group_extents(regions, members)
        scale = constant([rgb.shape[3] / small.shape[3], rgb.shape[2] / small.shape[2]] * 2, boxes)
        boxes = (boxes * scale).round()
        large = (boxes[..., 2:] - boxes[..., :2]).amin(2) >= SMALLEST_SIDE_PX
        on_host = (part.numpy(force=True) for part in (boxes, found.merit * large))
        kept = [self._kept(*own) for own in zip(*on_host, strict=True)]
        table = [(i, node, order, keys[i].frame) for i, own in enumerate(kept) for node, order in own]
        if not table:
            return [self._no_rows(rgb.device)] * len(keys)

        at, node, order, frame = found.labels.new_tensor(table).T
        box, colours = (
            boxes[at, node],
            members @ regions.colours(to_colour_space(small, "nrgb"), [COLOUR_BINS]),
        )
        grey, size = to_grey(rgb).float(), _BOXES_AT_ONCE * len({key.clip for key in keys})
        hogs = [
            window_hog(crop_windows(grey, *some))
            for some in zip(at.split(size), box.split(size), strict=True)
        ]
        appearance = torch.cat([F.normalize(torch.cat(hogs)), F.normalize(colours[at, node])], dim=1)
        cells = found.members[at, node].gather(1, cell_centres(found.labels)[at])
        columns = {
            "box": box,
            "appearance": self._stored(appearance * large[at, node, None]),
            "region": pack_cells(cells),
            "order": order.int(),
        }
        if self.pretrained is not None:
            columns["embedding"] = self.pretrained(rgb, at, cells.unflatten(1, (REGION_GRID, -1)))
        rows = FeatureSet(frame.int(), centroids[at, node] * scale[:2] - 0.5, columns=columns)
        edges = np.cumsum([0, *map(len, kept)]).tolist()
        return [rows[edges[i] : edges[i + 1]] for i in range(len(keys))]

    def _kept(self, boxes: np.ndarray, merit: np.ndarray) -> list[tuple[int, int]]:
        """One frame's nodes that get a row, each with how many were made after it."""
        real = np.flatnonzero(boxes[:, 2] >= boxes[:, 0])  # the others are empty
        taken: Sequence[int] = range(len(real))
        if self.max_rows is not None:
            taken = varied_boxes(
                boxes[real],
                merit[real],
                self.max_rows,
                keep_last=self.keep_last,
                max_overlap=self.max_overlap,
            )
        return [(int(real[i]), len(real) - 1 - i) for i in taken]

    def _stored(self, appearance: Tensor) -> Tensor:
        return appearance.sqrt().mul_(255).round_().byte() if self.as_bytes else appearance.half()

    def _no_rows(self, device: torch.device) -> FeatureSet:
        def empty(dtype: torch.dtype, *shape: int) -> Tensor:
            return torch.empty(0, *shape, dtype=dtype, device=device)

        columns = {
            "box": empty(torch.float32, 4),
            "appearance": self._stored(empty(torch.float32, APPEARANCE_LENGTH)),
            "region": empty(torch.uint8, REGION_GRID**2 // 8),
            "order": empty(torch.int32),
        }
        if self.pretrained is not None:
            columns["embedding"] = empty(torch.float16, self.pretrained.backbone.width)
        return FeatureSet(empty(torch.int32), empty(torch.float32, 2), columns=columns)


def _between(run: Frames, held: Tensor | None, first: int, stop: int) -> Tensor:
    """The clip's frames ``[first:stop]``, as far as there are any."""
    first = max(first, 0) - run.start
    own = run.rgb[max(first, 0) : stop - run.start]
    return own if first >= 0 or held is None else torch.cat([held[first:], own])
