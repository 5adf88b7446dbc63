"""Choosing a timeline's window from how long the labelled behaviours last."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from action_mlp.cache.source import LabelledSource
from action_mlp.core.clips import Label
from action_mlp.model.timeline_settings import TimelineSettings

# Of the briefest class's median duration. A classifier of windows does as well with shorter ones.
_CLIP_SHARE, _TRAINED_SHARE = 0.6, 0.4
_WINDOW_S = (0.9, 4.8)  # shorter windows hold few rows, and longer ones only blur the boundaries
_MOST_SHARE = 1.6  # but an action would drown in a window that is much longer than itself


def learnt_settings(training: LabelledSource, background: Label | None) -> TimelineSettings:
    """For a model of clips. ``background`` is kept if some clip shows it."""
    step = training.features.extraction.preprocess.frame_step
    bouts = [
        (label, clip.info.frame_count * step(clip.info.fps) / clip.info.fps)
        for clip, labels in zip(training.features.clips, training.all_labels, strict=True)
        for label in labels
    ]
    known = background if any(label == background for label, _ in bouts) else None
    return settings_for([bout for bout in bouts if bout[0] != background], known, trained=False)


def settings_for(
    bouts: Iterable[tuple[Label, float]], background: Label | None, *, trained: bool
) -> TimelineSettings:
    """Short enough for the briefest class. ``bouts`` are labels, with the seconds that they last."""
    durations = defaultdict(list)
    for label, seconds in bouts:
        durations[label].append(seconds)
    briefest, share = min(map(median, durations.values())), _TRAINED_SHARE if trained else _CLIP_SHARE
    window_s = min(max(share * briefest, _WINDOW_S[0]), _WINDOW_S[1], _MOST_SHARE * briefest)
    return TimelineSettings(max(round(window_s, 2), 0.01), round(window_s / 2, 2), background)
