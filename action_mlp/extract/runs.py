"""Cutting a recording into the runs of preprocessed frames that extractors are given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from action_mlp.core.clips import Clip, Picture, Piece, Span
from action_mlp.core.features import ClipInfo
from action_mlp.extract.base import RUN_FRAMES, Frames
from action_mlp.extract.between import frames_between
from action_mlp.extract.preprocess import Preprocess
from action_mlp.io.clock import Tick
from action_mlp.io.scanning import scan_spans
from action_mlp.ops.image.levels import join_frames

ENDS_EARLY = "the recording ends before this segment does"

_RAW_BYTES = 48 * 2**20  # of decoded frames that are preprocessed together


@dataclass(frozen=True)
class Run:
    span: Span  # the clip that it belongs to
    frames: Frames
    info: ClipInfo  # of the clip's frames up to its end


def runs_of(
    pieces: Iterable[Piece],
    spans: Sequence[Span],
    preprocess: Preprocess,
    device: torch.device,
    length: int = RUN_FRAMES,
) -> Iterator[Run]:
    """The runs of each span, in one pass. A span that the recording is too short for gets no last run."""
    scan = scan_spans(pieces, spans, lambda span, first: Cutter(preprocess, device, first.fps, span, length))
    for cutter, piece, at in scan:
        yield from [cutter.last_run()] if piece is None else cutter.push(piece, at)


class Cutter:
    """One span's ticks that wait for their run. Every kind of input is cut into the same runs.

    Args:
        length: The ticks of a run.
        live: Make a run of each tick at once. The last run then repeats the one before.
    """

    def __init__(
        self,
        preprocess: Preprocess,
        device: torch.device,
        fps: float,
        span: Span,
        length: int,
        *,
        live: bool = False,
    ) -> None:
        self.span, self.length, self.live = span, length, live
        self.clock = preprocess.clock(fps, span[0])
        self.sources = _Sources(preprocess, device, 1 if live else length)
        self.latest: Run  # if it is live
        self.ticks: list[Tick] = []
        self.before: tuple[Piece, int]  # where the frame before the latest lies
        self.done = 0

    def push(self, piece: Piece, at: int) -> Iterator[Run]:
        """The runs completed by a piece that starts at frame ``at``."""
        start, stop = self.span
        for index in range(len(piece))[max(start - at, 0) : stop and stop - at]:
            for tick in self.clock.add_from(piece, index):
                if len(self.ticks) == self.length:  # one tick more shows that this run is not the last
                    yield self._next_run(last=False)
                self.ticks.append(tick)
                for frame in tick.sources:
                    self.sources.add(frame, *((piece, index) if frame == at + index else self.before))
                if self.live:
                    self.latest = self._next_run(last=False)
                    yield self.latest
            self.before = piece, index

    def last_run(self) -> Run:
        if not self.live:
            return self._next_run(last=True)
        frames = replace(self.latest.frames, start=self.done, last=True)
        return Run(self.span, frames, replace(self.latest.info, frame_count=self.done + 1))

    def _next_run(self, *, last: bool) -> Run:
        places, shares = (
            [self.sources.places[tick.frame] for tick in self.ticks],
            [t.share for t in self.ticks],
        )
        rgb, start = self.sources.take(), self.done
        if any(shares) or len(rgb) < len(places):
            rgb = frames_between(rgb, places, shares)
        self.ticks, self.done = [], start + len(rgb)
        info = ClipInfo(self.done, self.clock.fps, *rgb.shape[-2:])
        return Run(self.span, Frames(rgb, self.clock.rate, start, last), info)


class _Sources:
    """The source's frames that a run needs, preprocessed as many at a time as memory allows."""

    def __init__(self, preprocess: Preprocess, device: torch.device, length: int) -> None:
        self.preprocess, self.device, self.length = preprocess, device, length
        self.places: dict[int, int] = {}  # of each frame among those that will be taken
        self.parts: list[Tensor] = []
        self.raw: Clip | np.ndarray | None = None  # a clip, or room for pictures
        self.chosen: list[int] = []  # its frames that wait

    def add(self, frame: int, piece: Piece, index: int) -> None:
        if frame in self.places:
            return
        self.places[frame] = len(self.places)
        if isinstance(piece, Picture):
            pixels = piece.pixels
            if not isinstance(self.raw, np.ndarray) or len(self.chosen) == len(self.raw):
                self._prepare()
                room = min(max(_RAW_BYTES // pixels.nbytes, 1), self.length)
                self.raw = np.empty((room, *pixels.shape), np.uint8)
            self.raw[index := len(self.chosen)] = pixels
        elif piece is not self.raw:
            self._prepare()
            self.raw = piece
        self.chosen.append(index)

    def take(self) -> Tensor:
        """With channels last in memory, as decoders and resizing want them."""
        self._prepare()
        parts, self.parts, self.places = self.parts, [], {}
        return (
            join_frames(parts) if len(parts) > 1 else parts[0].contiguous(memory_format=torch.channels_last)
        )

    def _prepare(self) -> None:
        raw, chosen, self.raw, self.chosen = self.raw, self.chosen, None, []
        if isinstance(raw, np.ndarray):
            frames = torch.from_numpy(raw[: len(chosen)].transpose(0, 3, 1, 2))
        elif raw is not None:
            even = slice(chosen[0], chosen[-1] + 1, chosen[1] - chosen[0] if len(chosen) > 1 else 1)
            frames = raw.frames[even if list(range(len(raw))[even]) == chosen else chosen]
        else:
            return
        self.parts.append(self.preprocess(frames.to(self.device)))
