"""Testing a stored model's timelines against the labelled intervals of recordings."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from action_mlp._util.errors import InputError
from action_mlp._util.timing import Stopwatch
from action_mlp.cache.filling import marks_of, sketches_of
from action_mlp.core.clips import Segment
from action_mlp.data.clip_module import ClipDataModule
from action_mlp.data.clips import LabelledClip
from action_mlp.data.relatives import copies_of
from action_mlp.experiment.evaluation import clips_to_test
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.experiment.tested_timelines import TestedTimeline, score_timelines
from action_mlp.io.video import frame_edges
from action_mlp.recognizer import ActionRecognizer
from action_mlp.timeline.labelling import LabelledSegment, label_files
from action_mlp.timeline.metrics import mask_of, spans_of

log = logging.getLogger(__name__)


def evaluate_timelines(
    model: ActionRecognizer,
    data: ClipDataModule,
    folder: RunFolder,
    *,
    threshold: float = 0.0,
    decline: bool = True,
    present: Callable[[Path], None] | None = None,
) -> dict[str, Any]:
    """Label the recordings set aside for testing or, if there are none, all.

    Gaps should stay unlabelled. If the labels say which spans were reviewed, only those gaps are scored.
    """
    stopwatch, settings = Stopwatch(), model.timeline_settings
    recordings = defaultdict(list)
    for clip in clips_to_test(model, data):
        recordings[clip.video.path].append(clip)
    has_split = any(clip.test for clip in data.clips)
    training = [clip for clip in data.clips if has_split and not clip.test]
    scored = {path: _scored_frames(clips, training) for path, clips in recordings.items()}
    seen = _trained_on(model, recordings, training)

    def timeline(path: Path) -> list[LabelledSegment]:
        return model.timeline(recordings[path][0].video.whole, threshold=threshold, decline=decline)

    with stopwatch.timing("test"):
        timelines, broken = label_files(timeline, list(recordings), model.work.workers)
    if not timelines:
        raise InputError("none of the videos could be read")
    backgrounds = {str(name) for name in (settings.background, data.background_label) if name is not None}
    tested = [
        _tested(recordings[path], found, scored[path], data.reviewed, backgrounds)
        for path, found in timelines.items()
    ]
    metrics = score_timelines(tested, several=model.chain.several) | {
        "recordings": {"total": len(recordings), "trained_on": seen},
        "timeline": asdict(settings) | {"threshold": threshold},
        "skipped": [{"path": str(path), "reason": why, "broken": True} for path, why in broken.items()],
        "seconds": stopwatch.seconds,
    }
    folder.write_timelines(metrics, tested, present)
    return metrics


def _tested(
    clips: Sequence[LabelledClip],
    found: list[LabelledSegment],
    tested: slice,
    reviewed: Sequence[Segment],
    backgrounds: Collection[str],
) -> TestedTimeline:
    video = clips[0].video
    edges_s = frame_edges(video.path, video.fps)
    count = len(edges_s) - 1

    def segment(label: str, start: int, stop: int | None) -> LabelledSegment:
        start, stop = min(start, count), min(stop or count, count)
        return LabelledSegment(label, edges_s[start], edges_s[stop], 1.0, start, stop)

    scored = mask_of([tested.indices(count)[:2]], count)
    if reviewed:
        known = [*(clip.video for clip in clips), *(span for span in reviewed if span.path == video.path)]
        scored &= mask_of(((span.start, span.stop or count) for span in known), count)
    truth = [segment(c.label, c.video.start, c.video.stop) for c in clips if c.label not in backgrounds]
    spans = [segment("", *span) for span in spans_of(scored).tolist()]
    return TestedTimeline(str(video.path), "test", edges_s[-1], truth, found, spans, video.fps)


def _trained_on(
    model: ActionRecognizer,
    recordings: Mapping[Path, Sequence[LabelledClip]],
    training: Sequence[LabelledClip],
) -> int:
    """How many of the recordings the model has learnt from, but for the parts that are not scored."""
    known, split = set(model.trained_on), {clip.recording for clip in training}
    seen, others = 0, []
    for clips in recordings.values():
        whole = [] if clips[0].recording in split else [clips[0].video.whole]
        if known.isdisjoint(marks_of([*whole, *(clip.video for clip in clips)])):
            others += whole
        else:
            seen += 1
    if others:
        seen += len(copies_of(known, sketches_of(others, model.work.cache), model.work.workers))
    if seen:
        log.warning(
            "The model was trained on %d of these %d recordings, so its scores are optimistic",
            seen,
            len(recordings),
        )
    return seen


def _scored_frames(tested: Sequence[LabelledClip], training: Sequence[LabelledClip]) -> slice:
    """All; or, of a recording that is trained on too, those from its first test interval to its last."""
    trained = [clip.video for clip in training if clip.recording == tested[0].recording]
    if not trained:
        return slice(None)
    start = min(clip.video.start for clip in tested)
    stop = max(clip.video.stop or math.inf for clip in tested)
    if any(video.start < stop and start < (video.stop or math.inf) for video in trained):
        raise InputError(
            f"{tested[0].video.path}: has training intervals among its test intervals, so its timeline "
            "cannot be tested; set aside whole recordings, or one unbroken part of each"
        )
    return slice(start, None if stop == math.inf else stop)
