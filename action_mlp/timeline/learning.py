"""What a model learns from its training clips about labelling recordings."""

from collections import defaultdict
from statistics import median

from action_mlp.cache.source import LabelledSource
from action_mlp.core.clips import Label
from action_mlp.model.timeline_settings import TimelineSettings

_WINDOW_SHARE, _SMOOTHING_SHARE = 0.6, 0.3  # of the briefest class's median duration
_BRIEFEST_S = (1.5, 8.0)  # shorter windows hold too few rows, and longer ones only blur the boundaries


def learnt_settings(training: LabelledSource, background: Label | None) -> TimelineSettings:
    """Short enough for the briefest action. ``background`` is kept if some clip shows it."""
    preprocess, durations = training.features.extraction.preprocess, defaultdict(list)
    for clip, labels in zip(training.features.clips, training.all_labels, strict=True):
        fps = clip.info.fps
        for label in labels:
            durations[label].append(clip.info.frame_count * preprocess.frame_step(fps) / fps)
    briefest = min(median(seconds) for label, seconds in durations.items() if label != background)
    briefest = min(max(briefest, _BRIEFEST_S[0]), _BRIEFEST_S[1])
    return TimelineSettings(
        round(_WINDOW_SHARE * briefest, 2),
        round(_SMOOTHING_SHARE * briefest, 2),
        background if background in durations else None,
    )
