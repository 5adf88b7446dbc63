"""The first link of the chain: one pass over a video feeds all extractors."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import nn

from action_mlp._util.errors import InputError, VideoError
from action_mlp._util.threads import on_host_threads
from action_mlp.core.clips import WHOLE, Clip, Piece, Segment, Span, span_of
from action_mlp.core.features import Features, FeatureSet
from action_mlp.core.stage import Stage
from action_mlp.extract.base import RUN_FRAMES, Extractor, Frames
from action_mlp.extract.preprocess import Preprocess
from action_mlp.extract.runs import ENDS_EARLY, Run, runs_of
from action_mlp.extract.thinning import ThinnedRows


@dataclass
class _Progress:
    """The extractors part of the way through one clip."""

    states: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, ThinnedRows] = field(default_factory=dict)


class Extracted(NamedTuple):
    """What became of one span of a recording or, with an error, of all that were not finished."""

    recording: int  # its place among those given
    span: Span
    outcome: Features | VideoError  # before the rules about whole clips


class Extraction(Stage):
    """Preprocessing, and the extractors that share it.

    Example:
        >>> from action_mlp.extract import StillPatches
        >>> extraction = Extraction(preprocess=Preprocess(), extractors=[StillPatches()])
        >>> clip = Clip(torch.zeros(10, 3, 48, 64, dtype=torch.uint8), fps=25)
        >>> list(extraction([clip], torch.device("cpu"))[0].sets)
        ['stills']
    """

    def __init__(self, *, preprocess: Preprocess, extractors: Sequence[Extractor]) -> None:
        super().__init__()
        self.preprocess = preprocess
        self.extractors = nn.ModuleList(extractors)
        if len(self.by_name) < len(extractors):
            raise InputError(f"two extractors make a set of one name: {[e.name for e in extractors]}")

    @property
    def by_name(self) -> dict[str, Extractor]:
        return {stage.name: stage for stage in self.extractors if isinstance(stage, Extractor)}

    @property
    def motion_sets(self) -> set[str]:
        """The sets whose rows show that something moves."""
        return {name for name, stage in self.by_name.items() if stage.role == "motion"}

    @property
    def delay(self) -> int:
        """So many frames after a frame, all its rows have been made."""
        return max(stage.delay for stage in self.by_name.values())

    @property
    def run_frames(self) -> int:
        """How many frames the extractors are handed at a time."""
        return min((self.by_name[name].run_frames for name in self.motion_sets), default=RUN_FRAMES)

    @property
    def cpu_batch(self) -> int:
        """How many clips in memory a core scores together, by default."""
        return min((self.by_name[name].cpu_batch for name in self.motion_sets), default=1)

    def forward(self, videos: Sequence[Segment | Clip], device: torch.device) -> list[Features | VideoError]:
        """Extract from videos side by side. Whole-clip rules are applied."""
        recordings = [(self.preprocess.pieces(video), [span_of(video)]) for video in videos]
        outcomes = {done.recording: done.outcome for done in self.spans(recordings, device)}
        found = (outcomes.get(i) or VideoError(video, ENDS_EARLY) for i, video in enumerate(videos))
        return [self.selected(one) if isinstance(one, Features) else one for one in found]

    def follow(self, count: int) -> Callable[[Sequence[Run]], list[Features]]:
        """A function from the next runs of so many streams to their new rows, of which it keeps none.

        The rows are uncapped and before whole-clip rules. Each ``info`` counts all frames so far, and rows
        of those frames may still come later.
        """
        clips = [_Progress() for _ in range(count)]

        def step(runs: Sequence[Run]) -> list[Features]:
            made = self._step([run.frames for run in runs], clips, self.by_name)
            return [Features(sets, run.info) for sets, run in zip(made, runs, strict=True)]

        return step

    def spans(
        self,
        recordings: Sequence[tuple[Iterable[Piece], Sequence[Span]]],
        device: torch.device,
        names: Collection[str] | None = None,
    ) -> Iterator[Extracted]:
        """Extract the named sets from the spans of recordings, side by side and in one pass over each.

        Spans may overlap, and each is yielded as soon as it ends. One that its recording is too short
        for is never yielded.
        """
        feeds = {
            i: runs_of(*own, self.preprocess, device, self.run_frames) for i, own in enumerate(recordings)
        }
        unfinished: dict[tuple[int, Span], _Progress] = defaultdict(_Progress)
        while feeds:
            runs: dict[int, Run] = {}
            for i, run in zip(list(feeds), on_host_threads(_next_run, feeds.values()), strict=True):
                if isinstance(run, Run):
                    runs[i] = run
                    continue
                del feeds[i]
                if run is not None:
                    yield Extracted(i, WHOLE, run)
            clips = [unfinished[i, run.span] for i, run in runs.items()]
            made = (
                self._step([run.frames for run in runs.values()], clips, names or self.by_name)
                if runs
                else []
            )
            for (i, run), clip, sets in zip(runs.items(), clips, made, strict=True):
                for name, rows in sets.items():
                    clip.rows.setdefault(name, ThinnedRows(self.preprocess.max_frames)).add(
                        rows, run.info.frame_count
                    )
                if run.frames.last:
                    whole = {name: rows.joined() for name, rows in unfinished.pop((i, run.span)).rows.items()}
                    yield Extracted(i, run.span, Features(whole, run.info))

    def selected(self, raw: Features) -> Features:
        """Apply the rules that need the whole clip."""
        return Features({name: self.by_name[name].select(rows) for name, rows in raw.sets.items()}, raw.info)

    def problem(self, features: Features) -> str | None:
        """Why a clip cannot be classified, if so."""
        problems = (extractor.problem(features) for extractor in self.by_name.values())
        return next(filter(None, problems), None)

    def _step(
        self, runs: Sequence[Frames], clips: Sequence[_Progress], names: Collection[str]
    ) -> list[dict[str, FeatureSet]]:
        """Take each clip through its next run."""
        made: list[dict[str, FeatureSet]] = [{} for _ in runs]
        for name in names:
            results = self.by_name[name].steps(runs, [clip.states.get(name) for clip in clips])
            for clip, sets, (rows, state) in zip(clips, made, results, strict=True):
                clip.states[name], sets[name] = state, rows.halved()
        return made


def _next_run(feed: Iterator[Run]) -> Run | VideoError | None:
    try:
        return next(feed, None)
    except VideoError as error:
        return error
