"""The unlabelled stretches of recordings, as clips of a background class."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from statistics import median

from action_mlp._util.errors import VideoError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.io.video import frame_edges
from action_mlp.ops.learning.sampling import spread

_PIECES_AN_INTERVAL = 3  # so that a recording with few labels is not extracted whole


def gap_clips(clips: Sequence[LabelledClip], label: str) -> list[LabelledClip]:
    """Cut the gaps into pieces that are about as long as their recording's labelled intervals.

    A piece takes the group and the side of the intervals around it. Where those differ, it is left out.
    """
    recordings = defaultdict(list)
    for clip in clips:
        recordings[clip.recording].append(clip)  # what is labelled in a copy is no gap either
    gaps = []
    for path, own in recordings.items():
        if all(clip.video.start or clip.video.stop for clip in own):
            with suppress(VideoError):  # the run reports it
                pieces = list(_pieces(own, len(frame_edges(path)) - 1))
                kept = spread(len(pieces), _PIECES_AN_INTERVAL * len(own)).tolist()
                gaps += [replace(pieces[i], label=label, gap=True) for i in kept]
    return gaps


def _pieces(clips: Sequence[LabelledClip], frames: int) -> Iterator[LabelledClip]:
    def stop_of(clip: LabelledClip) -> int:
        return clip.video.stop or frames

    usual = max(1, median(stop_of(clip) - clip.video.start for clip in clips))
    starts = sorted({0, *map(stop_of, clips)})
    for start in (at for at in starts if not any(c.video.start <= at < stop_of(c) for c in clips)):
        stop = min((clip.video.start for clip in clips if clip.video.start > start), default=frames)
        around = [clip for clip in clips if stop_of(clip) == start or clip.video.start == stop]
        count = round((stop - start) / usual)
        if count > 0 and len({(clip.group, clip.test) for clip in around}) == 1:
            for first, end in pairwise(start + (stop - start) * i // count for i in range(count + 1)):
                yield replace(
                    around[0], video=Segment(around[0].video.path, first, end if end < frames else None)
                )
