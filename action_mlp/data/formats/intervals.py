"""A row's times and frame numbers, as frames or seconds of its recording."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Span
from action_mlp.data.formats.annotation import Annotation
from action_mlp.io.intervals import frame_at, frames_between_times, mean_rate, require_within
from action_mlp.io.video import DEFAULT_FPS

# A row's frame may count from 1 or be the first one after it, and its time may be rounded to tenths.
_SLACK_FRAMES, _SLACK_S = 2, 0.05

Edges = Sequence[float]  # when each frame begins, then when the last one ends


def has_interval(row: Annotation) -> bool:
    return (row.start_s, row.end_s, row.first_frame, row.last_frame) != (None,) * 4


def frames_of(row: Annotation, edges_s: Edges | None, point_s: float) -> Span:
    """The row's own frames, or those that begin at or after its start and before its end.

    Args:
        edges_s: ``None`` for an unreadable video.
        point_s: How long an interval a point event becomes, around its time.
    """
    if edges_s is not None:
        _check(row, edges_s)
    if row.typed and row.first_frame is None and row.last_frame is None:
        return frames_between_times(row.start_s or 0, row.end_s, edges_s)

    def frame(time_s: float) -> int:
        # Without the video, the range only names the clip in the run's list of broken ones.
        return max(round(time_s * DEFAULT_FPS), 0) if edges_s is None else frame_at(time_s, edges_s)

    count, start_s = math.inf if edges_s is None else len(edges_s) - 1, row.start_s or 0
    # Frame numbers are the more exact, where a row has both.
    first = frame(start_s) if row.first_frame is None else row.first_frame
    stop = count if row.end_s is None else frame(row.end_s)
    stop = stop if row.last_frame is None else row.last_frame + 1
    if stop <= first and row.typed:
        raise InputError("no frame begins between the start and the end")
    if stop <= first:
        shown = first if edges_s is None else max(bisect_right(edges_s, start_s, hi=len(edges_s) - 1) - 1, 0)
        first, stop = min(frame(start_s - point_s / 2), shown), max(frame(start_s + point_s / 2), shown + 1)
    return first, int(stop) if stop < count else None


def seconds_of(row: Annotation, edges_s: Edges | None) -> tuple[float, float | None]:
    """The row's own times, or those of its frames. The end is ``None`` if it is the video's."""
    if edges_s is not None:
        _check(row, edges_s)

    def time_of(frame: int) -> float:
        if edges_s is not None:
            return edges_s[min(frame, len(edges_s) - 1)]
        if row.fps is None:
            raise InputError(f"frame numbers need the video, {row.path}; give its folder with --videos")
        return frame / row.fps

    start_s, end_s = row.start_s, row.end_s
    if start_s is None:
        start_s = 0.0 if row.first_frame is None else time_of(row.first_frame)
    if end_s is None and row.last_frame is not None:
        end_s = time_of(row.last_frame + 1)
    return start_s, end_s


def _check(row: Annotation, edges_s: Edges) -> None:
    count, rate = len(edges_s) - 1, mean_rate(edges_s)
    sides = ("start", row.start_s, row.first_frame, 0), ("end", row.end_s, row.last_frame, 1)
    for side, seconds, frame, after in sides:
        require_within(side, seconds or 0, edges_s)
        if frame is None:
            continue
        if row.fps and abs(row.fps / rate - 1) > 0.1:
            raise InputError(f"its frames are counted at {row.fps:g} a second, but the video has {rate:.4g}")
        early, late = (
            edges_s[min(max(frame + after + i, 0), count)] for i in (-_SLACK_FRAMES, _SLACK_FRAMES)
        )
        beyond = frame >= count + after  # an end that is one over is what counting from 1 gives
        if seconds is not None and (
            beyond or not early - _SLACK_S <= min(seconds, edges_s[-1]) <= late + _SLACK_S
        ):
            raise InputError(
                f"{side}_frame {frame} and the {side}, {seconds:g} s, disagree: the video has {count} "
                f"frames, {rate:.4g} a second. Remove the frames or the times, whichever are wrong"
            )
        if beyond:
            raise InputError(f"{side}_frame {frame} is beyond the video, which has {count} frames")
