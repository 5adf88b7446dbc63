"""From a recording to its labelled segments."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch

from action_mlp._util.errors import VideoError
from action_mlp._util.threads import map_threads
from action_mlp.core.clips import Clip, Label, Segment, span_of
from action_mlp.io.clock import Clock
from action_mlp.io.video import pieces_of
from action_mlp.model.chain import Chain
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.timeline.bouts import Bout, BoutFinder, StepScores

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledSegment:
    """An action on the frames ``[start_frame:stop_frame]`` of a recording.

    Example:
        >>> segment = LabelledSegment("walk", 4.0, 6.5, 0.9, start_frame=100, stop_frame=163)
        >>> segment.label, segment.end_s - segment.start_s
        ('walk', 2.5)
    """

    label: Label
    start_s: float
    end_s: float
    score: float  # the label's mean probability; without probabilities, the share of windows that it won
    start_frame: int
    stop_frame: int


@dataclass(frozen=True)
class TimedScores:
    """Each class's score for one step of a timeline, before smoothing."""

    start_s: float
    end_s: float
    scores: dict[Label, float]


def label_files(
    timeline: Callable[[Path], list[LabelledSegment]], paths: Sequence[Path], workers: int
) -> tuple[dict[Path, list[LabelledSegment]], dict[Path, str]]:
    """Side by side: the timelines of the readable files, and why each other one cannot be read."""
    timelines, broken = {}, {}

    def label(path: Path) -> list[LabelledSegment] | VideoError:
        try:
            return timeline(path)
        except VideoError as error:
            return error

    for path, result in zip(paths, map_threads(label, paths, workers), strict=True):
        if isinstance(result, VideoError):
            log.warning("Skipped %s", result)
            broken[path] = result.cause
        else:
            timelines[path] = result
    return timelines, broken


@torch.no_grad()
def label_recording(
    chain: Chain,
    classes: Sequence[Label],
    video: Segment | Clip,
    settings: TimelineSettings,
    *,
    threshold: float,
    decline: bool,
    batch_size: int,
    on_scores: Callable[[TimedScores], None] | None,
) -> list[LabelledSegment]:
    start, stop = span_of(video)
    clock, pieces = chain.extraction.preprocess.timed(islice(pieces_of(video), start, stop), start)
    stream = chain.extraction.stream(pieces, chain.device)

    def tell(step: StepScores) -> None:
        if on_scores:
            scores = dict(zip(classes, step.scores.tolist(), strict=True))
            on_scores(TimedScores(clock.seconds(step.start), clock.seconds(step.stop), scores))

    finder = BoutFinder(
        chain,
        classes,
        settings,
        clock.rate,
        threshold=threshold,
        decline=decline,
        batch_size=batch_size,
        on_scores=tell,
    )
    with torch.autocast(chain.device.type, enabled=False):
        bouts = [bout for features in stream for bout in finder.add(features)] + finder.close()
    if finder.declined:
        log.info(
            "%s: %.1f s got no label, as their movement is unlike the training clips'",
            video,
            finder.declined / clock.rate,
        )
    return segments_of(bouts, clock)


def segments_of(bouts: Iterable[Bout], clock: Clock) -> list[LabelledSegment]:
    """The bouts that have ended, in order, in the recording's own times and frames."""
    return [
        LabelledSegment(
            bout.label,
            clock.seconds(bout.start),
            clock.seconds(bout.stop),
            bout.score,
            clock.frame(bout.start),
            clock.frame(bout.stop),
        )
        for bout in sorted(bouts, key=lambda bout: bout.start)
        if bout.stop is not None
    ]
