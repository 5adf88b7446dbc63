"""The recent rows of a recording: on which frames they show motion, and windows cut from them."""

from collections import defaultdict, deque
from dataclasses import replace
from typing import NamedTuple

import torch

from action_mlp.core.features import Features, FeatureSet, Tracks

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


def moving_frames(rows: FeatureSet) -> set[int]:
    """The frames that have a row, or on which tracks really move."""
    if not isinstance(rows, Tracks) or not len(rows):
        return set(rows.frame.unique().tolist())
    speed = rows.path.float().diff(dim=1).norm(dim=2).cpu()
    frames, place = (rows.frame.cpu()[:, None] + torch.arange(-rows.steps, 0)).unique(return_inverse=True)
    surplus = (speed - _RESTING * speed.amax(1, keepdim=True)).flatten()
    return set(frames[torch.zeros(len(frames)).index_add_(0, place.flatten(), surplus) > 0].tolist())


class RecentRows:
    """Holds what a stream has given until it is dropped. ``first`` is the stream's first item."""

    def __init__(self, first: Features, motion: set[str]) -> None:
        self.info = first.info
        self.empty = {name: rows[:0] for name, rows in first.sets.items()}
        self.motion = motion
        self.parts: dict[str, deque[_Part]] = defaultdict(deque)

    def add(self, features: Features) -> None:
        self.info = features.info
        for name, rows in features.sets.items():
            if len(rows):
                middle = rows.frame - reach(rows) // 2
                self.parts[name].append(_Part(rows, middle, int(middle.min()), int(middle.max())))

    def drop_before(self, frame: int) -> None:
        for parts in self.parts.values():
            while parts and parts[0].last < frame - BORROW_FRAMES:
                parts.popleft()

    def window(self, start: int, stop: int) -> Features:
        """The rows whose middles lie in ``[start:stop]``, as a clip that is just long enough for them."""
        most = max(map(reach, self.empty.values()))
        origin = max(0, start - (most - most // 2))
        count = min(stop + most // 2, self.info.frame_count) - origin
        sets = {}
        for name in self.empty:
            rows = self._between(name, start, stop)
            if not len(rows) and name not in self.motion:  # every training clip had some
                rows = self._nearest(name, start, stop)
            sets[name] = replace(rows, frame=(rows.frame - origin).clamp(0, count - 1))
        return Features(sets, replace(self.info, frame_count=count))

    def _between(self, name: str, start: int, stop: int) -> FeatureSet:
        inside = [
            rows if start <= first and last < stop else rows[(start <= middle) & (middle < stop)]
            for rows, middle, first, last in self.parts[name]
            if first < stop and start <= last
        ]
        return FeatureSet.concat(inside or [self.empty[name]])

    def _nearest(self, name: str, start: int, stop: int) -> FeatureSet:
        frames = (frame for part in self.parts[name] for frame in part.middle.unique().tolist())
        near = [frame for frame in frames if start - BORROW_FRAMES <= frame < stop + BORROW_FRAMES]
        frame = min(near, key=lambda frame: abs(2 * frame - start - stop), default=start)
        return self._between(name, frame, frame + 1)
