"""The first link of the chain: one pass over a video feeds all extractors."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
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


@dataclass
class _Progress:
    """One extractor part of the way through one span."""

    extractor: Extractor
    state: Any = None
    parts: list[FeatureSet] = field(default_factory=list)

    def take(self, frames: Frames) -> None:
        rows, self.state = self.extractor.step(frames, self.state)
        self.parts.append(rows if frames.rgb.requires_grad else rows.halved())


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
        return {
            extractor.name: extractor for extractor in self.extractors if isinstance(extractor, Extractor)
        }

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
    ) -> Iterator[tuple[int, Features]]:
        """Extract the named sets from spans of one recording, which may overlap, in a single pass.

        Yields each span's index and its features, before whole-clip rules, as soon as it ends. A span
        ends early with the recording, and one that starts after the recording is never yielded.
        """
        waiting = {i: [_Progress(self.by_name[name]) for name in names] for i in range(len(spans))}
        for run in self._runs(pieces, device):
            run_stop = run.start + len(run)
            for i in [i for i in waiting if spans[i][0] < run_stop]:
                start, stop = spans[i]
                first, end = max(start, run.start), min(stop or run_stop, run_stop)
                rgb = run.rgb[first - run.start : end - run.start]
                frames = Frames(rgb, run.fps, first - start, last=run.last or end == stop)
                for progress in waiting[i]:
                    progress.take(frames)
                if frames.last:
                    sets = {done.extractor.name: FeatureSet.concat(done.parts) for done in waiting.pop(i)}
                    yield i, Features(sets, ClipInfo(end - start, run.fps, *rgb.shape[-2:]))
            if not waiting:
                return

    def _runs(self, pieces: Iterable[Clip], device: torch.device) -> Iterator[Frames]:
        """Preprocess frames as they come, and regroup them so that every kind of input is cut alike."""
        held: list[Tensor] = []
        start, fps = 0, 0.0
        for piece in pieces:
            fps = piece.fps
            for frames in piece.frames.split(RUN_FRAMES):
                held += self.preprocess(frames.to(device)).split(1)
                if len(held) > RUN_FRAMES:  # one frame more shows that this run is not the last
                    yield Frames(torch.cat(held[:RUN_FRAMES]), fps, start, last=False)
                    held, start = held[RUN_FRAMES:], start + RUN_FRAMES
        yield Frames(torch.cat(held), fps, start, last=True)
