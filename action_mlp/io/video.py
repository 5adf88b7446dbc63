"""Reading and writing videos. A folder of numbered images is read as one."""

import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter
from torch import Tensor
from torch.nn.functional import interpolate

from action_mlp._util.errors import InputError, VideoError, require_not_negative, require_positive
from action_mlp.core.clips import Clip, Piece, Segment
from action_mlp.io.containers import DEFAULT_FPS as DEFAULT_FPS
from action_mlp.io.containers import (
    LARGEST,
    opened,
    rate_and_packets,
    require_size,
    require_whole,
    start_times,
)
from action_mlp.io.image_folders import frame_files

_SQUARE_ENOUGH = 0.01  # encoders note their rounding of the size as a pixel shape
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mkv"}
    | {".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)


class _LazyFrame:
    """One frame, whose pixels are made when first asked for."""

    __slots__ = ("_source", "fps")

    def __init__(self, make: Callable[[], Tensor], fps: float) -> None:
        self._source: Callable[[], Tensor] | Tensor = make
        self.fps = fps

    @property
    def frames(self) -> Tensor:
        if not isinstance(self._source, Tensor):
            self._source = self._source()
        return self._source

    def __len__(self) -> int:
        return 1


class _Display:
    """Shows frames as a player shows the first: with square pixels, upright, and at its size."""

    def __init__(self, path: Path, stream: av.VideoStream, first: av.VideoFrame) -> None:
        self.path = path
        stretch = float(stream.sample_aspect_ratio or 1)
        stretch = stretch if abs(stretch - 1) > _SQUARE_ENOUGH else 1
        self.size = max(1, round(first.width * stretch)), first.height
        require_size(path, *self.size)
        matrix = first.side_data.get("DISPLAYMATRIX")
        # It takes (x, y) to (a x + c y, b x + d y), which covers mirroring as well as turning.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.transposed = abs(b) > abs(a)
        self.flips = tuple(i for i, sign in enumerate((b, c) if self.transposed else (d, a)) if sign < 0)
        self.converter = VideoReformatter()  # setting one up for each frame costs more than converting
        self.lock = Lock()

    def __call__(self, frame: av.VideoFrame) -> Tensor:
        try:
            with self.lock:
                pixels = self.converter.reformat(frame, *self.size, format="rgb24", threads=1).to_ndarray()
        except av.FFmpegError as error:
            raise VideoError(self.path, f"has colours that cannot be read ({error.strerror})") from error
        if self.transposed or self.flips:
            pixels = np.flip(pixels.swapaxes(0, 1) if self.transposed else pixels, self.flips).copy()
        return torch.from_numpy(np.ascontiguousarray(pixels)[None].transpose(0, 3, 1, 2))


def decode(path: str | os.PathLike[str], fps: float | None = None) -> Iterator[Piece]:
    """Stream a video as pieces of one frame each: upright, with square pixels, and all of one size.

    A frame is converted to RGB only if its ``frames`` is asked for.

    Raises:
        VideoError: The file is missing, is no video, or is damaged. A cut shows only at the end.
    """
    path = Path(path)
    if os.path.isdir(path):  # noqa: PTH112  # Path's raises on long names
        yield from _images(path, fps or DEFAULT_FPS)
        return
    with opened(path) as stream:
        fps, packets = rate_and_packets(stream)
        count, display = 0, None
        for packet in packets:
            for frame in stream.decode(packet):
                display = display or _Display(path, stream, frame)
                count += 1
                yield _LazyFrame(partial(display, frame), fps)
        if not count:
            raise VideoError(path, "has no frames")
        require_whole(path, stream, fps, count, frame)


def pieces_of(video: Segment | Clip) -> Iterator[Piece]:
    """All of the recording that a video is, or is a part of."""
    return iter([video]) if isinstance(video, Clip) else decode(video.path, video.fps)


def _images(folder: Path, fps: float) -> Iterator[Piece]:
    size = None

    def pixels(file: Path) -> Tensor:
        nonlocal size
        try:
            with opened(file) as stream:
                stream.cctx.options["err_detect"] = "explode"  # else a cut image is padded
                frames = [frame for packet in rate_and_packets(stream)[1] for frame in stream.decode(packet)]
                if not frames:
                    raise VideoError(file, "is no image")
                image = _Display(file, stream, frames[0])(frames[0])
        except VideoError as error:
            raise VideoError(
                folder, f"its image {file.name} is damaged, or is larger than {LARGEST}"
            ) from error
        size = size or image.shape[2:]
        return image if image.shape[2:] == size else interpolate(image, size, mode="bilinear", antialias=True)

    first, *others = frame_files(folder)
    yield Clip(pixels(first), fps)  # sets the size, whichever frames are asked for
    yield from (_LazyFrame(partial(pixels, file), fps) for file in others)


def frame_edges(path: str | os.PathLike[str], fps: float | None = None) -> list[float]:
    """When each frame begins and the last one ends, in seconds from the first. Decodes nothing."""
    path = Path(path)
    if os.path.isdir(path):  # noqa: PTH112
        return [i / (fps or DEFAULT_FPS) for i in range(len(frame_files(path)) + 1)]
    with opened(path) as stream:
        fps, packets = rate_and_packets(stream)
        starts = [i / fps if at is None else at for i, at in enumerate(start_times(stream, packets))]
    if not starts:
        raise VideoError(path, "has no frames")
    return [*starts, starts[-1] + 1 / fps]


def read_video(
    path: str | os.PathLike[str], start: int = 0, stop: int | None = None, fps: float | None = None
) -> Clip:
    """Read a video, or its frames ``[start:stop]``, at its own size, as ``(T, 3, H, W)`` uint8 RGB."""
    require_not_negative(start=start, stop=stop or 0)
    frames = list(islice(decode(path, fps), start, stop))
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
        # One thread and no mbtree, or the encoder's output varies from run to run.
        options = {"crf": "18", "preset": "veryfast", "threads": "1", "x264-params": "mbtree=0"}
        stream = container.add_stream("h264", Fraction(fps).limit_denominator(1001), options)
        stream.cctx.width, stream.cctx.height = width, height
        stream.cctx.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 4:2:0 needs even sides
        for pixels in frames.permute(0, 2, 3, 1).cpu().numpy():
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        container.mux(stream.encode())
