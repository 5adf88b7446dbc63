"""From times in a recording to its frames."""

from bisect import bisect_left
from collections.abc import Sequence

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Span
from action_mlp.io.stamps import DEFAULT_FPS, ROUNDING_S

_OVERRUN_S = 1.0  # people round a recording's end up to a whole second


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
    count = len(edges_s) - 1
    first = bisect_left(edges_s, start_s - ROUNDING_S)
    if first >= count or (end_s or 0) > edges_s[-1] + _OVERRUN_S:
        late = f"start {start_s:g}" if first >= count else f"end {end_s:g}"
        raise InputError(f"{late} is beyond the video, which lasts {edges_s[-1]:.2f} s")
    stop = count if end_s is None else bisect_left(edges_s, end_s - ROUNDING_S)
    if stop == first:
        raise InputError(f"no frame begins between {start_s:g} and {end_s:g}")
    return first, stop if stop < count else None
