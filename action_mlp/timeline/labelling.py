"""From a recording to its labelled segments."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from action_mlp._util.errors import VideoError
from action_mlp._util.threads import map_threads
from action_mlp.core.clips import Clip, Label, Piece, Segment
from action_mlp.io.video import decode, frame_edges
from action_mlp.model.chain import Chain
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.timeline.bouts import BoutFinder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledSegment:
    """An action on the frames ``[start_frame:stop_frame]`` of a recording."""

    label: Label
    start_s: float
    end_s: float
    score: float  # the label's mean probability; without probabilities, the share of windows that it won
    start_frame: int
    stop_frame: int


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
    threshold: float,
    batch_size: int = 1,
) -> list[LabelledSegment]:
    edges_s: Sequence[float]
    pieces: Iterator[Piece]
    if isinstance(video, Clip):
        edges_s, pieces = [i / video.fps for i in range(len(video) + 1)], iter([video])
    else:
        edges_s, pieces = frame_edges(video.path), decode(video.path)
    first = next(pieces)
    every = chain.extraction.preprocess.frame_step(first.fps)
    stream = chain.extraction.stream(itertools.chain([first], pieces), chain.device)
    finder = BoutFinder(
        chain, classes, settings, first.fps / every, threshold=threshold, batch_size=batch_size
    )
    with torch.autocast(chain.device.type, enabled=False):
        bouts = [bout for features in stream for bout in finder.add(features)] + finder.close()
    segments = []
    for bout in sorted(bouts, key=lambda bout: bout.start):
        if bout.stop is not None:
            start, stop = (min(frame * every, len(edges_s) - 1) for frame in (bout.start, bout.stop))
            segments.append(
                LabelledSegment(bout.label, edges_s[start], edges_s[stop], bout.score, start, stop)
            )
    return segments
