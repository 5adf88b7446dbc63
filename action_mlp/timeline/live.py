"""The starts and ends of bouts in a stream, as they happen."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, replace

from action_mlp.core.clips import Label, Picture
from action_mlp.io.backlog import Backlog
from action_mlp.io.clock import Clock
from action_mlp.timeline.following import Follower, Found

log = logging.getLogger(__name__)

_REMEMBERED = 4096  # used frames whose times are kept: far more than a live decision waits for


@dataclass(frozen=True)
class Event:
    """A bout has started, if ``end_s`` is ``None``, or else it has ended.

    Example:
        >>> event = Event("walk", start_s=4.0, end_s=None, score=0.9)
        >>> "started" if event.end_s is None else "ended"
        'started'
    """

    label: Label
    start_s: float
    end_s: float | None
    score: float  # the label's mean probability so far
    region: str | None = None
    dropped: int = 0  # frames of the stream so far


class Stream(Iterator[Event]):
    """The events of a stream of frames. Every bout that starts also ends, on Ctrl-C and errors too.

    Args:
        follower_of: Makes the follower, given the frames' rate.
    """

    def __init__(
        self,
        pictures: Generator[Picture],
        backlog: Backlog,
        follower_of: Callable[[float], Follower],
    ) -> None:
        self._pictures, self._follower_of, self._backlog = pictures, follower_of, backlog
        self._follower: Follower | None = None
        self._midway = False  # through a frame, which leaves the follower in no state to go on
        self._open: dict[tuple[str | None, Label], Event] = {}
        self._untold: deque[Event] = deque()
        self._events = self._follow()

    @property
    def dropped(self) -> int:
        """How many frames were dropped so far, to keep up."""
        return self._backlog.dropped

    def __next__(self) -> Event:
        return next(self._events)

    def close(self) -> list[Event]:
        """Stop reading. Returns the events that are left, with the end of each open bout."""
        follower, self._follower = self._follower, None
        self._pictures.close()
        if follower:
            if not self._midway:
                self._note(follower.close(), follower.clock)
            now_s = follower.clock.seconds(len(follower.clock))
            self._untold += (replace(one, end_s=now_s, dropped=self.dropped) for one in self._open.values())
            if self.dropped:
                log.warning("Dropped %d frames to keep up", self.dropped)
        return list(self._tell())

    def _follow(self) -> Iterator[Event]:
        try:
            for picture in self._pictures:
                self._midway = True
                follower = self._follower = self._follower or self._follower_of(picture.fps)
                self._note(follower.add(picture), follower.clock)
                follower.forget_before(len(follower.clock) - _REMEMBERED)
                self._midway = False
                yield from self._tell()
        except KeyboardInterrupt, Exception:
            yield from self.close()
            raise
        yield from self.close()

    def _note(self, found: Iterable[Found], clock: Clock) -> None:
        for region, bout in found:
            if bout.stop is None:
                start_s = clock.seconds(bout.start)
                event = Event(bout.label, start_s, None, bout.score, region, self.dropped)
                self._open[region, bout.label] = event
            else:
                started = self._open.pop((region, bout.label))
                event = replace(
                    started, end_s=clock.seconds(bout.stop), score=bout.score, dropped=self.dropped
                )
            self._untold.append(event)

    def _tell(self) -> Iterator[Event]:
        while self._untold:
            yield self._untold.popleft()
