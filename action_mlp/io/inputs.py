"""Checking the videos that callers hand over."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from action_mlp._util.errors import InputError, VideoError
from action_mlp.core.clips import Clip, Segment
from action_mlp.io.arrays import EXPECTED, as_frames
from action_mlp.io.intervals import frames_between_times
from action_mlp.io.video import frame_edges

Interval = tuple[str | os.PathLike[str], float | None, float | None]  # of a file, in seconds
Video = str | os.PathLike[str] | Interval | Segment | Clip | Tensor | np.ndarray | Sequence[np.ndarray]
Rates = float | Iterable[float | None] | None  # one for all videos, or one for each


def as_videos(videos: Iterable[Video], fps: Rates, usual_fps: float | None) -> list[Segment | Clip]:
    """Check a batch tensor or array, or a list of videos of any kinds.

    Args:
        fps: For those that have no rate of their own: tensors, arrays, images and raw streams.
        usual_fps: For tensors and arrays that ``fps`` gives none.
    """
    if isinstance(videos, Tensor | np.ndarray) and _is_no_batch(videos):
        raise InputError(
            f"a batch must be (B, T, 3, H, W), got {tuple(videos.shape)}; "
            f"for one clip pass [frames], with frames {EXPECTED}"
        )
    if isinstance(videos, str | os.PathLike | Clip | Segment) or _is_interval(videos):
        raise InputError(f"expected a list of videos; for one pass [{videos!r}]")
    listed, rates = list(videos), fps.tolist() if isinstance(fps, Tensor | np.ndarray) else fps
    each = (
        list(rates) if isinstance(rates, Iterable) and not isinstance(rates, str) else [rates] * len(listed)
    )
    if len(each) != len(listed):
        raise InputError(f"got {len(listed)} videos but {len(each)} rates in fps")
    edges_of = cache(frame_edges)  # many intervals share a file
    return [_as_video(video, rate, usual_fps, edges_of) for video, rate in zip(listed, each, strict=True)]


def as_rate(fps: Any) -> float:
    fps = fps.item() if isinstance(fps, Tensor) else fps
    if not isinstance(fps, Real) or not 0 < float(fps) < math.inf:
        raise InputError(f"fps must be a number above 0, got {fps!r}")
    return float(fps)


def rate_of_frames(fps: float | None, usual_fps: float | None) -> float:
    if not (rate := fps or usual_fps):
        raise InputError("pass fps=: a tensor has no frame rate, and the training clips had several")
    return rate


def _as_video(
    video: Any, fps: Any, usual_fps: float | None, edges_of: Callable[[Path, float | None], list[float]]
) -> Segment | Clip:
    fps = None if fps is None else as_rate(fps)
    if isinstance(video, str | os.PathLike):
        return Segment(Path(video), fps=fps)
    if isinstance(video, Segment):
        return replace(video, path=Path(video.path), fps=video.fps or fps)
    if _is_interval(video):
        path, edges_s = Path(video[0]), None
        with suppress(VideoError):  # whoever reads it reports that
            edges_s = edges_of(path, fps)
        try:
            return Segment(path, *frames_between_times(video[1] or 0, video[2], edges_s), fps)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if not isinstance(video, Clip):
        return Clip(as_frames(video), rate_of_frames(fps, usual_fps))
    frames, times_s = (
        as_frames(video.frames),
        None if video.times_s is None else list(map(float, video.times_s)),
    )
    if times_s is not None and not (
        len(times_s) == len(frames) and np.isfinite(times_s).all() and (np.diff(times_s) > 0).all()
    ):
        raise InputError(f"times_s must give a rising time for each of the {len(frames)} frames")
    return Clip(frames, as_rate(video.fps), times_s)


def _is_no_batch(values: Tensor | np.ndarray) -> bool:
    if isinstance(values, Tensor):
        return values.ndim != 5
    grey = values.ndim == 4 and not {values.shape[1], values.shape[3]} & {1, 3, 4}
    return values.dtype.kind not in "OU" and values.ndim != 5 and not grey


def _is_interval(video: Any) -> bool:
    return (
        isinstance(video, tuple | list | np.ndarray)
        and len(video) == 3
        and isinstance(video[0], str | os.PathLike)
        and all(isinstance(time_s, Real | None) for time_s in video[1:])
    )
