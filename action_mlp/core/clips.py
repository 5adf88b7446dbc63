"""Videos, in memory or on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from torch import Tensor

Label = str | int
Span = tuple[int, int | None]  # the frames [start:stop] of a recording
WHOLE: Span = (0, None)


class Piece(Protocol):
    """Consecutive frames of a video. Counting them is free; asking for them may not be."""

    @property
    def frames(self) -> Tensor:
        """``(T, 3, H, W)`` RGB, uint8 or float 0..1."""

    @property
    def fps(self) -> float: ...

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Clip:
    """A video in memory."""

    frames: Tensor  # (T, 3, H, W) RGB, uint8 or float 0..1
    fps: float

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"Clip(frames={tuple(self.frames.shape)}, fps={self.fps:g})"


@dataclass(frozen=True)
class Segment:
    """A video file or a folder of numbered images, or the frames ``[start:stop]`` of one, counted from 0."""

    path: Path
    start: int = 0
    stop: int | None = None
    fps: float | None = None  # for a source that has no rate of its own: images, raw streams

    def __str__(self) -> str:
        whole = self.start == 0 and self.stop is None
        return str(self.path) if whole else f"{self.path}[{self.start}:{self.stop or ''}]"


def span_of(video: Segment | Clip) -> Span:
    return WHOLE if isinstance(video, Clip) else (video.start, video.stop)
