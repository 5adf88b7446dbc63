"""Spans that are fully labelled, and their unlabelled stretches as clips of a background class."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median, median_high

from action_mlp._util.errors import InputError, VideoError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.annotation import BACKGROUND, REVIEWED
from action_mlp.io.video import frame_edges

log = logging.getLogger(__name__)


_PIECES_AN_INTERVAL = 3  # so that a recording with few labels is not extracted whole
_SPARSE = 1 / 3  # of the usual share of labelled frames
_GOLDEN = (math.sqrt(5) - 1) / 2


def joined[Number: (int, float)](
    spans: Iterable[tuple[Number, Number]], *, touching: bool = True
) -> list[tuple[Number, Number]]:
    """In order, with those that overlap, and perhaps those that only touch, made one."""
    apart: list[tuple[Number, Number]] = []
    for start, stop in sorted(spans):
        if apart and (start <= apart[-1][1] if touching else start < apart[-1][1]):
            apart[-1] = apart[-1][0], max(stop, apart[-1][1])
        else:
            apart.append((start, stop))
    return apart


def with_background(
    found: Sequence[LabelledClip], background: bool | str, whole: Collection[Path]
) -> tuple[list[LabelledClip], list[Segment], str | None]:
    """The clips with those of the gaps, the fully labelled spans, and the background's label if it has clips.

    Args:
        found: Labelled clips, and with ``gap`` set, the spans that are marked as reviewed.
        background: The class's name, or whether the user has asked for one.
        whole: Recordings that are fully labelled, unless some spans of them are marked.
    """
    clips, reviews = ([clip for clip in found if clip.gap == side] for side in (False, True))
    named = (clip.label for clip in clips if clip.label.casefold() == BACKGROUND)
    label = background if isinstance(background, str) and background else next(named, BACKGROUND)
    clips = [
        replace(clip, label=label) if clip.label.casefold() == label.casefold() else clip for clip in clips
    ]
    marked, stated = {review.recording for review in reviews}, set(map(os.path.realpath, whole))
    for clip in clips:
        video = clip.video
        if (
            (video.start or video.stop)
            and clip.recording not in marked
            and os.path.realpath(video.path) in stated
        ):
            marked.add(clip.recording)
            reviews.append(replace(clip, video=replace(video, start=0, stop=None), test=False))
    if not clips:
        raise InputError(f"the labels only mark spans as {REVIEWED}; there is no behaviour to learn")
    clips += _gap_clips(clips, reviews, label)
    known = any(clip.label == label for clip in clips)
    if background and not known and not reviews:
        raise InputError(
            f"data.background needs a class called {label!r}, or labelled intervals of recordings"
        )
    return clips, _spans(reviews), label if known else None


def _spans(reviews: Sequence[LabelledClip]) -> list[Segment]:
    """Each recording's in order, and apart."""
    videos = defaultdict(list)
    for review in reviews:
        videos[review.video.path].append(review.video)
    return [
        replace(own[0], start=int(start), stop=None if stop == math.inf else int(stop))
        for own in videos.values()
        for start, stop in joined((float(video.start), video.stop or math.inf) for video in own)
    ]


def _gap_clips(
    clips: Sequence[LabelledClip], reviews: Sequence[LabelledClip], label: str
) -> list[LabelledClip]:
    """Cut what is reviewed and not labelled into pieces about as long as the labelled intervals.

    A piece takes the group and the side of the intervals around it. Where those differ, it is left out.
    """
    labelled, reviewed = defaultdict(list), defaultdict(list)
    for clip in clips:
        labelled[clip.recording].append(clip)  # what is labelled in a copy is no gap either
    for review in reviews:
        reviewed[review.recording].append(review)
    lengths = [clip.video.stop - clip.video.start for clip in clips if clip.video.stop]
    gaps, shares = [], {}
    for path, spans in reviewed.items():
        with suppress(VideoError):  # the run reports it
            own, frames = labelled[path], len(frame_edges(path, spans[0].video.fps)) - 1
            own_lengths = [(clip.video.stop or frames) - clip.video.start for clip in own]
            if not spans[0].gap:  # fully labelled by the setting, and by no row
                shares[path] = sum(own_lengths) / frames
            usual = median(own_lengths or lengths or [frames])
            # Rounded, and chosen by place alone, so that most pieces stay in the cache when labels are added.
            usual = 2 ** (round(2 * math.log2(max(usual, 1))) / 2)
            pieces = sorted(
                _pieces(own, spans, frames, usual), key=lambda p: p.video.start // usual * _GOLDEN % 1
            )
            kept = sorted(pieces[: _PIECES_AN_INTERVAL * max(len(own), 1)], key=lambda p: p.video.start)
            gaps += [replace(piece, label=label, gap=True) for piece in kept]
    usual_share = median_high(shares.values() or [0])
    if sparse := [path for path, share in shares.items() if share < _SPARSE * usual_share]:
        log.warning(
            "%d recordings have far fewer labels than the others, such as %s, and all else in them trains "
            "the background. If they are labelled only in part, mark the finished spans with '%s' rows",
            len(sparse),
            sparse[0],
            REVIEWED,
        )
    return gaps


def _pieces(
    clips: Sequence[LabelledClip], reviews: Sequence[LabelledClip], frames: int, usual: float
) -> Iterator[LabelledClip]:
    def span(clip: LabelledClip) -> tuple[int, int]:
        return clip.video.start, clip.video.stop or frames

    starting, ending = defaultdict(list), defaultdict(list)
    for clip in clips:
        starting[span(clip)[0]].append(clip)
        ending[span(clip)[1]].append(clip)
    reviewed = joined(map(span, reviews))
    for (_, after), (before, _) in pairwise([(0, 0), *joined(map(span, clips)), (frames, frames)]):
        for start, stop in ((max(after, first), min(before, last)) for first, last in reviewed):
            if (count := round((stop - start) / usual)) < 1:
                continue
            here = [review for review in reviews if span(review)[0] < stop and start < span(review)[1]]
            around = [review for review in here if review.test] or ending[after] + starting[before] or here
            if len({(clip.group, clip.test) for clip in around}) == 1:
                for first, end in pairwise(start + (stop - start) * i // count for i in range(count + 1)):
                    video = replace(around[0].video, start=first, stop=end if end < frames else None)
                    yield replace(around[0], video=video)
