"""The one preprocessing that files and tensors share."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive
from action_mlp.core.clips import Clip, Piece, Segment, Span, span_of
from action_mlp.core.stage import Stage
from action_mlp.io.clock import Clock
from action_mlp.io.regions import slices_of
from action_mlp.io.video import frame_times, pieces_of
from action_mlp.ops.image.levels import resize, round_levels

USUAL_FPS = 12.5


class Preprocess(Stage):
    """Brings frames to about ``area_px`` pixels, keeping their shape, and to whole levels 0..255.

    Args:
        enlarge: Resize smaller frames too, so that settings in pixels mean the same for all clips.
        crop: First keep only ``[left, top, right, bottom]``, given as shares of the frame's sides.
        fps: Faster clips keep every so-manyth frame, to come as near to this rate as they can. With ``None``,
            fitting chooses: 12.5, or more for brief clips.
        max_frames: A longer clip keeps the features of about so many frames, which bounds memory.

    Example:
        >>> Preprocess(area_px=1200)(torch.zeros(5, 3, 120, 160)).shape
        torch.Size([5, 3, 30, 40])
    """

    version = 3

    def __init__(
        self,
        *,
        area_px: int = 76_800,
        enlarge: bool = True,
        crop: Sequence[float] | None = None,
        fps: float | None = 30.0,
        max_frames: int = 2048,
    ) -> None:
        super().__init__()
        self.chooses_fps, fps = fps is None, USUAL_FPS if fps is None else fps
        require_positive(area_px=area_px, fps=fps, max_frames=max_frames)
        if crop is not None and not _is_box(crop):
            raise InputError(f"crop must be [left, top, right, bottom], each from 0 to 1; got {crop!r}")
        self.area_px = area_px
        self.crop = None if crop is None else list(crop)
        self.enlarge = enlarge
        self.fps = fps
        self.max_frames = max_frames

    def frame_step(self, fps: float) -> int:
        """Every so-manyth frame of a clip at this rate is used."""
        return max(1, round(fps / self.fps))

    def clock(self, fps: float, first: int = 0) -> Clock:
        """A new clock for a recording at this rate, from its frame ``first`` on."""
        return Clock(fps, self.frame_step(fps), first)

    def clock_of(self, video: Segment | Clip) -> Clock:
        """The clock of all of a video's used frames, without their pixels."""
        if isinstance(video, Clip):
            clock = self.clock(video.fps)
            for index in range(len(video)):
                clock.add_from(video, index)
            return clock
        times_s, fps = frame_times(video.path, video.fps)
        clock = self.clock(fps, video.start)
        for time_s in times_s[video.start : video.stop]:
            clock.add(time_s)
        return clock

    def pieces(self, video: Segment | Clip, spans: Iterable[Span] | None = None) -> Iterator[Piece]:
        """A video's whole recording, in which only the frames used by it, or by its ``spans``, are exact."""

        def used(times_s: list[float], fps: float) -> set[int]:
            frames = set[int]()
            for start, stop in [span_of(video)] if spans is None else spans:
                ticks = chain.from_iterable(map(self.clock(fps, start).add, times_s[start:stop]))
                frames.update(frame for tick in ticks for frame in tick.sources)
            return frames

        return pieces_of(video, used)

    def forward(self, frames: Tensor) -> Tensor:
        """``(T, 3, H, W)``, uint8 or float 0..1, to uint8; or to float if a gradient must pass."""
        if self.crop:
            frames = frames[..., *slices_of(self.crop, *frames.shape[-2:])]
        if frames.is_floating_point():
            frames = round_levels(
                (frames.to(torch.promote_types(frames.dtype, torch.float32)) * 255).clamp(0, 255)
            )
            frames = frames if frames.requires_grad else frames.to(torch.uint8)
        height, width = frames.shape[-2:]
        factor = math.sqrt(self.area_px / (height * width))
        factor = factor if self.enlarge else min(factor, 1.0)
        return resize(frames, (max(1, round(height * factor)), max(1, round(width * factor))))


def _is_box(crop: Sequence[float]) -> bool:
    if not isinstance(crop, list | tuple) or [isinstance(x, int | float) for x in crop] != [True] * 4:
        return False
    return 0 <= crop[0] < crop[2] <= 1 and 0 <= crop[1] < crop[3] <= 1
