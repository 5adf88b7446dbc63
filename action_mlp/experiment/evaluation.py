"""Testing a stored model."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from action_mlp._util.errors import InputError
from action_mlp._util.timing import Stopwatch
from action_mlp.cache.source import LabelledSource
from action_mlp.data.clip_module import ClipDataModule
from action_mlp.data.clips import LabelledClip
from action_mlp.data.overlaps import with_overlaps
from action_mlp.data.relatives import copies_of
from action_mlp.experiment.results import Results, Tested
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.experiment.usable_clips import extract_all, sorted_out
from action_mlp.recognizer import ActionRecognizer

log = logging.getLogger(__name__)


def clips_to_test(model: ActionRecognizer, data: ClipDataModule) -> list[LabelledClip]:
    """Those set aside for testing or, if there are none, all. The model must know some of their classes."""
    data.setup()
    clips = [clip for clip in data.clips if clip.test] or data.clips
    classes = [str(name) for name in model.classes]  # folders and manifests name their classes in text
    if unknown := sorted({clip.label for clip in clips} - set(classes)):
        if all(clip.label in unknown for clip in clips):
            raise InputError(
                f"the model knows none of the classes in {data.root}; it knows {', '.join(classes)}"
            )
        log.warning("The model does not know %s; their clips count as wrong", ", ".join(unknown))
    return clips


def evaluate(
    model: ActionRecognizer,
    data: ClipDataModule,
    folder: RunFolder,
    present: Callable[[Path], None] | None = None,
) -> dict[str, Any]:
    """Test a fitted model on :func:`clips_to_test`."""
    stopwatch = Stopwatch()
    clips, classes = clips_to_test(model, data), [str(name) for name in model.classes]
    if model.chain.several:
        clips = with_overlaps(clips, data.background_label)

    def obstacles(labelled: LabelledSource) -> list[str | None]:
        return [model.chain.obstacle(clip.problem) for clip in labelled.features.clips]

    filled, known = extract_all(model, clips, stopwatch), set(model.trained_on)
    extracted = sorted_out(clips, filled, obstacles)
    divided = {
        clip.video.path for clip in data.clips if clips[0].test and not clip.test
    }  # by the given split
    found = (clips[i].video for i in copies_of(known, filled.sketches, model.work.workers))
    copies = {video for video in found if video.path not in divided}
    seen = extracted.summary["clips"]["trained_on"] = sum(
        cached.mark in known or clip.video in copies
        for clip, cached in zip(extracted.clips, extracted.source.clips, strict=True)
    )
    if seen:
        log.warning(
            "The model was trained on %d of these %d clips, so its scores are optimistic", seen, len(clips)
        )
    with stopwatch.timing("test"):
        predictions = model.predict_features(extracted.source)
    tested = [Tested.of(*pair, "test") for pair in zip(extracted.clips, predictions, strict=True)]
    return folder.write(
        Results(tested, classes, {}, False, extracted.summary | {"seconds": stopwatch.seconds}), then=present
    )
