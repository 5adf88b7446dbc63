"""Recordings whose rows are in the cache, so that windows can be cut from them again and again."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import torch

from action_mlp.cache.filling import fill_cache
from action_mlp.cache.source import CachedClip, FeatureSource
from action_mlp.cache.work import Work
from action_mlp.core.clips import Segment
from action_mlp.core.features import Features
from action_mlp.extract.extraction import Extraction
from action_mlp.io.clock import Clock
from action_mlp.timeline.rows import movement

_SPARE = 0.98  # of the frames that a clip may have before its rows are thinned


@dataclass(frozen=True)
class CachedRecording:
    """A recording is cached in parts, whose edges depend on nothing but its length."""

    clock: Clock
    parts: Mapping[range, CachedClip]  # by their used frames, in order; those that nobody labelled are absent
    source: FeatureSource

    def streams(self) -> Iterator[tuple[int, Iterator[Features]]]:
        """For each unbroken run of parts, its first frame, and items as :meth:`Extraction.follow` gives."""
        runs: list[list[range]] = []
        for frames in self.parts:
            if not runs or runs[-1][-1].stop < frames.start:
                runs.append([])
            runs[-1].append(frames)
        for run in runs:
            yield run[0].start, map(partial(self._part, origin=run[0].start), run)

    @cached_property
    def moving(self) -> np.ndarray:
        """For each used frame, whether something moves on it."""
        sizes = np.zeros(len(self.clock))
        for frames in self.parts:
            part = self._part(frames, 0)
            for name in self.source.extraction.motion_sets:
                for frame, size in movement(part[name]).items():
                    sizes[min(frame, len(sizes) - 1)] += size
        return sizes > 0

    def _part(self, frames: range, origin: int) -> Features:
        clip, sets = self.parts[frames], {}
        for name in self.source.names:
            rows = self.source.cache.require_set(clip.keys[name])[0].to(self.source.device)
            sets[name] = replace(rows, frame=rows.frame + (frames.start - origin))
        return Features(sets, replace(clip.info, frame_count=frames.stop - origin))


def cache_recordings(
    extraction: Extraction, wanted: Mapping[Segment, Sequence[Segment]], work: Work, device: torch.device
) -> tuple[dict[Segment, CachedRecording], int]:
    """Of each whole recording, extract the parts that hold some of its wanted frames.

    Returns the recordings that have a readable part, and how many parts were not in the cache.
    """
    clocks = {video: extraction.preprocess.clock_of(video) for video in wanted}
    parts = []
    for video, clock in clocks.items():
        count = math.ceil(len(clock) / (_SPARE * extraction.preprocess.max_frames))
        for first, end in pairwise(clock.frame(len(clock) * i // count) for i in range(count + 1)):
            start, stop = (
                clock.used_frame(first),
                clock.used_frame(end),
            )  # an edge in a pause moves to its end
            if (
                any(span.start < end and first < (span.stop or end) for span in wanted[video])
                and start < stop
            ):
                part = replace(video, start=first, stop=end if stop < len(clock) else None)
                parts.append((video, range(start, stop), part))
    filled = fill_cache(extraction, [part for *_, part in parts], work, device, what="parts of recordings")
    readable = [part for i, part in enumerate(parts) if i not in filled.broken]
    cached: dict[Segment, dict[range, CachedClip]] = {}
    for (video, frames, _), clip in zip(readable, filled.source.clips, strict=True):
        cached.setdefault(video, {})[frames] = clip
    recordings = {video: CachedRecording(clocks[video], own, filled.source) for video, own in cached.items()}
    return recordings, filled.extracted
