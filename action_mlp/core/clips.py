"""Videos, in memory or on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

Label = str | int
Span = tuple[int, int | None]  # the frames [start:stop] of a recording
WHOLE: Span = (0, None)


@dataclass(frozen=True)
class Clip:
    """A video in memory.

    Example:
        >>> import torch
        >>> Clip(torch.zeros(50, 3, 48, 64), fps=25)
        Clip(frames=(50, 3, 48, 64), fps=25)
    """

    frames: Tensor  # (T, 3, H, W) RGB, uint8 or float 0..1
    fps: float
    times_s: Sequence[float] | None = None  # when each frame begins, if they do not keep that rate

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"Clip(frames={tuple(self.frames.shape)}, fps={self.fps:g})"


class Picture:
    """One decoded frame, whose pixels are made when first asked for."""

    __slots__ = ("_source", "after_drop", "fps", "times_s")

    def __init__(
        self,
        source: Callable[[], np.ndarray] | np.ndarray,
        fps: float,
        time_s: float,
        after_drop: bool = False,
    ) -> None:
        self._source = source
        self.fps = fps  # of its recording
        self.times_s = (time_s,)
        self.after_drop = after_drop  # the frames before it were dropped to save time, so none is made up

    @property
    def pixels(self) -> np.ndarray:
        """``(H, W, 3)`` uint8 RGB."""
        if not isinstance(self._source, np.ndarray):
            self._source = self._source()
        return self._source

    @property
    def frames(self) -> Tensor:
        """``(1, 3, H, W)`` uint8 RGB."""
        return torch.from_numpy(np.ascontiguousarray(self.pixels)[None].transpose(0, 3, 1, 2))

    def __len__(self) -> int:
        return 1


Piece = Clip | Picture  # consecutive frames of a video; counting them is free, asking for them may not be


@dataclass(frozen=True)
class Segment:
    """A video file or a folder of numbered images, or the frames ``[start:stop]`` of one, counted from 0.

    Example:
        >>> from pathlib import Path
        >>> print(Segment(Path("kitchen.mp4"), 50, 100))
        kitchen.mp4[50:100]
    """

    path: Path
    start: int = 0
    stop: int | None = None
    fps: float | None = None  # for a source that has no rate of its own: images, raw streams

    @property
    def whole(self) -> Segment:
        """All frames of its recording."""
        return replace(self, start=0, stop=None)

    def __str__(self) -> str:
        whole = self.start == 0 and self.stop is None
        return str(self.path) if whole else f"{self.path}[{self.start}:{self.stop or ''}]"


def span_of(video: Segment | Clip) -> Span:
    return WHOLE if isinstance(video, Clip) else (video.start, video.stop)
