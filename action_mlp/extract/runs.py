"""Cutting a recording into the runs of preprocessed frames that extractors are given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from action_mlp.core.clips import Piece, Span
from action_mlp.core.features import ClipInfo
from action_mlp.extract.base import RUN_FRAMES, Frames
from action_mlp.extract.preprocess import Preprocess
from action_mlp.ops.image.levels import join_frames

ENDS_EARLY = "the recording ends before this segment does"

_SPAN_SLACK = 1  # frames; annotation files differ on whether they count from 0 or from 1


@dataclass(frozen=True)
class Run:
    span: Span  # the clip that it belongs to
    frames: Frames
    info: ClipInfo  # of the clip's frames up to its end


def runs_of(
    pieces: Iterable[Piece], spans: Sequence[Span], preprocess: Preprocess, device: torch.device
) -> Iterator[Run]:
    """The runs of each span, in one pass. A span that the recording is too short for gets no last run."""
    waiting, cutters, at = sorted(set(spans), key=lambda span: -span[0]), list[_Cutter](), 0
    for piece in pieces if spans else ():
        end, prepared = at + len(piece), dict[range, Tensor]()
        while waiting and waiting[-1][0] < end:
            cutters.append(_Cutter(preprocess, device, waiting.pop()))
        for cutter in list(cutters):
            yield from cutter.push(piece, at, prepared)
            if (stop := cutter.span[1]) is not None and stop <= end:
                cutters.remove(cutter)
                yield cutter.next_run(last=True)
        if not waiting and not cutters:
            return
        at = end
    yield from (rest.next_run(last=True) for rest in cutters if (rest.span[1] or 0) <= at + _SPAN_SLACK)


class _Cutter:
    """One span's frames that wait for their run. Every kind of input is cut into the same runs."""

    def __init__(self, preprocess: Preprocess, device: torch.device, span: Span) -> None:
        self.preprocess = preprocess
        self.device = device
        self.span = span
        self.info = ClipInfo(0, 0.0, 0, 0)  # of the frames handed out so far
        self.held: list[Tensor] = []

    def push(self, piece: Piece, at: int, prepared: dict[range, Tensor]) -> Iterator[Run]:
        """The runs completed by a piece that starts at frame ``at``. Spans share what is ``prepared``."""
        (start, stop), step = self.span, self.preprocess.frame_step(piece.fps)
        wanted = range(len(piece))[max(start - at, (start - at) % step) : stop and stop - at : step]
        for i in range(0, len(wanted), RUN_FRAMES):
            some = wanted[i : i + RUN_FRAMES]
            if some not in prepared:
                prepared.clear()
                prepared[some] = self.preprocess(piece.frames[some.start : some.stop : step].to(self.device))
            if not self.info.fps:
                self.info = ClipInfo(0, piece.fps, *prepared[some].shape[-2:])
            if sum(map(len, self.held)) == RUN_FRAMES:  # one frame more shows that this run is not the last
                yield self.next_run(last=False)
            self.held.append(prepared[some])
            if sum(map(len, self.held)) > RUN_FRAMES:
                yield self.next_run(last=False)

    def next_run(self, *, last: bool) -> Run:
        done, fps, rgb = self.info.frame_count, self.info.fps, join_frames(self.held)
        self.held = [rgb[RUN_FRAMES:]] if len(rgb) > RUN_FRAMES else []
        frames = Frames(rgb[:RUN_FRAMES], fps / self.preprocess.frame_step(fps), done, last)
        self.info = replace(self.info, frame_count=done + len(frames))
        return Run(self.span, frames, self.info)
