"""The recent rows of a recording: on which frames they show motion, and windows cut from them."""

from collections import defaultdict, deque
from dataclasses import replace
from typing import NamedTuple

import torch

from action_mlp.core.features import ClipInfo, Features, FeatureSet, Tracks
from action_mlp.extract.extraction import Extraction

BORROW_FRAMES = 64  # how far a window looks for a sampled frame, if it holds none

_RESTING = 0.1  # of their fastest steps; tracks that are slower on a frame only pass through it


class _Part(NamedTuple):
    rows: FeatureSet
    middle: torch.Tensor  # (N,) the frame halfway through each row
    first: int  # the least and the greatest of those
    last: int


def reach(rows: FeatureSet) -> int:
    """How many frames before its own a row begins: a track's ``frame`` is its last."""
    return rows.steps if isinstance(rows, Tracks) else 0


def movement(rows: FeatureSet) -> dict[int, float]:
    """By frame. Summed over all rows, it is above 0 if a frame has a row, or if tracks really move on it."""
    if not isinstance(rows, Tracks) or not len(rows):
        return dict.fromkeys(rows.frame.unique().tolist(), 1.0)
    speed = rows.path.cpu().double().diff(dim=1).norm(dim=2)
    frames, place = (rows.frame.cpu()[:, None] + torch.arange(-rows.steps, 0)).unique(return_inverse=True)
    surplus = (speed - _RESTING * speed.amax(1, keepdim=True)).flatten()
    return dict(zip(frames.tolist(), place.flatten().bincount(surplus).tolist(), strict=True))


class RecentRows:
    """Holds what a stream has given until it is dropped."""

    def __init__(self, extraction: Extraction) -> None:
        self.motion = extraction.motion_sets
        # By so many frames, each set's rows are ahead of the slowest one's.
        self.ahead = {name: extraction.delay - stage.delay for name, stage in extraction.by_name.items()}
        self.info = ClipInfo(0, 0.0, 0, 0)
        self.empty: dict[str, FeatureSet] = {}
        self.parts: dict[str, deque[_Part]] = defaultdict(deque)

    @property
    def frame_count(self) -> int:
        return self.info.frame_count

    @property
    def lead(self) -> int:
        """By so many frames, a window may reach past those whose rows have all arrived: it takes middles."""
        return min((self.ahead[name] + reach(rows) // 2 for name, rows in self.empty.items()), default=0)

    def add(self, features: Features) -> None:
        self.info = features.info
        self.empty = self.empty or {name: rows[rows.frame < 0] for name, rows in features.sets.items()}
        for name, rows in features.sets.items():
            if len(rows):
                middle = rows.frame - reach(rows) // 2
                self.parts[name].append(_Part(rows, middle, int(middle.min()), int(middle.max())))

    def drop_before(self, frame: int) -> None:
        for parts in self.parts.values():
            while parts and parts[0].last < frame - BORROW_FRAMES:
                parts.popleft()

    def window(self, frames: range, settled: int, *, still: bool) -> Features:
        """The rows whose middles lie in ``frames``, as a clip that is just long enough for them.

        It borrows only rows that are sure to have arrived once those of ``settled`` frames have.
        If ``still``, it leaves out the motion at its edges.
        """
        start, stop = frames.start, frames.stop
        most = max(map(reach, self.empty.values()))
        origin = max(0, start - (most - most // 2))
        count = min(stop + most // 2, self.frame_count) - origin
        sets = {}
        for name in self.empty:
            rows = self.empty[name] if still and name in self.motion else self._between(name, start, stop)
            if not len(rows) and name not in self.motion:  # every training clip had some
                rows = self._nearest(name, start, stop, settled + self.ahead[name])
            sets[name] = replace(rows, frame=(rows.frame - origin).clamp(0, count - 1))
        return Features(sets, replace(self.info, frame_count=count))

    def _between(self, name: str, start: int, stop: int) -> FeatureSet:
        inside = [
            rows if start <= first and last < stop else rows[(start <= middle) & (middle < stop)]
            for rows, middle, first, last in self.parts[name]
            if first < stop and start <= last
        ]
        return FeatureSet.concat(inside or [self.empty[name]])

    def _nearest(self, name: str, start: int, stop: int, known: int) -> FeatureSet:
        frames = (frame for part in self.parts[name] for frame in part.middle.unique().tolist())
        near = [at for at in frames if start - BORROW_FRAMES <= at < min(stop + BORROW_FRAMES, known)]
        frame = min(near, key=lambda frame: abs(2 * frame - start - stop), default=start)
        return self._between(name, frame, frame + 1)
