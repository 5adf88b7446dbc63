"""A row's times and frame numbers, as frames or seconds of its recording."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Span
from action_mlp.data.formats.annotation import Annotation
from action_mlp.io.video import DEFAULT_FPS

_ROUNDING_S = 1e-3  # WebM and many annotation tools round times to milliseconds
_OVERRUN_S = 1.0  # people round a recording's end up to a whole second
# A row's frame may count from 1 or be the first one after it, and its time may be rounded to tenths.
_SLACK_FRAMES, _SLACK_S = 2, 0.05

Edges = Sequence[float]  # when each frame begins, then when the last one ends


def mean_rate(edges_s: Edges) -> float:
    return (len(edges_s) - 1) / (edges_s[-1] - edges_s[0])


def has_interval(row: Annotation) -> bool:
    return (row.start_s, row.end_s, row.first_frame, row.last_frame) != (None,) * 4


def frames_of(row: Annotation, edges_s: Edges | None, point_s: float) -> Span:
    """The row's own frames, or those that begin at or after its start and before its end.

    Args:
        edges_s: ``None`` for an unreadable video.
        point_s: How long an interval a point event becomes, around its time.
    """
    if row.is_point and row.typed and row.first_frame is None:
        raise InputError(f"the end, {row.end_s:g} s, is not after the start")
    if edges_s is None:  # the range only names the clip in the run's list of broken ones
        first = round((row.start_s or 0) * DEFAULT_FPS) if row.first_frame is None else row.first_frame
        if row.last_frame is not None:
            return first, row.last_frame + 1
        return first, None if row.end_s is None else max(round(row.end_s * DEFAULT_FPS), first + 1)
    count = len(edges_s) - 1
    _check(row, edges_s)
    first, stop = _bounds(row, edges_s)
    if stop <= first and not row.typed:
        at_s = row.start_s or 0.0
        first, stop = _bounds(replace(row, start_s=at_s - point_s / 2, end_s=at_s + point_s / 2), edges_s)
        shown = min(max(bisect_right(edges_s, at_s) - 1, 0), count - 1)
        first, stop = min(first, shown), max(stop, shown + 1)
    if first >= count:
        raise InputError(
            f"the start, {row.start_s:g} s, is beyond the video, which lasts {edges_s[-1]:.2f} s"
        )
    if stop <= first:
        raise InputError("no frame begins between the start and the end")
    return first, stop if stop < count else None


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


def _bounds(row: Annotation, edges_s: Edges) -> tuple[int, int]:
    """Frame numbers are the more exact, where a row has both."""
    count, rounding_s = len(edges_s) - 1, min(_ROUNDING_S, 0.5 / mean_rate(edges_s))

    def frame_at(seconds: float) -> int:
        return min(bisect_left(edges_s, seconds - rounding_s), count)

    first = frame_at(row.start_s or 0) if row.first_frame is None else row.first_frame
    if row.last_frame is not None:
        return first, row.last_frame + 1
    return first, count if row.end_s is None else frame_at(row.end_s)


def _check(row: Annotation, edges_s: Edges) -> None:
    count, rate = len(edges_s) - 1, mean_rate(edges_s)
    sides = ("start", row.start_s, row.first_frame, 0), ("end", row.end_s, row.last_frame, 1)
    for side, seconds, frame, after in sides:
        if seconds is not None and seconds > edges_s[-1] + _OVERRUN_S:
            raise InputError(
                f"the {side}, {seconds:g} s, is beyond the video, which lasts {edges_s[-1]:.2f} s"
            )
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
