"""Testing a stored model's timelines against the labelled intervals of recordings."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from action_mlp._util.errors import InputError
from action_mlp._util.timing import Stopwatch
from action_mlp.cache.filling import marks_of
from action_mlp.data.clips import LabelledClip
from action_mlp.data.modules import ClipDataModule
from action_mlp.experiment.run import clips_to_test
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.io.video import frame_edges
from action_mlp.recognizer import ActionRecognizer
from action_mlp.timeline.formats import segments_csv
from action_mlp.timeline.labelling import label_files
from action_mlp.timeline.metrics import Comparison, Interval, timeline_metrics

log = logging.getLogger(__name__)


def evaluate_timelines(
    model: ActionRecognizer, data: ClipDataModule, folder: RunFolder, *, threshold: float = 0.0
) -> dict[str, Any]:
    """Label the recordings set aside for testing or, if there are none, all. Gaps should stay unlabelled."""
    stopwatch, settings = Stopwatch(), model.timeline_settings
    recordings = defaultdict(list)
    for clip in clips_to_test(model, data):
        recordings[clip.video.path].append(clip)
    has_split = any(clip.test for clip in data.clips)
    training = [clip for clip in data.clips if has_split and not clip.test]
    scored = {path: _scored_frames(clips, training) for path, clips in recordings.items()}
    seen = _trained_on(model, recordings, training)
    with stopwatch.timing("test"):
        timelines, broken = label_files(
            partial(model.timeline, threshold=threshold), list(recordings), model.work.workers
        )
    if not timelines:
        raise InputError("none of the videos could be read")
    background = None if settings.background is None else str(settings.background)
    comparisons = {}
    for path, segments in timelines.items():
        count = len(frame_edges(path)) - 1
        actions = [clip for clip in recordings[path] if clip.label != background]
        comparisons[path] = Comparison(
            [Interval(clip.label, clip.video.start, clip.video.stop or count) for clip in actions],
            [Interval(str(found.label), found.start_frame, found.stop_frame) for found in segments],
            range(count)[scored[path]],
        )
    metrics = timeline_metrics(list(comparisons.values()))
    metrics |= {
        "per_recording": [
            {"path": str(path), **timeline_metrics([one])} for path, one in comparisons.items()
        ],
        "recordings": {"total": len(recordings), "trained_on": seen},
        "timeline": asdict(settings) | {"threshold": threshold},
        "skipped": [{"path": str(path), "reason": why, "broken": True} for path, why in broken.items()],
        "seconds": stopwatch.seconds,
    }
    folder.write_timelines(metrics, segments_csv({path.absolute(): own for path, own in timelines.items()}))
    log.info(
        "Frame accuracy %.1f%%; segment F1 at half overlap %.3f, with %d segments found and %d labelled",
        100 * metrics["frame_accuracy"],
        metrics["segment_f1"] or 0,
        metrics["found_segments"],
        metrics["true_segments"],
    )
    return metrics


def _trained_on(
    model: ActionRecognizer,
    recordings: Mapping[Path, Sequence[LabelledClip]],
    training: Sequence[LabelledClip],
) -> int:
    """How many of the recordings the model has learnt from, but for the parts that are not scored."""
    known, split = set(model.trained_on), {clip.recording for clip in training}
    seen = 0
    for clips in recordings.values():
        whole = [] if clips[0].recording in split else [replace(clips[0].video, start=0, stop=None)]
        seen += not known.isdisjoint(marks_of([*whole, *(clip.video for clip in clips)]))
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
