"""Reading and writing video files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter
from torch import Tensor

from action_mlp.errors import InputError, VideoError, require_positive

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
    try:
        # An absolute path is never mistaken for a protocol, and a playlist may name local files only.
        with av.open(
            str(Path(path).absolute()), metadata_errors="ignore", options={"protocol_whitelist": "file"}
        ) as container:
            yield from _frames(container, path)
    except (av.FFmpegError, OSError) as error:
        raise VideoError(path, f"cannot be read as a video ({error.strerror})") from error


def _frames(container: av.container.InputContainer, path: object) -> Iterator[Clip]:
    if not container.streams.video:
        raise VideoError(path, "has no video stream")
    stream = container.streams.video[0]
    fps = float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)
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
    if container.format.name == "avi" and max(count, seconds * fps + 1) < stream.frames - _COUNT_SLACK:
        raise VideoError(
            path, f"is cut short: it holds {count} of the {stream.frames} frames that it declares"
        )


def read_video(path: str | os.PathLike[str], start: int = 0, stop: int | None = None) -> Clip:
    """Read a file, or its frames ``[start:stop]``, at its own size, as ``(T, 3, H, W)`` uint8 RGB."""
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
