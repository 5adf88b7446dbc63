"""From times in a recording to its frames."""

from bisect import bisect_left
from collections.abc import Sequence

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Span
from action_mlp.io.stamps import DEFAULT_FPS, ROUNDING_S

_OVERRUN_S = 1.0  # people round a recording's end up to a whole second


def mean_rate(edges_s: Sequence[float]) -> float:
    return (len(edges_s) - 1) / (edges_s[-1] - edges_s[0])


def frame_at(time_s: float, edges_s: Sequence[float]) -> int:
    """The first frame that begins at or after a time, which may be rounded; or the count of frames."""
    rounding_s = min(ROUNDING_S, 0.5 / mean_rate(edges_s))
    return min(bisect_left(edges_s, time_s - rounding_s), len(edges_s) - 1)


def require_within(name: str, time_s: float, edges_s: Sequence[float]) -> None:
    if time_s > edges_s[-1] + _OVERRUN_S:
        raise InputError(f"{name} {time_s:g} is beyond the video, which lasts {edges_s[-1]:.2f} s")


def frames_between_times(start_s: float, end_s: float | None, edges_s: Sequence[float] | None) -> Span:
    """The frames that begin at or after ``start_s`` and before ``end_s``, which ``None`` leaves open.

    Args:
        edges_s: When each frame begins, then when the last one ends; ``None`` for an unreadable video.
    """
    if not 0 <= start_s < float("inf"):
        raise InputError(f"start {start_s:g} is not a time in the video")
    if end_s is not None and not end_s > start_s:
        raise InputError(f"end {end_s:g} is not after start {start_s:g}")
    if edges_s is None:  # the range only names the clip in the run's list of broken ones
        return round(start_s * DEFAULT_FPS), None if end_s is None else round(end_s * DEFAULT_FPS)
    count, first = len(edges_s) - 1, frame_at(start_s, edges_s)
    if first >= count:
        raise InputError(f"start {start_s:g} is beyond the video, which lasts {edges_s[-1]:.2f} s")
    require_within("end", end_s or 0, edges_s)
    stop = count if end_s is None else frame_at(end_s, edges_s)
    if stop == first:
        raise InputError(f"no frame begins between {start_s:g} and {end_s:g}")
    return first, stop if stop < count else None
