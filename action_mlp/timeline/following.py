"""Following a recording piece by piece, from frames to bouts. Timelines and live streams share it."""

import copy
from collections.abc import Callable, Sequence

import torch

from action_mlp.core.clips import Piece
from action_mlp.extract.runs import Cutter, Run
from action_mlp.io.clock import Clock
from action_mlp.io.regions import Regions, cut_out
from action_mlp.model.chain import Chain
from action_mlp.timeline.bouts import Bout, BoutFinder

Found = tuple[str | None, Bout]  # with its region


class Follower:
    """Finds the bouts in the whole frame, or in each region of it, side by side.

    Args:
        finder_of: Makes the finder of a region, given the recording's clock.
        fps: The recording's rate.
        first: The number of its first frame.
        live: Hand each frame on at once, not in runs.
    """

    def __init__(
        self,
        chain: Chain,
        finder_of: Callable[[Clock, str | None], BoutFinder],
        fps: float,
        *,
        first: int = 0,
        regions: Regions | None = None,
        live: bool = False,
    ) -> None:
        preprocess = copy.copy(chain.extraction.preprocess)
        if regions:  # a model that was trained on a crop is shown each region in its place
            preprocess.crop = None
        names: list[str | None] = [*regions] if regions else [None]
        self.device, self.regions, self.at = chain.device, regions, first
        length = chain.extraction.run_frames
        self.cutters = [
            Cutter(preprocess, chain.device, fps, (first, None), length, live=live) for _ in names
        ]
        self.clock = self.cutters[0].clock  # all tick alike
        self.finders = {name: finder_of(self.clock, name) for name in names}
        self.extract = chain.extraction.follow(len(names))

    def add(self, piece: Piece) -> list[Found]:
        """The starts and ends that this piece settles."""
        parts = [cut_out(piece, *region) for region in self.regions.items()] if self.regions else [piece]
        feeds = [cutter.push(part, self.at) for cutter, part in zip(self.cutters, parts, strict=True)]
        self.at += len(piece)
        with torch.no_grad():
            return [found for runs in zip(*feeds, strict=True) for found in self._take(runs)]

    def forget_before(self, used: int) -> None:
        for cutter in self.cutters:
            cutter.clock.forget_before(used)

    def close(self) -> list[Found]:
        """The remaining starts, and the end of every bout."""
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            found = self._take([cutter.last_run() for cutter in self.cutters])
            return found + [(name, bout) for name, finder in self.finders.items() for bout in finder.close()]

    def _take(self, runs: Sequence[Run]) -> list[Found]:
        with torch.autocast(self.device.type, enabled=False):
            made = zip(self.finders.items(), self.extract(runs), strict=True)
            return [(name, bout) for (name, finder), features in made for bout in finder.add(features)]
