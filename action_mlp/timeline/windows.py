"""Sliding a window over the stretches of a recording that move. Frames are counted after preprocessing."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from action_mlp._util.errors import InputError
from action_mlp.core.features import Features
from action_mlp.extract.extraction import Extraction
from action_mlp.timeline.rows import RecentRows, moving_frames

LATE_FRAMES = 192  # how long after a frame its rows may still arrive

_STEPS_A_WINDOW = 4
_LEAST_PAUSE = 3  # frames; flow misses a step or two wherever a movement turns


@dataclass(frozen=True)
class Step:
    """The frames ``[start:stop]``, and the window around them, which never reaches past their stretch."""

    stretch: int  # the first frame of the moving stretch that they lie in
    start: int
    stop: int
    window: Features  # before the rules about whole clips


@dataclass
class _Stretch:
    start: int
    stop: int  # so far
    done: int  # where its next step starts


class _Slider:
    def __init__(self, rows: RecentRows, window: int, pause: int) -> None:
        self.rows, self.window, self.pause = rows, window, max(pause, _LEAST_PAUSE)
        self.hop = max(1, round(window / _STEPS_A_WINDOW))
        self.settled = 0  # all rows of the frames before this one have arrived
        self.moving: set[int] = set()  # of the frames from there on
        self.stretches: deque[_Stretch] = deque()

    def add(self, features: Features) -> None:
        self.rows.add(features)
        for name in self.rows.motion:
            self.moving |= moving_frames(features[name])
        if not self.rows.motion:  # the model needs no motion, so nothing counts as still
            self.moving.update(range(self.settled, features.info.frame_count))
        if min(self.moving, default=self.settled) < self.settled:
            raise InputError(f"a timeline needs each frame's rows within {LATE_FRAMES} frames of it")

    def steps(self, *, ended: bool) -> Iterator[Step]:
        """Those whose windows are complete by now."""
        count = self.rows.info.frame_count
        self._settle(count if ended else max(0, count - LATE_FRAMES))
        if ended and self.stretches and count - self.stretches[-1].stop < self.pause:
            self.stretches[-1].stop = count
        while self.stretches:
            stretch = self.stretches[0]
            whole = ended or self.settled - stretch.stop >= self.pause
            while stretch.done < stretch.stop - (0 if whole else self.window):
                yield self._next(stretch)
            if not whole:
                break
            self.stretches.popleft()
        self.rows.drop_before((self.stretches[0].done if self.stretches else self.settled) - self.window)

    def _settle(self, until: int) -> None:
        for frame in sorted(frame for frame in self.moving if frame < until):
            self.moving.remove(frame)
            if self.stretches and frame - self.stretches[-1].stop < self.pause:
                self.stretches[-1].stop = frame + 1
            else:
                start = 0 if frame < self.pause else frame
                self.stretches.append(_Stretch(start, frame + 1, start))
        self.settled = until

    def _next(self, stretch: _Stretch) -> Step:
        start, stretch.done = stretch.done, min(stretch.done + self.hop, stretch.stop)
        centred = start - (self.window - self.hop) // 2
        first = max(stretch.start, min(centred, stretch.stop - self.window))
        window = self.rows.window(first, min(first + self.window, stretch.stop))
        return Step(stretch.start, start, stretch.done, window)


def slide(stream: Iterable[Features], extraction: Extraction, *, window: int, pause: int) -> Iterator[Step]:
    """Steps that tile the moving stretches of what :meth:`Extraction.stream` gives, in order.

    Args:
        window: Its length in frames.
        pause: So many frames without motion end a stretch.
    """
    items = iter(stream)
    first = next(items)
    slider = _Slider(RecentRows(first, extraction.motion_sets), window, pause)
    for features in chain([first], items):
        slider.add(features)
        yield from slider.steps(ended=False)
    yield from slider.steps(ended=True)
