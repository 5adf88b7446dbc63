"""Reading videos. A folder of numbered images and a TIFF stack are read as one."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from action_mlp._util.errors import VideoError, require_not_negative, require_positive
from action_mlp.core.clips import Clip, Picture, Piece, Segment
from action_mlp.io.containers import has_timestamps, opened, stated_rates
from action_mlp.io.images import ImageReader, holds_images
from action_mlp.io.stamps import DEFAULT_FPS as DEFAULT_FPS
from action_mlp.io.stamps import SAME_RATE, rate_of
from action_mlp.io.streams import Choice, StreamReader
from action_mlp.io.tiffs import is_stack
from action_mlp.io.writing import write_video as write_video

log = logging.getLogger(__name__)

_TIMED = (
    ".3g2 .3gp .3gpp .amv .apng .asf .avi .cine .dav .dif .divx .dv .dvr-ms .f4v .flv .gif .ifv .ivf .m2p "
    ".m2t .m2ts .mj2 .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mqv .mts .mxf .mxg .nut .ogm .ogv .qt .rm .rmvb "
    ".tod .trp .ts .vob .vro .webm .wmv .wtv .xvid .y4m"
)
_RAW = ".264 .265 .avc .h263 .h264 .h265 .hevc .m1v .m2v .m4v .mjpeg .mjpg .mpv"  # may lack timestamps
VIDEO_SUFFIXES = frozenset(f"{_TIMED} {_RAW}".split())


def is_video(file: Path) -> bool:
    """Whether a search of a folder takes this file: by its suffix, or as a TIFF stack."""
    return file.suffix.lower() in VIDEO_SUFFIXES or is_stack(file)


@contextmanager
def _reader(path: Path, fps: float | None) -> Iterator[StreamReader | ImageReader]:
    if fps is not None:
        require_positive(fps=fps)
    if holds_images(path):
        yield ImageReader(path, fps or DEFAULT_FPS)
    else:
        with opened(path) as stream:
            yield StreamReader(path, stream, fps)


def decode(path: str | os.PathLike[str], fps: float | None = None) -> Iterator[Picture]:
    """Stream a video's frames with their times: upright, with square pixels, and all of one size.

    A frame is converted to RGB only if its ``frames`` or ``pixels`` is asked for.

    Args:
        fps: The rate of a source without timestamps.

    Raises:
        VideoError: The file is missing, is no video, or is badly damaged. A cut shows only at the end.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_video(f"{folder}/a.mp4", torch.zeros(3, 3, 16, 16, dtype=torch.uint8), fps=10)
        ...     [picture.times_s[0] for picture in decode(f"{folder}/a.mp4")]
        [0.0, 0.1, 0.2]
    """
    with _reader(Path(path), fps) as reader:
        yield from reader.pictures()


def pieces_of(video: Segment | Clip, choice: Choice | None = None) -> Iterator[Piece]:
    """All of the recording that a video is, or is a part of.

    Args:
        choice: Names the frames whose pixels will be asked for. Others may not be decoded, and then show
            an earlier picture.
    """
    if isinstance(video, Clip):
        yield video
        return
    with _reader(video.path, video.fps) as reader:
        yield from reader.pictures(choice) if isinstance(reader, StreamReader) else reader.pictures()


def frame_times(path: str | os.PathLike[str], fps: float | None = None) -> tuple[list[float], float]:
    """When each frame begins, in seconds from the file's start, and the rate.

    Only the first frames are decoded, unless the stamps are faulty.
    """
    with _reader(Path(path), fps) as reader:
        return reader.times_s(), reader.fps


def frame_edges(path: str | os.PathLike[str], fps: float | None = None) -> list[float]:
    """:func:`frame_times`, and then when the last frame ends."""
    starts, rate = frame_times(path, fps)
    return [*starts, starts[-1] + 1 / rate]


def read_video(
    path: str | os.PathLike[str], start: int = 0, stop: int | None = None, fps: float | None = None
) -> Clip:
    """Read a video, or its frames ``[start:stop]``, at its own size, as ``(T, 3, H, W)`` uint8 RGB.

    Args:
        fps: The rate of a source without timestamps.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_video(f"{folder}/a.mp4", torch.zeros(20, 3, 48, 64, dtype=torch.uint8), fps=10)
        ...     read_video(f"{folder}/a.mp4", start=5)
        Clip(frames=(15, 3, 48, 64), fps=10)
    """
    require_not_negative(start=start, stop=stop or 0)
    read = [(one.pixels, one.times_s[0], one.fps) for one in islice(decode(path, fps), start, stop)]
    if not read:
        raise VideoError(path, f"has no frames in [{start}:{stop}]")
    pixels, times_s, (rate, *_) = zip(*read, strict=True)
    rate = rate_of(times_s, [rate])
    even = (np.abs(np.diff(times_s) * rate - 1) <= SAME_RATE).all()
    frames = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2)
    return Clip(frames, rate, None if even else [time_s - times_s[0] for time_s in times_s])


def given_rate(video: Segment) -> float | None:
    """The segment's ``fps``, if its source has no timestamps to overrule that."""
    if video.fps and not holds_images(video.path):
        with suppress(VideoError), opened(video.path) as stream:
            return None if has_timestamps(stream) else video.fps
    return video.fps


def say_assumed_rates(videos: Iterable[Segment | Clip]) -> None:
    """One warning for all that have no rate and were given none."""
    paths = dict.fromkeys(video.path for video in videos if isinstance(video, Segment) and not video.fps)
    if lacking := [path for path in paths if _lacks_rate(path)]:
        warn_of_assumed_rate(lacking)


def warn_of_assumed_rate(sources: Sequence[object]) -> None:
    log.warning(
        "%s no frame rate, so %g fps is assumed. Set it with --fps, fps= or a manifest's fps column",
        f"{sources[0]} and {len(sources) - 1} more have" if len(sources) > 1 else f"{sources[0]} has",
        DEFAULT_FPS,
    )


def _lacks_rate(path: Path) -> bool:
    if holds_images(path):
        return True
    if path.suffix.lower() not in _TIMED.split():
        with suppress(VideoError), opened(path) as stream:  # whoever reads it reports that
            return not has_timestamps(stream) and not stated_rates(stream)
    return False
