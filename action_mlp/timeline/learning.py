"""What a model learns from its training clips about labelling recordings."""

from collections import defaultdict
from statistics import median

from action_mlp.cache.source import LabelledSource
from action_mlp.core.clips import Label
from action_mlp.model.timeline_settings import TimelineSettings

_WINDOW_SHARE = 0.6  # of the briefest class's median duration
_TRAINED_SHARE = 2 / 3  # of that window
_WINDOW_S = (0.9, 4.8)  # shorter windows hold few rows, and longer ones only blur the boundaries
_MOST_SHARE = 1.6  # but an action would drown in a window that is much longer than itself


def learnt_settings(training: LabelledSource, background: Label | None) -> TimelineSettings:
    """Short enough for the briefest action. ``background`` is kept if some clip shows it."""
    preprocess, durations = training.features.extraction.preprocess, defaultdict(list)
    for clip, labels in zip(training.features.clips, training.all_labels, strict=True):
        fps = clip.info.fps
        for label in labels:
            durations[label].append(clip.info.frame_count * preprocess.frame_step(fps) / fps)
    briefest = min(median(seconds) for label, seconds in durations.items() if label != background)
    window_s = min(max(_WINDOW_SHARE * briefest, _WINDOW_S[0]), _WINDOW_S[1], _MOST_SHARE * briefest)
    known = background if background in durations else None
    return TimelineSettings(max(round(window_s, 2), 0.01), round(window_s / 2, 2), known)


def for_training(settings: TimelineSettings) -> TimelineSettings:
    """A classifier that is fitted on windows does as well with shorter ones, which sharpen the boundaries."""
    window_s = max(_TRAINED_SHARE * settings.window_s, min(settings.window_s, _WINDOW_S[0]))
    return settings.overridden(round(window_s, 2), round(window_s / 2, 2))
