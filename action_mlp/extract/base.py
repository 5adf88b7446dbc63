"""The interface of extractors, and the frames that they are given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

from torch import Tensor

from action_mlp.core.features import Features, FeatureSet
from action_mlp.core.stage import Stage
from action_mlp.ops.image.levels import to_grey

RUN_FRAMES = 16
NO_MOTION = "no usable motion"


@dataclass(frozen=True)
class Frames:
    """A run of consecutive preprocessed frames of one clip.

    Example:
        >>> import torch
        >>> [len(run) for run in Frames(torch.zeros(20, 3, 8, 8, dtype=torch.uint8)).runs()]
        [16, 4]
    """

    rgb: Tensor  # (T, 3, H, W) whole levels 0..255: uint8, or float to carry gradients
    fps: float = 25.0
    start: int = 0  # index of the first of them in the clip
    last: bool = True  # whether the clip ends with them

    def __len__(self) -> int:
        return len(self.rgb)

    @cached_property
    def grey(self) -> Tensor:
        """``(T, H, W)`` float, whole levels 0..255."""
        return to_grey(self.rgb)

    def runs(self) -> Iterator[Frames]:
        for at in range(0, len(self), RUN_FRAMES):
            last = self.last and at + RUN_FRAMES >= len(self)
            yield Frames(self.rgb[at : at + RUN_FRAMES], self.fps, self.start + at, last)


class Extractor(Stage):
    """Turns frames into one feature set, a run at a time, so that memory does not grow with length.

    What must be remembered between runs goes into the state that :meth:`step` returns, never into
    the stage, which therefore serves many clips at once. How a clip is cut into runs must not
    change the rows.

    Example:
        >>> import torch
        >>> class Brightness(Extractor):
        ...     name, role, channels = "brightness", "appearance", ("mean",)
        ...     def step(self, frames, state):
        ...         frame, means = frames.start + torch.arange(len(frames)), frames.grey.mean((1, 2))
        ...         return FeatureSet(frame, torch.zeros(len(frame), 2), {"mean": means[:, None]}), None
        >>> len(Brightness()(Frames(torch.zeros(20, 3, 8, 8, dtype=torch.uint8))))
        20
    """

    name: ClassVar[str]  # of the feature set
    # Rows of ``motion`` show that something moves, and a clip needs some. The others only sample frames.
    role: ClassVar[Literal["motion", "appearance"]] = "motion"
    run_frames: ClassVar[int] = RUN_FRAMES  # the most that a ``motion`` extractor is handed at a time
    cpu_batch: ClassVar[int] = 1  # how many clips in memory it does best with at a time, on one core

    @property
    def delay(self) -> int:
        """How many frames after the first that it describes a row is made, at the latest."""
        return 192

    @property
    def channels(self) -> tuple[str, ...]:
        """The descriptors in each row."""
        return ()

    def step(self, frames: Frames, state: Any) -> tuple[FeatureSet, Any]:
        """The rows that these frames complete, and the next state. A clip starts with ``None``."""
        raise NotImplementedError

    def steps(self, runs: Sequence[Frames], states: Sequence[Any]) -> list[tuple[FeatureSet, Any]]:
        """:meth:`step` for several clips. Override it to work on them together."""
        return [self.step(run, state) for run, state in zip(runs, states, strict=True)]

    def select(self, rows: FeatureSet) -> FeatureSet:
        """Apply the rules that need the whole clip. The cache holds the rows from before them."""
        return rows

    def problem(self, features: Features) -> str | None:
        """Why the clip cannot be classified, if this stage found too little in it."""
        return NO_MOTION if self.role == "motion" and not len(features[self.name]) else None

    def forward(self, frames: Frames) -> FeatureSet:
        """Extract from a whole clip."""
        parts, state = [], None
        for run in frames.runs():
            rows, state = self.step(run, state)
            parts.append(rows)
        return self.select(FeatureSet.concat(parts))
