"""The first link of the chain: one pass over a video feeds all extractors."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from action_mlp.data.video import Piece
from action_mlp.errors import InputError
from action_mlp.extract.base import RUN_FRAMES, Extractor, Frames
from action_mlp.extract.preprocess import Preprocess
from action_mlp.extract.thinning import ThinnedRows
from action_mlp.features import ClipInfo, Features, FeatureSet
from action_mlp.ops.image import join_frames
from action_mlp.stage import Stage

Span = tuple[int, int | None]  # frames [start:stop]

_SPAN_SLACK = 1  # frames; annotation files differ on whether they count from 0 or from 1


class _Pass:
    """The extractors part of the way through one clip. Every kind of input is cut into the same runs."""

    def __init__(self, preprocess: Preprocess, device: torch.device, span: Span = (0, None)) -> None:
        self.preprocess = preprocess
        self.device = device
        self.span = span
        self.info = ClipInfo(0, 0.0, 0, 0)  # of the frames handed out so far
        self.held: list[Tensor] = []
        self.states: dict[str, Any] = {}
        self.rows: dict[str, ThinnedRows] = defaultdict(lambda: ThinnedRows(preprocess.max_frames))

    def push(self, piece: Piece, at: int, prepared: dict[range, Tensor]) -> Iterator[Frames]:
        """The runs completed by a piece that starts at frame ``at``. Passes share what is ``prepared``."""
        (start, stop), step = self.span, self.preprocess.frame_step(piece.fps)
        wanted = range(len(piece))[max(start - at, (start - at) % step) : stop and stop - at : step]
        for i in range(0, len(wanted), RUN_FRAMES):
            some = wanted[i : i + RUN_FRAMES]
            if some not in prepared:
                prepared.clear()
                prepared[some] = self.preprocess(piece.frames[some.start : some.stop : step].to(self.device))
            self.held += prepared[some].split(1)
            if not self.info.fps:
                self.info = ClipInfo(0, piece.fps, *self.held[0].shape[-2:])
            if len(self.held) > RUN_FRAMES:  # one frame more shows that this run is not the last
                yield self.next_run(last=False)

    def next_run(self, *, last: bool) -> Frames:
        done, fps = self.info.frame_count, self.info.fps
        run = Frames(join_frames(self.held[:RUN_FRAMES]), fps / self.preprocess.frame_step(fps), done, last)
        self.held = self.held[RUN_FRAMES:]
        self.info = ClipInfo(done + len(run), fps, self.info.height, self.info.width)
        return run

    def runs(self, pieces: Iterable[Piece]) -> Iterator[Frames]:
        """All runs of a whole clip."""
        at = 0
        for piece in pieces:
            yield from self.push(piece, at, {})
            at += len(piece)
        yield self.next_run(last=True)

    def keep(self, sets: dict[str, FeatureSet]) -> None:
        for name, rows in sets.items():
            self.rows[name].add(rows)

    def features(self) -> Features:
        return Features({name: rows.joined() for name, rows in self.rows.items()}, self.info)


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

    def forward(self, clips: Sequence[Iterable[Piece]], device: torch.device) -> list[Features]:
        """Extract from clips side by side, each given as consecutive pieces. Whole-clip rules are applied."""
        passes = [_Pass(self.preprocess, device) for _ in clips]
        feeds = {progress: progress.runs(pieces) for progress, pieces in zip(passes, clips, strict=True)}
        while feeds:
            runs = {progress: next(feed) for progress, feed in feeds.items()}
            for progress, sets in zip(runs, self._step(runs, self.by_name), strict=True):
                progress.keep(sets)
            feeds = {progress: feed for progress, feed in feeds.items() if not runs[progress].last}
        return [self.selected(progress.features()) for progress in passes]

    def stream(self, pieces: Iterable[Piece], device: torch.device) -> Iterator[Features]:
        """A recording's rows as they are made, uncapped and before whole-clip rules, keeping none.

        Each ``info`` counts all frames so far. Rows of those frames may still come with later items.
        """
        progress = _Pass(self.preprocess, device)
        for run in progress.runs(pieces):
            yield Features(self._step({progress: run}, self.by_name)[0], progress.info)

    def spans(
        self, pieces: Iterable[Piece], device: torch.device, spans: Sequence[Span], names: Collection[str]
    ) -> Iterator[tuple[Span, Features]]:
        """Extract the named sets from spans of one recording, which may overlap, in a single pass.

        Yields each span with its features, before whole-clip rules, as soon as it ends. A span that
        the recording is too short for is never yielded.
        """

        def finished(progress: _Pass) -> tuple[Span, Features]:
            progress.keep(self._step({progress: progress.next_run(last=True)}, names)[0])
            return progress.span, progress.features()

        waiting, passes, at = sorted(set(spans), key=lambda span: -span[0]), list[_Pass](), 0
        for piece in pieces:
            end, prepared = at + len(piece), dict[range, Tensor]()
            while waiting and waiting[-1][0] < end:
                passes.append(_Pass(self.preprocess, device, waiting.pop()))
            for progress in list(passes):
                for run in progress.push(piece, at, prepared):
                    progress.keep(self._step({progress: run}, names)[0])
                if (stop := progress.span[1]) is not None and stop <= end:
                    passes.remove(progress)
                    yield finished(progress)
            if not waiting and not passes:
                return
            at = end
        yield from (finished(rest) for rest in passes if (rest.span[1] or 0) <= at + _SPAN_SLACK)

    def selected(self, raw: Features) -> Features:
        """Apply the rules that need the whole clip."""
        return Features({name: self.by_name[name].select(rows) for name, rows in raw.sets.items()}, raw.info)

    def problem(self, features: Features) -> str | None:
        """Why a clip cannot be classified, if so."""
        problems = (extractor.problem(features) for extractor in self.by_name.values())
        return next(filter(None, problems), None)

    def _step(self, runs: dict[_Pass, Frames], names: Collection[str]) -> list[dict[str, FeatureSet]]:
        """Take each pass through its next run."""
        made: list[dict[str, FeatureSet]] = [{} for _ in runs]
        for name in names:
            results = self.by_name[name].steps(list(runs.values()), [done.states.get(name) for done in runs])
            for (progress, run), sets, (rows, state) in zip(runs.items(), made, results, strict=True):
                progress.states[name] = state
                sets[name] = rows if run.rgb.requires_grad else rows.halved()
        return made
