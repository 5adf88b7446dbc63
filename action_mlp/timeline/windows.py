"""Sliding a window over the stretches of a recording that move. Frames are counted after preprocessing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from action_mlp._util.errors import InputError
from action_mlp.core.features import Features
from action_mlp.extract.extraction import Extraction
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.timeline.rows import RecentRows, movement

_STEPS_A_WINDOW = 4
_LEAST_WINDOW = 4  # frames; fewer show no motion
_LEAST_PAUSE = 3  # flow misses a step or two wherever a movement turns
_MOST_FRAMES = 512  # of a window or a pause, whose rows are held in memory
# A live decision may take so much longer than a window, the extractors' delay included. The rest of a second
# is for the decoder, which holds frames back, and for the work.
_LIVE_S = 0.75
_ACTIVE_STEPS = 20  # how far back a step knows how much moved
_USUAL_SIDE_PX = 277  # of a square as large as 320x240, to whose pixels activity is scaled
_OFFLINE_WINDOWS = 8  # later ones hardly ever change a decision


@dataclass(frozen=True)
class Pace:
    """A timeline's lengths, in frames."""

    rate: float  # frames a second
    window: int
    hop: int  # of a step
    pause: int  # so many frames without motion end a stretch
    briefest: float  # a briefer stretch is passed over
    lag: int  # a step is decided once the rows of so many frames from its start have arrived
    live: bool = False

    @staticmethod
    def of(settings: TimelineSettings, extraction: Extraction, rate: float, *, live: bool = False) -> Pace:
        """For frames that come at ``rate`` a second."""
        longest = min(extraction.preprocess.max_frames, _MOST_FRAMES)
        window = min(max(round(settings.window_s * rate), _LEAST_WINDOW), longest)
        hop = max(1, round(window / _STEPS_A_WINDOW))
        briefest = settings.smoothing_s * rate
        pause = min(max(round(briefest), _LEAST_PAUSE), _MOST_FRAMES)
        if live:
            lag = max(window + int(_LIVE_S * rate) - extraction.delay, window - (window - hop) // 2)
        else:
            lag = _OFFLINE_WINDOWS * max(window, pause)
        return Pace(rate, window, hop, pause, briefest, lag, live)


@dataclass(frozen=True)
class Step:
    """The frames ``[start:stop]``, and the window around them, which never reaches past their stretch."""

    start: int
    stop: int
    stretch: range  # the moving frames that they lie in, as far as they are known
    made: int  # how many frames had all their rows by then
    window: range
    still: bool  # nothing moves on them, or next to them
    activity: list[float]  # how much moved in each of the steps up to the window's end


class Rest(NamedTuple):
    """The end of a stretch."""

    made: int


@dataclass
class _Stretch:
    start: int
    stop: int  # so far
    done: int  # where its next step starts


class Slider:
    """Makes the steps that tile the moving stretches of what :meth:`Extraction.follow` gives.

    It goes frame by frame, so the steps do not depend on how the stream was cut into items.

    Args:
        rests: Whether a rest ends a stretch. Where some class is still, all frames are one stretch.
    """

    def __init__(self, extraction: Extraction, pace: Pace, *, rests: bool = True) -> None:
        self.pace, self.delay = pace, extraction.delay
        self.rows = RecentRows(extraction)
        self.rests = rests and bool(self.rows.motion)
        self.labels_rests = not rests and bool(self.rows.motion)
        self.moved: dict[int, float] = {}  # how much, on the latest frames that move
        self.settled = 0  # all rows of the frames before this one have arrived
        self.movement: Counter[int] = Counter()  # of the frames from there on
        self.stretch: _Stretch | None = None

    def add(self, features: Features) -> Iterator[Step | Rest]:
        """The steps whose windows this item completes."""
        self.rows.add(features)
        for name in self.rows.motion:
            if len(features[name]) and int(features[name].frame.min()) < self.settled:
                raise InputError(f"the rows of {name!r} come later than their extractor's delay says")
            self.movement.update(
                {frame: size for frame, size in movement(features[name]).items() if frame >= self.settled}
            )
        yield from self._settle(features.info.frame_count - self.delay)

    def end(self) -> Iterator[Step | Rest]:
        """The steps that are left when the stream ends."""
        yield from self._settle(self.rows.frame_count)
        if self.stretch:
            self.stretch.stop = self.settled
            yield from self._steps(self.stretch, whole=True)

    def window(self, step: Step) -> Features:
        """The rows of the latest step's window, before the rules about whole clips."""
        return self.rows.window(step.window, step.made, still=step.still)

    def _settle(self, until: int) -> Iterator[Step | Rest]:
        for frame in range(self.settled, until):
            self.settled = frame + 1
            if (size := self.movement.pop(frame, 0)) > 0:
                self.moved[frame] = size
            self.moved.pop(frame - self.pace.pause - _ACTIVE_STEPS * self.pace.window, None)
            if size > 0 or not self.rests:
                start = 0 if frame < self.pace.pause else frame
                self.stretch = self.stretch or _Stretch(start, start, start)
                self.stretch.stop = self.settled
            if self.stretch:
                yield from self._steps(self.stretch, self.settled - self.stretch.stop >= self.pace.pause)
        self.rows.drop_before((self.stretch.done if self.stretch else self.settled) - self.pace.window)

    def _steps(self, stretch: _Stretch, whole: bool) -> Iterator[Step | Rest]:
        window, hop, lead = self.pace.window, self.pace.hop, self.rows.lead
        # Live, a window does not wait to learn whether the movement lasts to its end.
        reach = stretch.stop + lead * (self.pace.live and stretch.stop == self.settled and not whole)
        while (start := stretch.done) < stretch.stop:
            end = max(stretch.start, start - (window - hop) // 2) + window
            due = self.settled >= start + self.pace.lag and stretch.stop >= start + hop
            if not (whole or due or (reach >= end and stretch.stop >= start + hop)):
                return
            stretch.done, end = min(start + hop, stretch.stop), min(end, reach)
            near = range(start - hop, stretch.done + hop)
            still = self.labels_rests and self.moved.keys().isdisjoint(near)
            frames = range(max(stretch.start, end - window), end)
            yield Step(
                start,
                stretch.done,
                range(stretch.start, stretch.stop),
                self.settled,
                frames,
                still,
                self._activity(end - lead),
            )
        if whole:
            self.stretch = None
            yield Rest(self.settled)

    def _activity(self, end: int) -> list[float]:
        hop, info = self.pace.hop, self.rows.info
        scale = _USUAL_SIDE_PX / (info.height * info.width) ** 0.5 / hop
        starts = range(end - _ACTIVE_STEPS * hop, end, hop)
        return [scale * sum(self.moved.get(frame, 0) for frame in range(at, at + hop)) for at in starts]
