"""From a recording to its labelled segments."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from action_mlp._util.errors import VideoError
from action_mlp._util.threads import map_threads
from action_mlp.core.clips import Clip, Label, Piece, Segment
from action_mlp.core.features import Features
from action_mlp.io.video import decode, frame_edges
from action_mlp.model.chain import Chain
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.timeline.smoothing import Scored, Span, smooth
from action_mlp.timeline.windows import Step, slide

log = logging.getLogger(__name__)

_LEAST_WINDOW = 4  # frames; fewer show no motion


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
    segments = []
    with torch.autocast(chain.device.type, enabled=False):
        for span in labelled_spans(chain, classes, stream, first.fps / every, settings, threshold):
            start, stop = (min(frame * every, len(edges_s) - 1) for frame in (span.start, span.stop))
            label = classes[span.choice]
            segments.append(LabelledSegment(label, edges_s[start], edges_s[stop], span.score, start, stop))
    return segments


def labelled_spans(
    chain: Chain,
    classes: Sequence[Label],
    stream: Iterable[Features],
    rate: float,
    settings: TimelineSettings,
    threshold: float,
) -> Iterator[Span]:
    """The actions in a stream of rows, whose frames come at ``rate`` a second."""
    longest = chain.extraction.preprocess.max_frames
    window = min(max(round(settings.window_s * rate), _LEAST_WINDOW), longest)
    briefest = settings.smoothing_s * rate
    steps = slide(stream, chain.extraction, window=window, pause=round(briefest))
    for _, stretch in groupby(steps, key=lambda step: step.stretch):
        # A segment between two others costs two changes, so it must be about this long to pay for them.
        spans = smooth((_scored(chain, step, threshold) for step in stretch), briefest / 2)
        if spans[-1].stop - spans[0].start >= briefest:
            known = (span for span in spans if span.choice < len(classes) and span.score > 0)
            yield from (span for span in known if classes[span.choice] != settings.background)


def _scored(chain: Chain, step: Step, threshold: float) -> Scored:
    """The threshold competes as one more class, so no segment's mean probability is under it."""
    scored = chain.score([chain.extraction.selected(step.window)])
    scores, problem = scored.scores[0], scored.problems[0]
    evidence = np.append(np.zeros(len(scores)), threshold)
    if not problem and chain.classifier.gives_probabilities:
        evidence[:-1] = scores.tolist()
    elif not problem:  # margins and votes have no common scale
        evidence[int(scores.argmax())] = 1
    return Scored(step.start, step.stop, evidence)
