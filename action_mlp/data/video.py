"""Reading and writing video files."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import cast

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter
from torch import Tensor

from action_mlp.errors import InputError, VideoError, require_not_negative, require_positive

DEFAULT_FPS = 25.0  # for frames that come without a rate
_COUNT_SLACK = 3  # whole AVI files often declare a frame or two more than they hold
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".gif", ".h264", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"}
    | {".mts", ".ogv", ".ts", ".webm", ".wmv"}
)


@dataclass(frozen=True)
class Clip:
    """A video in memory."""

    frames: Tensor  # (T, 3, H, W) RGB, uint8 or float 0..1
    fps: float

    def __repr__(self) -> str:
        return f"Clip(frames={tuple(self.frames.shape)}, fps={self.fps:g})"


def decode(path: str | os.PathLike[str]) -> Iterator[Clip]:
    """Stream a file as clips of one frame each, upright and all of the first frame's size.

    Raises:
        VideoError: The file is missing, is no video, or is damaged.
    """
    with _opened(path) as stream:
        yield from _frames(stream, path)


def frame_edges(path: str | os.PathLike[str]) -> list[float]:
    """When each frame begins and the last one ends, in seconds from the first. Decodes nothing."""
    with _opened(path) as stream:
        container = cast(av.container.InputContainer, stream.container)
        stamps = [packet.pts for packet in container.demux(stream) if packet.size and not packet.is_discard]
        period, tick = 1 / _rate(stream), float(stream.time_base or 0)
    if not stamps:
        raise VideoError(path, "has no frames")
    known = sorted(stamp for stamp in stamps if stamp is not None)
    if len(set(known)) < len(stamps):  # raw and MPEG-1 streams lack stamps, and joined files repeat them
        return [i * period for i in range(len(stamps) + 1)]
    starts = [(stamp - known[0]) * tick for stamp in known]
    return [*starts, starts[-1] + period]


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[av.VideoStream]:
    try:
        # An absolute path is never mistaken for a protocol, and a playlist may name local files only.
        with av.open(
            str(Path(path).absolute()), metadata_errors="ignore", options={"protocol_whitelist": "file"}
        ) as container:
            if not container.streams.video or container.format.name == "tty":  # FFmpeg can play a text file
                raise VideoError(path, "has no video stream")
            yield container.streams.video[0]
    except (av.FFmpegError, OSError) as error:
        raise VideoError(path, f"cannot be read as a video ({error.strerror})") from error


def _rate(stream: av.VideoStream) -> float:
    """The nominal rate, which a camera's clips share; or the mean, if frames come far more unevenly."""
    nominal = float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)
    counted = stream.frames and stream.container.format.name != "avi"  # an AVI counts empty frames too
    mean = float(stream.average_rate) if counted and stream.average_rate else nominal
    return nominal if abs(mean - nominal) < 0.1 * nominal else mean


def _frames(stream: av.VideoStream, path: object) -> Iterator[Clip]:
    container = cast(av.container.InputContainer, stream.container)
    fps = _rate(stream)
    converter = VideoReformatter()  # setting one up for each frame costs more than converting
    size, count, seconds = None, 0, 0.0
    for count, frame in enumerate(container.decode(stream), 1):  # noqa: B007
        seconds = frame.time or seconds
        size = size or (frame.width, frame.height)
        pixels = converter.reformat(frame, *size, format="rgb24").to_ndarray()
        upright = np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
        yield Clip(torch.from_numpy(upright)[None].permute(0, 3, 1, 2), fps)
    if size is None:
        raise VideoError(path, "has no frames")
    # FFmpeg just stops where an AVI is cut off. Other containers may declare frames that they never show.
    if container.format.name == "avi" and stream.time_base:
        declared = round(stream.frames * stream.time_base * fps)  # it counts ticks, which may be half frames
        if max(count, seconds * fps + 1) < declared - _COUNT_SLACK:
            raise VideoError(
                path, f"is cut short: it holds {count} of the {declared} frames that it declares"
            )
    if container.format.name.startswith("matroska"):  # and where one of these is
        shown = seconds + max(1 / fps, float(frame.duration * (stream.time_base or 0)))
        if shown < (length := _matroska_seconds(container, stream)) - _COUNT_SLACK / fps:
            raise VideoError(
                path, f"is cut short: it holds {shown:.1f} of the {length:.1f} s that it declares"
            )


def _matroska_seconds(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """The video's declared length, or 0. The container's will not do if sound may run on."""
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0


def read_video(path: str | os.PathLike[str], start: int = 0, stop: int | None = None) -> Clip:
    """Read a file, or its frames ``[start:stop]``, at its own size, as ``(T, 3, H, W)`` uint8 RGB."""
    require_not_negative(start=start, stop=stop or 0)
    frames = list(islice(decode(path), start, stop))
    if not frames:
        raise VideoError(path, f"has no frames in [{start}:{stop}]")
    return Clip(torch.cat([frame.frames for frame in frames]), frames[0].fps)


def write_video(path: str | os.PathLike[str], frames: Tensor, fps: float) -> None:
    """Write ``(T, 3, H, W)`` uint8 RGB frames as H.264, in the container that the suffix names."""
    if frames.ndim != 4 or frames.shape[1] != 3 or frames.dtype != torch.uint8 or not frames.numel():
        raise InputError(f"frames must be (T, 3, H, W) uint8, got {tuple(frames.shape)} {frames.dtype}")
    require_positive(fps=fps)
    height, width = frames.shape[2:]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(Path(path).absolute()), "w") as container:
        # One thread, because the encoder's output depends on their number.
        options = {"crf": "18", "preset": "veryfast", "threads": "1"}
        stream = container.add_stream("h264", Fraction(fps).limit_denominator(1001), options)
        stream.width, stream.height = width, height
        stream.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 4:2:0 needs even sides
        for pixels in frames.permute(0, 2, 3, 1).cpu().numpy():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        container.mux(stream.encode())
