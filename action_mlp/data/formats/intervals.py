"""A manifest's times and frame numbers, as frame ranges of a recording."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from action_mlp._util.errors import InputError
from action_mlp.io.video import DEFAULT_FPS

_ROUNDING_S = 1e-3  # WebM and many annotation tools round times to milliseconds
_OVERRUN_S = 1.0  # people round a recording's end up to a whole second
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?((?:\d{1,9}(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d\d?)?)\s*s?")


def parse_seconds(text: str) -> float:
    """Read ``75.5``, ``75,5``, ``1:15.5`` or ``0:01:15.5``."""
    if match := _TIME.fullmatch(text.replace(",", ".")):
        hours, minutes, seconds = (float(part or 0) for part in match.groups())
        if not (match[2] and seconds >= 60) and not (match[1] and minutes >= 60):
            return 3600 * hours + 60 * minutes + seconds
    raise InputError(f"{text!r} is not a time; write seconds, mm:ss or h:mm:ss")


def parse_frame(text: str) -> int:
    # Tables with gaps are often exported with 12.0 for 12. But 12.000 may mean twelve thousand.
    if match := re.fullmatch(r"(\d{1,9})(?:[.,]00?)?", text):
        return int(match[1])
    raise InputError(f"{text!r} is not a frame number; write a whole number without separators")


def span_of_times(start: str, end: str, edges_s: Sequence[float] | None) -> tuple[int, int | None]:
    """The frames that begin at or after ``start`` and before ``end``. Either may be empty.

    Args:
        edges_s: When each frame begins, then when the last one ends; ``None`` for an unreadable video.
    """
    start_s, end_s = parse_seconds(start or "0"), parse_seconds(end) if end else None
    if end_s is not None and end_s <= start_s:
        raise InputError(f"end {end} is not after start {start or 0}")
    if edges_s is None:  # the range only names the clip in the run's list of broken ones
        return round(start_s * DEFAULT_FPS), None if end_s is None else round(end_s * DEFAULT_FPS)
    count = len(edges_s) - 1
    first = bisect_left(edges_s, start_s - _ROUNDING_S)
    if first >= count or (end_s or 0) > edges_s[-1] + _OVERRUN_S:
        late = f"start {start}" if first >= count else f"end {end}"
        raise InputError(f"{late} is beyond the video, which lasts {edges_s[-1]:.2f} s")
    stop = count if end_s is None else bisect_left(edges_s, end_s - _ROUNDING_S)
    if stop == first:
        raise InputError(f"no frame begins between {start or 0} and {end}")
    return first, stop if stop < count else None


def span_of_frames(start: str, end: str, edges_s: Sequence[float] | None) -> tuple[int, int | None]:
    """The frames from ``start`` to ``end``, both included and counted from 0. Either may be empty."""
    first, last = parse_frame(start or "0"), parse_frame(end) if end else None
    if last is not None and last < first:
        raise InputError(f"end_frame {end} is before start_frame {start}")
    if edges_s is not None:
        count = len(edges_s) - 1
        if first >= count or (last or 0) > count:  # one over is what counting from 1 gives
            late = f"start_frame {start}" if first >= count else f"end_frame {end}"
            raise InputError(f"{late} is beyond the video, which has {count} frames")
        if last is not None and last + 1 >= count:
            return first, None
    return first, None if last is None else last + 1
