"""Checking the videos that callers hand over."""

import math
import os
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Clip, Segment

Video = str | os.PathLike[str] | Clip | Tensor

_EXPECTED = "(T, 3, H, W) RGB, uint8 or float in 0..1"
_RANGE_SLACK = 0.01  # resampling overshoots a little


def as_videos(videos: Iterable[Video], fps: float | None) -> list[Segment | Clip]:
    """Check a batch tensor, or a list of tensors, clips and paths. ``fps`` is that of the tensors."""
    if isinstance(videos, Tensor) and videos.ndim != 5:
        raise InputError(
            f"a batch must be (B, T, 3, H, W), got {tuple(videos.shape)}; "
            f"for one clip pass [frames], with frames {_EXPECTED}"
        )
    if isinstance(videos, str | os.PathLike | Clip):
        raise InputError(f"expected a list of videos; for one pass [{videos!r}]")
    return [as_video(video, fps) for video in videos]


def as_video(video: Video, fps: float | None) -> Segment | Clip:
    if isinstance(video, str | os.PathLike):
        return Segment(Path(video))
    if isinstance(video, Tensor):
        if fps is None:
            raise InputError("pass fps=: a tensor has no frame rate, and the training clips had several")
        video = Clip(video, fps)
    if not isinstance(video, Clip) or not isinstance(video.frames, Tensor):
        raise InputError(
            f"a video must be a path, a Clip or a tensor {_EXPECTED}; got {type(video).__name__}"
        )
    if isinstance(video.fps, str | None) or not 0 < video.fps < math.inf:
        raise InputError(f"fps must be a number above 0, got {video.fps!r}")
    _check_frames(video.frames.detach())
    return Clip(video.frames, float(video.fps))


def _check_frames(frames: Tensor) -> None:
    if frames.ndim != 4 or frames.shape[1] != 3 or 0 in frames.shape:
        hint = "; for channels last use .movedim(-1, -3)" if frames.shape[3:] == (3,) else ""
        if frames.ndim == 4 and frames.shape[0] == 3 and not hint:
            hint = "; for channels before time use .transpose(-4, -3)"
        raise InputError(f"a clip must be {_EXPECTED}; got shape {tuple(frames.shape)}{hint}")
    if frames.dtype == torch.uint8:
        return
    if not frames.is_floating_point():
        raise InputError(f"a clip must be {_EXPECTED}; got {frames.dtype}")
    low, high = float(frames.amin()), float(frames.amax())
    if not -_RANGE_SLACK <= low <= high <= 1 + _RANGE_SLACK:
        raise InputError(f"a clip must be {_EXPECTED}; got values from {low:g} to {high:g}")
