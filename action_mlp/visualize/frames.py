"""Frames as a model sees them. Every picture with positions on it starts here."""

from collections.abc import Iterator

import torch
from torch import Tensor

from action_mlp.core.clips import Segment, span_of
from action_mlp.extract.preprocess import Preprocess
from action_mlp.extract.runs import runs_of


def as_seen(preprocess: Preprocess, frame: Tensor) -> Tensor:
    """A decoded ``(3, H, W)`` uint8 frame, brought to the pixels that feature rows refer to."""
    return preprocess(frame[None])[0]


def seen_frames(preprocess: Preprocess, video: Segment) -> Iterator[Tensor]:
    """Stream the frames that feature rows count."""
    for run in runs_of(preprocess.pieces(video), [span_of(video)], preprocess, torch.device("cpu")):
        yield from run.frames.rgb
