"""Labelled clips as tensors of one shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional

from action_mlp._util.errors import VideoError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.io.video import decode, frame_edges

Transform = Callable[[Tensor], Tensor]


@dataclass
class ClipDataset(Dataset[tuple[Tensor, int]]):
    """A window of each clip as ``(frames, 3, H, W)`` float RGB, with its class's index.

    See :class:`ClipLoaders` for the fields. The window lies anywhere if ``random``, and else in the middle.
    """

    clips: Sequence[LabelledClip]
    classes: Sequence[str]
    frames: int
    frame_rate: float | None
    size: tuple[int, int]
    transform: Transform | None = None
    random: bool = False

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        video = self.clips[index].video
        numbers = self._numbers(video)
        pieces, wanted = enumerate(islice(decode(video.path, video.fps), numbers[-1] + 1)), set(numbers)
        read = {number: self._fitted(piece.frames) for number, piece in pieces if number in wanted}
        if not read:
            raise VideoError(video, "has no frames")
        frames = torch.cat([read[min(number, max(read))] for number in numbers])
        if self.transform:
            frames = self.transform(tv_tensors.Video(frames))
        frames = functional.to_dtype(frames.as_subclass(Tensor), torch.float32, scale=True)
        return frames, self.classes.index(self.clips[index].label)

    def _numbers(self, video: Segment) -> list[int]:
        """The frames on show at the window's times. A clip that is too short holds its last."""
        edges = np.array(frame_edges(video.path, video.fps)[video.start : video.stop and video.stop + 1])
        if len(edges) < 2:
            raise VideoError(video, "has no frames")
        starts, steps = edges[:-1], np.arange(self.frames)
        if self.frame_rate is None:
            times_s = edges[0] + (steps + 0.5) * (edges[-1] - edges[0]) / self.frames
        else:
            places = max(1, int((starts <= starts[-1] - steps[-1] / self.frame_rate + 1e-3).sum()))
            first = int(torch.randint(places, ())) if self.random else (places - 1) // 2
            times_s = starts[first] + steps / self.frame_rate
        numbers: list[int] = (video.start + starts.searchsorted(times_s + 1e-3) - 1).tolist()
        return numbers

    def _fitted(self, frames: Tensor) -> Tensor:
        """Scaled to cover the size, so that shapes and movements stay true, and cut to it."""
        scale = max(wanted / side for wanted, side in zip(self.size, frames.shape[2:], strict=True))
        covering = [round(side * scale) for side in frames.shape[2:]]
        fitted: Tensor = functional.center_crop(functional.resize(frames, covering), list(self.size))
        return fitted
