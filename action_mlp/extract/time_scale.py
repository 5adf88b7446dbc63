"""Brief actions: how fast frames are taken, how long tracks are, and what short intervals borrow."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from action_mlp._util.errors import VideoError
from action_mlp.core.clips import WHOLE, Clip, Segment, Span
from action_mlp.extract.extraction import Extraction
from action_mlp.extract.preprocess import USUAL_FPS
from action_mlp.extract.short_tracks import BRIEF_LENGTH, ShortTracks
from action_mlp.io.video import decode, frame_times

log = logging.getLogger(__name__)

_BRIEF_SHARE = 0.1  # of the training clips, which may be too short for the time scale
_MEASURED = 200  # files; reading the length of thousands would take as long as a fit


def choose_time_scale(extraction: Extraction, videos: Sequence[Segment | Clip]) -> bool:
    """Fill in ``preprocess.fps`` and the tracks' ``length``, where they were left open, to suit ``videos``.

    The rate doubles until nearly all clips hold a track of the usual length. If no rate is enough, tracks
    are shortened. Returns whether a setting has changed.
    """
    preprocess, tracks = extraction.preprocess, _tracker(extraction)
    if not tracks or not (tracks.chooses_length or preprocess.chooses_fps) or not (sizes := _sizes(videos)):
        return False
    place, before = int(_BRIEF_SHARE * len(sizes)), (preprocess.fps, tracks.length)

    def too_brief() -> bool:
        return sorted(-(-count // preprocess.frame_step(fps)) for count, fps in sizes)[place] <= tracks.length

    preprocess.fps = USUAL_FPS if preprocess.chooses_fps else preprocess.fps
    tracks.length = tracks.usual_length if tracks.chooses_length else tracks.length
    usual, fastest = (preprocess.fps, tracks.length), max(fps for _, fps in sizes)
    while preprocess.chooses_fps and too_brief() and preprocess.frame_step(fastest) > 1:
        preprocess.fps *= 2
    if tracks.chooses_length and too_brief():
        tracks.length = BRIEF_LENGTH
    if (chosen := (preprocess.fps, tracks.length)) != usual:
        log.info(
            "Brief clips (a tenth last at most %.2f s): the time scale is preprocess.fps=%g tracks.length=%d",
            sorted(count / fps for count, fps in sizes)[place],
            *chosen,
        )
    return chosen != before


def with_context(extraction: Extraction, recording: Segment | Clip, spans: Sequence[Span]) -> list[Span]:
    """Lengthen the spans that are too short for tracks, alike on both sides where there is room."""
    if isinstance(recording, Clip) or not (tracks := _tracker(extraction)) or set(spans) <= {WHOLE}:
        return list(spans)

    def wanted(count: int) -> int:
        used = -(-count // step)
        return count if tracks.frames_wanted(used) == used else (tracks.frames_wanted(used) - 1) * step + 1

    def widened(start: int, stop: int | None) -> Span:
        if stop is not None and wanted(stop - start) == stop - start:
            return start, stop
        total = count_of(recording.path)
        end = total if stop is None else stop
        if not start < end <= total + 1 or wanted(end - start) == end - start:
            return start, stop  # one that lies past the end is reported later
        first = max(0, min((start + end - wanted(end - start) + 1) // 2, total - wanted(end - start)))
        return first, min(first + wanted(end - start), total)

    @cache
    def count_of(path: Path) -> int:
        return len(frame_times(path, recording.fps)[0])

    with suppress(VideoError):  # extraction reports it
        step = extraction.preprocess.frame_step(next(decode(recording.path, recording.fps)).fps)
        return [widened(*span) for span in spans]
    return list(spans)


def borrowing(extraction: Extraction) -> dict[str, tuple[int, ...]]:
    """By set, the settings of another extractor that decide which frames a short span is given."""
    if not (tracks := _tracker(extraction)):
        return {}
    return dict.fromkeys(
        extraction.by_name.keys() - {tracks.name}, (tracks.length, tracks.stretch, tracks.borrow)
    )


def in_context(extraction: Extraction, video: Segment | Clip) -> Segment | Clip:
    """:func:`with_context` for one video."""
    if isinstance(video, Clip):
        return video
    ((start, stop),) = with_context(extraction, video, [(video.start, video.stop)])
    return replace(video, start=start, stop=stop)


def _tracker(extraction: Extraction) -> ShortTracks | None:
    return next((stage for stage in extraction.extractors if isinstance(stage, ShortTracks)), None)


def _sizes(videos: Sequence[Segment | Clip]) -> list[tuple[int, float]]:
    """The frame count and rate of the clips in memory, and of an even sample of the readable others."""
    sizes = [(len(video), video.fps) for video in videos if isinstance(video, Clip)]
    files, times_of = sorted((v for v in videos if isinstance(v, Segment)), key=str), cache(frame_times)
    for video in files[:: len(files) // _MEASURED + 1]:
        with suppress(VideoError):
            times_s, fps = times_of(video.path, video.fps)
            sizes.append((len(times_s[video.start : video.stop]), fps))
    return [size for size in sizes if size[0]]
