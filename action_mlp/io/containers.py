"""What a media file really holds: its video stream, and whether it is whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer

from action_mlp._util.errors import VideoError

MAX_SIDE_PX = 8192  # a frame may have as many pixels as a square of this side
LARGEST = f"{MAX_SIDE_PX}x{MAX_SIDE_PX}"
SIZE_OPTION = {"max_pixels": str(MAX_SIDE_PX**2)}  # stops the decoder before it allocates a larger frame

_NO_VIDEO_FORMATS = ("tty", "concat", "hls", "dash")  # FFmpeg can play text, and lists of other files
_COUNT_SLACK = 3  # whole AVI files often declare a frame or two more than they hold


@contextmanager
def opened(path: Path) -> Iterator[av.VideoStream]:
    """The stream that a player would show. FFmpeg's errors inside the block name the file."""
    options = {
        "protocol_whitelist": "file",  # nothing that a file names may lead to the network
        "pattern_type": "none",  # %d in an image's path is no pattern
    }
    with naming_errors(path):
        if not path.stat().st_size:  # a pipe too, which would never open
            raise VideoError(path, "is empty")
        # An absolute path is never mistaken for a protocol.
        with av.open(str(path.absolute()), options=options | SIZE_OPTION) as container:
            yield main_stream(path, container)


@contextmanager
def naming_errors(source: object) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise VideoError(source, f"cannot be read as a video ({error.strerror})") from error


def main_stream(source: object, container: InputContainer) -> av.VideoStream:
    """Not cover art or a thumbnail; then the one marked as the default; then the largest."""

    def rank(stream: av.VideoStream) -> tuple[bool, bool, int, bool]:
        marks = stream.disposition
        moves = stream.frames != 1 and not marks & (marks.still_image | marks.timed_thumbnails)
        area = stream.cctx.width * stream.cctx.height if stream.cctx else 0
        return moves, bool(marks & marks.default), area, stream == container.streams.best("video")

    streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
    if not streams or container.format.name in _NO_VIDEO_FORMATS:
        raise VideoError(source, "has no video stream")
    stream = max(streams, key=rank)
    if stream.cctx is None:
        raise VideoError(source, "uses a video codec that FFmpeg cannot decode")
    require_size(source, stream.cctx.width, stream.cctx.height)
    stream.cctx.options = dict(SIZE_OPTION)
    stream.cctx.thread_count = 1  # videos are read side by side
    return stream


def require_size(path: object, width: int, height: int) -> None:
    if width * height > MAX_SIDE_PX**2:
        raise VideoError(path, f"has frames of {width}x{height}; the limit is {LARGEST}")


def has_timestamps(stream: av.VideoStream) -> bool:
    """Raw streams and runs of images have none, and FFmpeg makes some up."""
    kind = stream.container.format
    images = kind.name in ("mpjpeg", "image2") or kind.name.endswith("_pipe")
    return not images and not kind.flags & av.format.Flags.no_timestamps.value


def stated_rates(stream: av.VideoStream) -> list[float]:
    """What the headers say, which is often not what is kept. Empty if they say nothing."""
    rates = (stream.guessed_rate, stream.average_rate) if has_timestamps(stream) else (stream.cctx.framerate,)
    return [float(rate) for rate in rates if rate]


def require_whole(
    path: Path, stream: av.VideoStream, fps: float, count: int, last: av.Packet, *, broken_end: bool
) -> None:
    """FFmpeg mostly just stops where a file is cut off. ``last`` is shown last of its ``count`` packets."""
    container, tick = input_of(stream), float(stream.time_base or 0)
    name = container.format.name
    began_s = (last.pts or 0) * tick
    if name == "avi":
        declared = round(stream.frames * tick * fps)  # it counts ticks, which may be half frames
        if max(count, began_s * fps + 1) < declared - _COUNT_SLACK:
            raise VideoError(
                path, f"is cut short: it holds {count} of the {declared} frames that it declares"
            )
    elif name.startswith("mov"):  # may declare frames that it never shows, but not bytes that it lacks
        entry = stream.index_entries[-1]
        size = path.stat().st_size
        if (declared := entry.pos + entry.size) > size:
            raise VideoError(path, f"is cut short: it holds {size} of the {declared} bytes that it declares")
    elif name.startswith(("matroska", "flv")):
        length = (container.duration or 0) / av.time_base
        least = length - _COUNT_SLACK / fps
        if (shown := began_s + max(1 / fps, (last.duration or 0) * tick)) < least and _played_s(path) < least:
            raise VideoError(
                path, f"is cut short: it holds {shown:.1f} of the {length:.1f} s that it declares"
            )
    elif name == "gif" and not path.read_bytes().rstrip(b"\0\r\n").endswith(b"\0;"):
        raise VideoError(path, "is cut short: it lacks the end mark of a GIF")
    elif broken_end:  # the only sign in a stream that declares no length
        raise VideoError(path, "is cut short: its last frame is incomplete")


def _played_s(path: Path) -> float:
    """How long all streams play: sound may run on after the pictures, and its lead-in starts before 0."""
    start = end = 0.0
    with opened(path) as stream:
        for packet in input_of(stream).demux():
            at, tick = packet.pts or 0, float(packet.time_base or 0)
            start, end = min(start, at * tick), max(end, (at + (packet.duration or 0)) * tick)
    return end - start


def input_of(stream: av.VideoStream) -> InputContainer:
    return cast(InputContainer, stream.container)
