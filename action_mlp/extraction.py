"""The first link of the chain: one pass over a video feeds all extractors."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from action_mlp.data.video import Clip
from action_mlp.errors import InputError
from action_mlp.extract.base import RUN_FRAMES, Extractor, Frames
from action_mlp.extract.preprocess import Preprocess
from action_mlp.features import ClipInfo, Features, FeatureSet
from action_mlp.stage import Stage

Span = tuple[int, int | None]  # frames [start:stop]

_SPAN_SLACK = 1  # frames; annotation files differ on whether they count from 0 or from 1
_PARTS_BEFORE_THINNING = 32


class _Pass:
    """The extractors part of the way through one clip. Every kind of input is cut into the same runs."""

    def __init__(self, preprocess: Preprocess, extractors: Sequence[Extractor], fps: float) -> None:
        self.preprocess = preprocess
        self.extractors = extractors
        self.fps = fps
        self.held: list[Tensor] = []
        self.done = 0
        self.states: dict[str, Any] = {}
        self.parts: dict[str, list[FeatureSet]] = {extractor.name: [] for extractor in extractors}

    def push(self, frames: Tensor) -> None:
        self.held += frames.split(1)
        if len(self.held) > RUN_FRAMES:  # one frame more shows that this run is not the last
            self._step(last=False)

    def finish(self) -> Features:
        height, width = self.held[0].shape[-2:]
        self._step(last=True)
        sets = {name: rows for name, (rows,) in self.parts.items()}
        return Features(sets, ClipInfo(self.done, self.fps, height, width))

    def _step(self, *, last: bool) -> None:
        fps = self.fps / self.preprocess.frame_step(self.fps)
        run = Frames(torch.cat(self.held[:RUN_FRAMES]), fps, self.done, last)
        self.held, self.done = self.held[RUN_FRAMES:], self.done + len(run)
        for extractor in self.extractors:
            rows, self.states[extractor.name] = extractor.step(run, self.states.get(extractor.name))
            parts = self.parts[extractor.name]
            parts.append(rows if run.rgb.requires_grad else rows.halved())
            if last or len(parts) > _PARTS_BEFORE_THINNING:
                parts[:] = [self.preprocess.capped(FeatureSet.concat(parts), self.done)]


class Extraction(Stage):
    """Preprocessing, and the extractors that share it."""

    def __init__(self, *, preprocess: Preprocess, extractors: Sequence[Extractor]) -> None:
        super().__init__()
        self.preprocess = preprocess
        self.extractors = nn.ModuleList(extractors)
        if len(self.by_name) < len(extractors):
            raise InputError(f"two extractors make a set of one name: {[e.name for e in extractors]}")

    @property
    def by_name(self) -> dict[str, Extractor]:
        return {stage.name: stage for stage in self.extractors if isinstance(stage, Extractor)}

    def forward(self, pieces: Iterable[Clip], device: torch.device) -> Features:
        """Extract from the consecutive pieces of one clip, whole-clip rules included."""
        ((_, raw),) = self.spans(pieces, device, [(0, None)], self.by_name)
        return Features({name: self.by_name[name].select(rows) for name, rows in raw.sets.items()}, raw.info)

    def problem(self, features: Features) -> str | None:
        """Why a clip cannot be classified, if so."""
        problems = (extractor.problem(features) for extractor in self.by_name.values())
        return next(filter(None, problems), None)

    def spans(
        self, pieces: Iterable[Clip], device: torch.device, spans: Sequence[Span], names: Collection[str]
    ) -> Iterator[tuple[Span, Features]]:
        """Extract the named sets from spans of one recording, which may overlap, in a single pass.

        Yields each span with its features, before whole-clip rules, as soon as it ends. A span that
        the recording is too short for is never yielded.
        """
        extractors = [self.by_name[name] for name in names]
        waiting, passes, at = set(spans), dict[Span, _Pass](), 0
        for frames, fps in ((run, piece.fps) for piece in pieces for run in piece.frames.split(RUN_FRAMES)):
            step, end, prepared = self.preprocess.frame_step(fps), at + len(frames), None
            for start, stop in [span for span in waiting if span[0] < end]:
                progress = passes.get((start, stop)) or _Pass(self.preprocess, extractors, fps)
                passes[start, stop] = progress
                wanted = slice(max(start - at, (start - at) % step), (stop or end) - at, step)
                if len(frames[wanted]):
                    prepared = self.preprocess(frames.to(device)) if prepared is None else prepared
                    progress.push(prepared[wanted])
                if stop is not None and stop <= end:
                    waiting.remove((start, stop))
                    yield (start, stop), passes.pop((start, stop)).finish()
            if not waiting:
                return
            at = end
        for (start, stop), progress in passes.items():
            if stop is None or stop <= at + _SPAN_SLACK:
                yield (start, stop), progress.finish()
