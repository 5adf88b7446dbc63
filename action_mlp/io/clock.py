"""The one clock: which of a recording's frames are used, and when each of those is shown."""

from array import array
from bisect import bisect_left
from typing import NamedTuple

from action_mlp.core.clips import Picture, Piece

HELD_S = 10.0  # of a pause; the middle of a longer one is skipped

# As shares of the time from one tick to the next:
_PULL = 0.12  # a tick moves so far to meet a frame, which also absorbs a rate that is stated a tenth off
_JITTER = 0.35  # while the source keeps its rate, a stamp may be so far off
_PAUSE_TICKS, _PAUSE_S = 3, 0.5  # a gap that exceeds both is a pause, and no movement is drawn across it


class Tick(NamedTuple):
    """A used frame: a frame of the source, or a moment between that and the next."""

    frame: int
    share: float = 0.0  # of the way to the next

    @property
    def sources(self) -> range:
        return range(self.frame, self.frame + 1 + bool(self.share))


class Clock:
    """Ticks evenly through a recording's own time, at a ``step``-th of its rate ``fps``.

    While the frames keep that rate, every ``step``-th is used as it is. Where they do not, ticks fall
    between frames, or hold a picture. Used frames are counted from 0, and the source's from ``first``.

    Example:
        >>> clock = Clock(fps=20, step=2)
        >>> [tick.frame for time_s in (0.0, 0.05, 0.1, 0.2, 0.3) for tick in clock.add(time_s)]
        [0, 2, 3, 4]
        >>> clock.rate, clock.seconds(2), clock.frame(2)
        (10.0, 0.2, 3)
    """

    def __init__(self, fps: float, step: int, first: int = 0) -> None:
        self.fps, self.step, self.rate = fps, step, fps / step
        self._count = first  # of the source's frames so far
        self._last_s = self._due_s = 0.0  # of the latest frame, and of the next tick
        self._expected: int | None = first  # the frame that is due if the source keeps its rate
        self._steady = True
        self._times_s, self._shown, self._frames, self._forgotten = array("d"), array("q"), array("q"), 0

    def __len__(self) -> int:
        return self._forgotten + len(self._times_s)

    def seconds(self, used: int) -> float:
        """When a used frame begins. Past the last one, when the recording ends."""
        return self._times_s[self._place(used)] if used < len(self) else self._last_s + 1 / self.fps

    def frame(self, used: int) -> int:
        """The first frame of the source from that moment on."""
        return self._frames[self._place(used)] if used < len(self) else self._count

    def used_frame(self, frame: int) -> int:
        """The first used frame that shows this frame of the source, or a later one."""
        return self._forgotten + bisect_left(self._shown, frame)

    def forget_before(self, used: int) -> None:
        """Keep the memory of an endless stream flat. Earlier frames can no longer be asked for."""
        count = max(0, min(used, len(self)) - self._forgotten)
        del self._times_s[:count], self._frames[:count], self._shown[:count]
        self._forgotten += count

    def add_from(self, piece: Piece, index: int) -> list[Tick]:
        """:meth:`add` a frame of a piece."""
        time_s = self._count / self.fps if piece.times_s is None else piece.times_s[index]
        if isinstance(piece, Picture) and piece.after_drop:
            self._last_s, self._due_s, self._expected = time_s, time_s, self._count
        return self.add(time_s)

    def add(self, time_s: float) -> list[Tick]:
        """Take the source's next frame. The ticks that it settles need it and the one before, at most."""
        frame, before_s, period, ticks = self._count, self._last_s, 1 / self.rate, []
        self._count, self._last_s = frame + 1, time_s
        if not len(self):
            self._due_s = time_s
        elif time_s - before_s > max(_PAUSE_TICKS * period, _PAUSE_S):
            while self._due_s < time_s - period / 2:
                if self._due_s - before_s > HELD_S / 2:
                    self._due_s = max(self._due_s, time_s - HELD_S / 2)
                ticks.append(self._tick(frame - 1, 0.0, self._due_s, held=True))
            self._due_s, self._expected = time_s, frame
        while True:
            lag, due_s = time_s - self._due_s, self._due_s
            if frame == self._expected and abs(lag) <= (_JITTER if self._steady else _PULL) * period:
                ticks.append(self._tick(frame, 0.0, time_s))
                self._due_s, self._steady = due_s + self._pulled(lag) + period, True
                return ticks
            if lag < -1e-9:  # sums of periods are not exact
                return ticks
            self._steady = False
            nearest, nearest_s = (frame, time_s) if lag < due_s - before_s else (frame - 1, before_s)
            if abs(off := nearest_s - due_s) <= _PULL * period:
                ticks.append(self._tick(nearest, 0.0, nearest_s))
            else:
                due_s += self._pulled(off) if abs(off) <= _PULL * period + period / 2 else 0.0
                ticks.append(self._tick(frame - 1, (due_s - before_s) / (time_s - before_s), due_s))

    def _pulled(self, lag_s: float) -> float:
        return min(max(lag_s, -_PULL / self.rate), _PULL / self.rate)

    def _tick(self, frame: int, share: float, time_s: float, *, held: bool = False) -> Tick:
        exact = not share and not held
        self._times_s.append(time_s)
        self._shown.append(frame)
        self._frames.append(frame + (not exact))
        self._due_s, self._expected = time_s + 1 / self.rate, frame + self.step if exact else None
        return Tick(frame, share)

    def _place(self, used: int) -> int:
        if used < self._forgotten:
            raise IndexError(f"frame {used} is forgotten")
        return used - self._forgotten
