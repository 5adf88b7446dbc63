"""What a media file really holds: its video stream, its rate, and whether it is whole."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from statistics import median_low
from typing import cast

import av
from av.container import InputContainer

from action_mlp._util.errors import VideoError

DEFAULT_FPS = 25.0  # for frames that come without a rate
MAX_SIDE_PX = 8192  # a frame may have as many pixels as a square of this side
LARGEST = f"{MAX_SIDE_PX}x{MAX_SIDE_PX}"

_NO_VIDEO_FORMATS = ("tty", "concat", "hls", "dash")  # FFmpeg can play text, and lists of other files
_COUNT_SLACK = 3  # whole AVI files often declare a frame or two more than they hold
_RATE_FRAMES, _RATE_BYTES = 1000, 32 * 2**20  # the rate is measured over so much of a file's start
_PAUSE_FRAMES, _PAUSE_S = 10, 1.0  # a gap that exceeds both is a pause, and says nothing about the rate


@contextmanager
def opened(path: Path) -> Iterator[av.VideoStream]:
    """The first stream that is not cover art. FFmpeg's errors inside the block name the file."""
    options = {
        "protocol_whitelist": "file",  # nothing that a file names may lead to the network
        "pattern_type": "none",  # %d in an image's path is no pattern
        "max_pixels": str(MAX_SIDE_PX**2),  # stops the decoder before it allocates a larger frame
    }
    try:
        if not path.stat().st_size:  # a pipe too, which would never open
            raise VideoError(path, "is empty")
        # An absolute path is never mistaken for a protocol.
        with av.open(str(path.absolute()), options=options) as container:
            streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
            if not streams or container.format.name in _NO_VIDEO_FORMATS:
                raise VideoError(path, "has no video stream")
            stream = streams[0]
            if stream.cctx is None:
                raise VideoError(path, "uses a video codec that FFmpeg cannot decode")
            require_size(path, stream.cctx.width, stream.cctx.height)
            stream.cctx.options = {"max_pixels": options["max_pixels"]}
            stream.cctx.thread_count = 1  # videos are read side by side
            yield stream
    except (av.FFmpegError, OSError) as error:
        raise VideoError(path, f"cannot be read as a video ({error.strerror})") from error


def require_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_SIDE_PX**2:
        raise VideoError(path, f"has frames of {width}x{height}; the limit is {LARGEST}")


def rate_and_packets(stream: av.VideoStream) -> tuple[float, Iterator[av.Packet]]:
    """Frames a second, and all the stream's packets. Headers often state a rate that is not kept."""
    packets = _container(stream).demux(stream)
    head, size = [], 0
    for packet in packets:
        head.append(packet)
        size += packet.size
        if len(head) >= _RATE_FRAMES or size >= _RATE_BYTES:
            break
    return _rate(stream, start_times(stream, head)), chain(head, packets)


def start_times(stream: av.VideoStream, packets: Iterable[av.Packet]) -> list[float | None]:
    """When each frame begins, in seconds from the first; or ``None`` for each, if that is not known."""
    stamps = [packet.pts for packet in packets if packet.size and not packet.is_discard]
    known = sorted({stamp for stamp in stamps if stamp is not None})
    if len(known) < len(stamps):  # raw and MPEG-1 streams lack stamps, and joined files repeat them
        return [None] * len(stamps)
    tick = float(stream.time_base or 0)
    return [(stamp - known[0]) * tick for stamp in known]


def _rate(stream: av.VideoStream, starts: Sequence[float | None]) -> float:
    """A stated rate, which a camera's clips share; or the measured one, if it is far from those."""
    stated = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate] or [DEFAULT_FPS]
    gaps = [later - earlier for earlier, later in pairwise(at for at in starts if at is not None)]
    if not any(gaps):
        return stated[0]
    longest = max(_PAUSE_FRAMES * median_low(gaps), _PAUSE_S)
    usual = [gap for gap in gaps if gap <= longest]
    measured = len(usual) / sum(usual)
    return next((rate for rate in stated if abs(measured - rate) < 0.1 * rate), measured)


def require_whole(path: Path, stream: av.VideoStream, fps: float, count: int, last: av.VideoFrame) -> None:
    """FFmpeg mostly just stops where a file is cut off. ``last`` is the last of ``count`` frames."""
    container, tick = _container(stream), float(stream.time_base or 0)
    name = container.format.name
    began_s = last.time or 0.0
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
        if (shown := began_s + max(1 / fps, last.duration * tick)) < least and _played_s(path) < least:
            raise VideoError(
                path, f"is cut short: it holds {shown:.1f} of the {length:.1f} s that it declares"
            )
    elif name == "gif" and not path.read_bytes().rstrip(b"\0\r\n").endswith(b"\0;"):
        raise VideoError(path, "is cut short: it lacks the end mark of a GIF")
    elif last.is_corrupt:  # the only sign in a stream that declares no length
        raise VideoError(path, "is cut short: its last frame is incomplete")


def _played_s(path: Path) -> float:
    """How long all streams play: sound may run on after the pictures, and its lead-in starts before 0."""
    start = end = 0.0
    with opened(path) as stream:
        for packet in _container(stream).demux():
            at, tick = packet.pts or 0, float(packet.time_base or 0)
            start, end = min(start, at * tick), max(end, (at + (packet.duration or 0)) * tick)
    return end - start


def _container(stream: av.VideoStream) -> InputContainer:
    return cast(InputContainer, stream.container)
