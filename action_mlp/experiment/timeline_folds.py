"""A run on intervals: training each fold's timeline, and testing it on whole recordings."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from action_mlp._util.threads import map_threads
from action_mlp.cache.filling import marks_of
from action_mlp.core.clips import Segment
from action_mlp.data.clip_module import ClipDataModule
from action_mlp.data.clips import LabelledClip
from action_mlp.data.groups import group_numbers
from action_mlp.data.modules import FolderDataModule
from action_mlp.experiment.tested_timelines import TestedTimeline
from action_mlp.io.clock import Clock
from action_mlp.recognizer import ActionRecognizer
from action_mlp.timeline.bands import Bout
from action_mlp.timeline.bouts import BoutFinder
from action_mlp.timeline.labelling import segments_of
from action_mlp.timeline.learning import settings_for
from action_mlp.timeline.metrics import mask_of, spans_of
from action_mlp.timeline.recordings import cache_recordings
from action_mlp.timeline.training import UNKNOWN, LabelledRecording, train_timeline


def has_intervals(data: ClipDataModule) -> bool:
    """Whether most labels are of parts of recordings. The public data sets keep to their clips."""
    parts = sum(clip.video != clip.video.whole for clip in data.clips)
    return isinstance(data, FolderDataModule) and 2 * parts >= len(data.clips)


class TimelineFolds:
    """Extracts the labelled parts of the recordings once. A fold's side is given as its clips' videos.

    Args:
        videos: Those of the data's clips that could be read.
    """

    def __init__(self, model: ActionRecognizer, data: ClipDataModule, videos: Collection[Segment]) -> None:
        self.model, self.background = model, data.background_label
        self.clips: dict[Segment, list[LabelledClip]] = defaultdict(list)  # by whole recording
        self.groups: dict[Segment, int] = {}
        self.stops: dict[Segment, list[int | None]] = defaultdict(list)
        for clip, group in zip(data.clips, group_numbers(data.clips), strict=True):
            self.stops[clip.video.whole].append(clip.video.stop)
            if clip.video in videos:
                self.clips[clip.video.whole].append(clip)
                self.groups[clip.video.whole] = group
        self.reviewed = {
            video: [span for span in data.reviewed if span.path == video.path] for video in self.clips
        }
        wanted = {
            video: [*(clip.video for clip in clips), *self.reviewed[video]]
            for video, clips in self.clips.items()
        }
        self.recordings, self.extracted = cache_recordings(model.extraction, wanted, model.work, model.device)

    def fit(self, side: Collection[Segment]) -> None:
        """Give the model, which was just fitted on these clips, its trained timeline."""
        model, videos = self.model, self._recordings_of(side)
        bouts = [
            (bout.label, (bout.stop - bout.start) / self.recordings[video].clock.rate)
            for video in videos
            for bout in self._truth(video, side)
            if bout.stop and bout.label in model.classes
        ]
        if not bouts:
            return
        settings = settings_for(bouts, model.timeline_settings.background, trained=True)
        labelled = [
            LabelledRecording(
                self.recordings[video], self._choices(video, side, settings.window_s), self.groups[video]
            )
            for video in videos
        ]
        if timeline := train_timeline(model.chain, settings, labelled, model.work):
            model.chain.timeline, model.timeline_settings = timeline, settings
        # A recording's sketch, by which its copies are known, ends with its last clip.
        sketched = [replace(v, stop=max(self.stops[v], key=lambda stop: stop or math.inf)) for v in videos]
        model.trained_on = sorted({*model.trained_on, *marks_of([*videos, *sketched])})

    def test(self, side: Collection[Segment], fold: str) -> list[TestedTimeline]:
        model = self.model

        def tested(video: Segment) -> TestedTimeline:
            recording, found = self.recordings[video], list[Bout]()
            clock, size = recording.clock, model.work.batch_size_on(model.device)
            for origin, items in recording.streams():
                finder = BoutFinder(
                    model.chain, model.classes, model.timeline_settings, clock.rate, batch_size=size
                )
                bouts = [bout for features in items for bout in finder.add(features)] + finder.close()
                found += [replace(b, start=origin + b.start, stop=origin + b.stop) for b in bouts if b.stop]
            scored = [
                Bout("", start, stop, 1.0) for start, stop in spans_of(self._known(video, side)).tolist()
            ]
            truth, made, known = (
                segments_of(own, clock) for own in (self._truth(video, side), found, scored)
            )
            return TestedTimeline(
                str(video.path), fold, clock.seconds(len(clock)), truth, made, known, video.fps
            )

        return map_threads(tested, self._recordings_of(side), model.work.workers)

    def _recordings_of(self, side: Collection[Segment]) -> list[Segment]:
        return [video for video in self.recordings if any(clip.video in side for clip in self.clips[video])]

    def _truth(self, video: Segment, side: Collection[Segment]) -> list[Bout]:
        actions = (clip for clip in self.clips[video] if clip.video in side and clip.label != self.background)
        return [Bout(clip.label, *_used(clip.video, self.recordings[video].clock), 1.0) for clip in actions]

    def _known(self, video: Segment, side: Collection[Segment]) -> np.ndarray:
        """The used frames whose labels this side has. Of a shared recording, only gaps between its clips."""
        clock, clips = self.recordings[video].clock, [clip.video for clip in self.clips[video]]
        own, foreign = (_mask((v for v in clips if (v in side) == wanted), clock) for wanted in (True, False))
        if not foreign.any():
            return own | _mask(self.reviewed[video], clock)
        inner = np.pad(own & ~foreign, 1)
        gaps = ((start, stop) for start, stop in spans_of(~own & ~foreign) if inner[start] & inner[stop + 1])
        return inner[1:-1] | _mask(self.reviewed[video], clock) & mask_of(gaps, len(clock))

    def _choices(self, video: Segment, side: Collection[Segment], window_s: float) -> np.ndarray:
        """As :class:`LabelledRecording` holds them. No labelled window reaches the other side's clips."""
        model, clock = self.model, self.recordings[video].clock
        several, places = model.chain.several, {label: i for i, label in enumerate(model.classes)}
        choices = (
            np.ones((len(clock), len(places)), int) if several else np.full((len(clock), 1), len(places))
        )
        for bout in sorted(self._truth(video, side), key=lambda bout: bout.start - (bout.stop or 0)):
            label, start, stop = bout.label, bout.start, bout.stop  # the briefer comes later, and so wins
            if not several:
                choices[start:stop] = places.get(label, UNKNOWN)
            elif label in places:
                choices[start:stop, places[label]] = 0
        foreign = _mask((clip.video for clip in self.clips[video] if clip.video not in side), clock)
        near = maximum_filter1d(foreign, 2 * round(window_s * clock.rate) + 1)
        choices[near | ~self._known(video, side)] = UNKNOWN
        return choices


def _used(video: Segment, clock: Clock) -> tuple[int, int]:
    """At least one frame."""
    start = min(clock.used_frame(video.start), len(clock) - 1)
    return start, len(clock) if video.stop is None else max(clock.used_frame(video.stop), start + 1)


def _mask(videos: Iterable[Segment], clock: Clock) -> np.ndarray:
    return mask_of((_used(video, clock) for video in videos), len(clock))
