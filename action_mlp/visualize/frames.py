"""Frames as a model sees them. Every picture with positions on it starts here."""

import os
from collections.abc import Iterator
from itertools import islice

from torch import Tensor

from action_mlp.extract.preprocess import Preprocess
from action_mlp.io.video import decode


def as_seen(preprocess: Preprocess, frame: Tensor) -> Tensor:
    """A decoded ``(3, H, W)`` uint8 frame, brought to the pixels that feature rows refer to."""
    return preprocess(frame[None])[0]


def seen_frames(preprocess: Preprocess, video: str | os.PathLike[str], fps: float) -> Iterator[Tensor]:
    """Stream the frames that feature rows count: a fast clip's dropped frames are not among them."""
    return (
        as_seen(preprocess, frame.frames[0])
        for frame in islice(decode(video), 0, None, preprocess.frame_step(fps))
    )
