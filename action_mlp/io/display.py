"""Turning decoded frames into the 8-bit RGB that a viewer would see."""

from collections.abc import Callable, Iterable, Sequence
from threading import Lock
from typing import SupportsFloat

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from action_mlp._util.errors import VideoError
from action_mlp.io.containers import require_size

Scaling = Callable[[np.ndarray], np.ndarray]  # from deep values to uint8

_SQUARE_ENOUGH = 0.01  # encoders note their rounding of the size as a pixel shape
_NARROW = 0.25  # of the full scale; 14 bits stored in 16 fill that much
_STRAY = 2.0  # single pixels that widen the range by this factor are faults of the sensor


class Display:
    """Shows frames as a player shows the first: with square pixels, upright, and at its size."""

    def __init__(self, source: object, stream: av.VideoStream, first: av.VideoFrame) -> None:
        self.source = source
        stretch = float(stream.sample_aspect_ratio or 1)
        stretch = stretch if abs(stretch - 1) > _SQUARE_ENOUGH else 1
        self.size = max(1, round(first.width * stretch)), first.height
        require_size(source, *self.size)
        matrix = first.side_data.get("DISPLAYMATRIX")
        # It takes (x, y) to (a x + c y, b x + d y), which covers mirroring as well as turning.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.transposed = abs(b) > abs(a)
        self.flips = tuple(i for i, sign in enumerate((b, c) if self.transposed else (d, a)) if sign < 0)
        self.format = _format_for(first.format)
        self.converter = VideoReformatter()  # setting one up for each frame costs more than converting
        self.lock = Lock()

    @property
    def deep(self) -> bool:
        return self.format != "rgb24"

    def __call__(self, frame: av.VideoFrame, scaling: Scaling | None = None) -> np.ndarray:
        """``(H, W, 3)`` uint8; but deep frames without a ``scaling`` keep their values and channels."""
        try:
            with self.lock:
                shown = self.converter.reformat(frame, *self.size, format=self.format, threads=1)
        except av.FFmpegError as error:
            raise VideoError(self.source, f"has colours that cannot be read ({error.strerror})") from error
        pixels = shown.to_ndarray()
        if self.transposed or self.flips:
            pixels = np.flip(pixels.swapaxes(0, 1) if self.transposed else pixels, self.flips).copy()
        return scaling(pixels) if scaling else pixels


def _format_for(source: av.VideoFormat) -> str:
    """Instruments write deep grey and 16-bit colour. The 10 and 12 bits of cameras fill their range."""
    bits, grey = source.components[0].bits, source.name.startswith(("gray", "ya"))
    if source.name.startswith(("grayf32", "gbrpf32")):
        return source.name
    if grey and bits > 8:
        return "gray16le"
    return "rgb48le" if bits >= 16 else "rgb24"


def scaling_for(frames: Iterable[np.ndarray]) -> Scaling:
    """One scaling for all of a clip's ``(H, W)`` or ``(H, W, 3)`` frames, which keeps what changes in time.

    Values that fill a narrow part of their type's range (0..1 for floats), or leave it, are stretched.
    """
    ranges, full = list[Sequence[SupportsFloat]](), 1.0
    for frame in frames:
        full = 1.0 if frame.dtype.kind == "f" else float(np.iinfo(frame.dtype).max)
        values = frame.astype(np.float32)
        if not (finite := np.isfinite(values)).all():
            values[~finite] = np.median(values[finite]) if finite.any() else np.nan
        if finite.any():
            smooth = cv2.medianBlur(values, 3)
            ranges.append((values.min(), smooth.min(), values.max(), smooth.max()))
    table = np.array(ranges or [(0, 0, full, full)], np.float64)
    (low, smooth_low), (high, smooth_high) = table[:, :2].min(0).tolist(), table[:, 2:].max(0).tolist()
    if high - low > _STRAY * (smooth_high - smooth_low) > 0:
        low, high = smooth_low, smooth_high
    if low == high or (low >= 0 and high <= full and high - low > _NARROW * full):
        low, high = 0.0, full

    def scaled(frame: np.ndarray) -> np.ndarray:
        levels = np.nan_to_num((frame.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low)))
        return as_rgb(levels.clip(0, 255).round().astype(np.uint8))

    return scaled


def as_rgb(levels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB) if levels.ndim == 2 else levels
