"""From a stream's timestamps, faults and all, to its rate and to a rising time for each picture."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

DEFAULT_FPS = 25.0  # for frames that come without a rate
ROUNDING_S = 1e-3  # WebM and many annotation tools round times to milliseconds
SAME_RATE = 0.1  # rates that differ by a smaller share count as one

_PAUSE_FRAMES, _PAUSE_S = 10, 1.0  # a gap that exceeds both is a pause, and says nothing about the rate
_BLOCK_GAPS, _KEPT_S = 12, 1.0  # rates are measured over so many frames, and count if kept so long in all
_CHANGE = 1.25  # a block that is slower by this factor has another rate, and does not just jitter
_EXPECTED_GAPS = 2.5  # a stamp that follows the last one within so many usual gaps is taken at once
_LOOK_AHEAD = 2  # stamps; enough to tell one stray stamp from a clock that jumps


def rate_of(times_s: Sequence[float] | np.ndarray, stated: Sequence[float]) -> float:
    """The highest rate that frames at these times keep for a while, so that no part of them loses detail.

    The first of the ``stated`` rates that is near it is preferred, since a camera's clips share that.
    """
    gaps = np.diff(times_s)
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return stated[0]
    usual = gaps[gaps <= max(_PAUSE_FRAMES * np.quantile(gaps, 0.5, method="lower"), _PAUSE_S)]
    blocks = np.sort(usual[len(usual) % _BLOCK_GAPS :].reshape(-1, _BLOCK_GAPS).mean(1))
    if len(kept := blocks[blocks.cumsum() * _BLOCK_GAPS >= _KEPT_S]):
        typical = np.quantile(blocks[blocks <= _CHANGE * kept[0]], 0.5, method="lower")
        usual = blocks[np.abs(blocks / typical - 1) < SAME_RATE]
    measured = 1 / float(usual.mean())
    return next((rate for rate in stated if abs(measured - rate) < SAME_RATE * rate), measured)


def mended[Item](stamped: Iterable[tuple[Item, float | None]], gap_s: float) -> Iterator[tuple[Item, float]]:
    """Give items rising times. A missing, repeated or stray stamp is placed between its neighbours.

    Where the stamps start over, as in joined files, time runs on.

    Args:
        gap_s: The usual time from one item to the next.
    """
    source = iter(stamped)
    waiting: deque[tuple[Item, float | None]] = deque()
    last, offsets = (
        -np.inf,
        deque([0.0], maxlen=2),
    )  # the clock before is kept, should the stamps return to it

    def after_last(stamp: float | None) -> float | None:
        times = () if stamp is None else (stamp + offset for offset in offsets)
        return min((time for time in times if time > last), default=None)

    while (head := waiting.popleft() if waiting else next(source, None)) is not None:
        item, stamp = head
        time = after_last(stamp)
        if time is None or time - last > _EXPECTED_GAPS * gap_s:  # otherwise a live frame need not wait
            waiting.extend(islice(source, _LOOK_AHEAD - len(waiting)))
        later = [after_last(other) for _, other in waiting]
        if time is not None and len(later) == _LOOK_AHEAD and all(t is not None and t < time for t in later):
            time = None  # it alone jumps ahead
        if time is None:
            steps, good = next(((n, t) for n, t in enumerate(later, 1) if t is not None), (0, None))
            if last == -np.inf:
                time = 0.0 if good is None else good - steps * gap_s
            elif good is not None:
                time = last + min(gap_s, (good - last) / (steps + 1))
            else:
                time = last + gap_s
                if stamp is not None and waiting and (waiting[0][1] or 0) > stamp:
                    offsets.append(time - stamp)
        last = time
        yield item, time
