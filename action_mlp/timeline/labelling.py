"""From a recording to its labelled segments."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from action_mlp._util.errors import VideoError
from action_mlp._util.threads import map_threads
from action_mlp.core.clips import Clip, Label, Segment, span_of
from action_mlp.extract.runs import ENDS_EARLY
from action_mlp.io.clock import Clock
from action_mlp.io.regions import Regions
from action_mlp.model.chain import Chain
from action_mlp.timeline.bouts import Bout, BoutFinder, StepScores
from action_mlp.timeline.following import Follower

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
    region: str | None = None


@dataclass(frozen=True)
class TimedScores:
    """Each class's score for one step of a timeline, before smoothing."""

    start_s: float
    end_s: float
    scores: dict[Label, float]
    region: str | None = None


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


def label_recording(
    chain: Chain,
    finder_at: Callable[..., BoutFinder],
    classes: Sequence[Label],
    video: Segment | Clip,
    regions: Regions | None,
    on_scores: Callable[[TimedScores], None] | None,
) -> list[LabelledSegment]:
    """``finder_at`` is :class:`BoutFinder` with all but its rate and ``on_scores``."""

    def finder_of(clock: Clock, region: str | None) -> BoutFinder:
        def tell(step: StepScores) -> None:
            if on_scores:
                scores = dict(zip(classes, step.scores.tolist(), strict=True))
                on_scores(TimedScores(clock.seconds(step.start), clock.seconds(step.stop), scores, region))

        return finder_at(clock.rate, on_scores=tell)

    start, stop = span_of(video)
    follower, found = None, []
    for piece in islice(chain.extraction.preprocess.pieces(video), start, stop):
        follower = follower or Follower(chain, finder_of, piece.fps, first=start, regions=regions)
        found += follower.add(piece)
    if follower is None:
        raise VideoError(video, ENDS_EARLY)
    found += follower.close()
    segments = []
    for region, finder in follower.finders.items():
        if finder.declined:
            log.info(
                "%s: %.1f s got no label, as their movement is unlike the training clips'",
                video if region is None else f"{video}, {region}",
                finder.declined / follower.clock.rate,
            )
        segments += segments_of((bout for name, bout in found if name == region), follower.clock, region)
    return sorted(segments, key=lambda segment: segment.start_s)


def segments_of(bouts: Iterable[Bout], clock: Clock, region: str | None = None) -> list[LabelledSegment]:
    """The bouts that have ended, in order, in the recording's own times and frames."""
    return [
        LabelledSegment(
            bout.label,
            clock.seconds(bout.start),
            clock.seconds(bout.stop),
            bout.score,
            clock.frame(bout.start),
            clock.frame(bout.stop),
            region,
        )
        for bout in sorted(bouts, key=lambda bout: bout.start)
        if bout.stop is not None
    ]
