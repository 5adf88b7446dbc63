"""Keeping up with frames that do not wait: how far behind the reader is, and what it drops to catch up."""

import logging
import time
from collections.abc import Iterable, Iterator

log = logging.getLogger(__name__)


_MOST_BEHIND_S = 1.0
_HOPELESS_S = 2.0  # lost while frames are being dropped
_STALLED_S = 0.5  # a source that keeps its reader waiting so long has nothing queued


class Backlog:
    """Once the reader is a second behind, frames are dropped until it has caught up.

    A gap of that length spoils less movement than many small ones would.

    Args:
        drops: False for a source that waits, such as a file.
    """

    def __init__(self, *, drops: bool) -> None:
        self.drops = drops
        self.behind_s = 0.0
        self.dropping = False
        self.dropped = 0  # frames
        self._least_s = 0.0  # behind, since dropping began

    @property
    def hopeless(self) -> bool:
        """Whether merely reading the frames takes longer than they last."""
        return self.behind_s > self._least_s + _HOPELESS_S

    def watch[Item](self, gaps: Iterable[tuple[Item, float]]) -> Iterator[Item]:
        """Hand on items, each with the stream's time since the one before, and time the work on them."""
        asked, asked_cpu = time.monotonic(), time.thread_time()
        for item, gap_s in gaps:
            got, reading_s = time.monotonic(), time.thread_time() - asked_cpu
            stalled = got - asked - reading_s > _STALLED_S
            self.behind_s = max(self.behind_s + reading_s - gap_s, 0.0) if self.drops and not stalled else 0.0
            self._least_s = min(self._least_s, self.behind_s) if self.dropping else self.behind_s
            self.dropping = self.behind_s > (0 if self.dropping else _MOST_BEHIND_S)
            yield item
            asked, asked_cpu = time.monotonic(), time.thread_time()
            self.behind_s += asked - got

    def drop(self) -> None:
        if not self.dropped:
            log.warning("Falling behind the stream, so frames are dropped")
        self.dropped += 1
