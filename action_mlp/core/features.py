"""What extractors hand to encoders."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class FeatureSet:
    """Rows of one kind (points, tracks, proposals), in frame order. No rows is a valid result.

    Example:
        >>> rows = FeatureSet(torch.tensor([0, 0, 3]), torch.zeros(3, 2), channels={"hog": torch.ones(3, 96)})
        >>> len(rows[rows.frame == 0])
        2
    """

    frame: Tensor  # (N,) int32 index into the clip
    xy: Tensor  # (N, 2) pixels of the preprocessed frame, y down
    channels: Mapping[str, Tensor] = field(default_factory=dict)  # (N, D) descriptors for codebooks
    columns: Mapping[str, Tensor] = field(default_factory=dict)  # (N, ...) anything else about a row

    def __post_init__(self) -> None:
        for name, values in {"xy": self.xy, **self.channels, **self.columns}.items():
            if len(values) != len(self.frame):
                raise ValueError(f"{name} has {len(values)} rows, frame has {len(self.frame)}")

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return self._map(lambda values: values[rows])

    def split(self, sizes: Sequence[int]) -> list[Self]:
        """Views of consecutive runs of rows."""
        return [self[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]

    def to(self, device: torch.device | str) -> Self:
        return self._map(lambda values: values.to(device))

    def halved(self) -> Self:
        """Float descriptors in half precision, which is how encoders receive all that carry no gradient."""
        channels = {
            name: rows.half() if rows.is_floating_point() and not rows.requires_grad else rows
            for name, rows in self.channels.items()
        }
        return replace(self, channels=channels)

    @staticmethod
    def empty(widths: Mapping[str, int], device: torch.device) -> FeatureSet:
        """No rows, with channels of these widths."""
        channels = {name: torch.zeros(0, width, device=device) for name, width in widths.items()}
        none = torch.zeros(0, 2, device=device)
        return FeatureSet(none[:, 0].int(), none, channels)

    @staticmethod
    def concat(parts: Sequence[FeatureSet]) -> FeatureSet:
        """The parts' rows in turn, as a set of the first one's type."""
        if len(parts) == 1:
            return parts[0]
        return replace(
            parts[0],
            frame=torch.cat([part.frame for part in parts]),
            xy=torch.cat([part.xy for part in parts]),
            channels={name: torch.cat([p.channels[name] for p in parts]) for name in parts[0].channels},
            columns={name: torch.cat([p.columns[name] for p in parts]) for name in parts[0].columns},
        )

    def _map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return replace(
            self,
            frame=change(self.frame),
            xy=change(self.xy),
            channels={name: change(values) for name, values in self.channels.items()},
            columns={name: change(values) for name, values in self.columns.items()},
        )


@dataclass(frozen=True)
class Tracks(FeatureSet):
    """Rows that each follow a point through some frames. A row's ``frame`` is its last.

    Example:
        >>> path = torch.tensor([[[0.0, 0.0], [1.0, 0.0], [2.0, 0.0]]])
        >>> Tracks(torch.tensor([2]), path.mean(1), columns={"path": path}).steps
        2
    """

    @property
    def path(self) -> Tensor:
        """``(N, steps + 1, 2)`` pixels; it is kept as the column ``path``."""
        return self.columns["path"]

    @property
    def steps(self) -> int:
        return self.path.shape[1] - 1


@dataclass(frozen=True)
class ClipInfo:
    """The frames that features were taken from.

    Example:
        >>> ClipInfo(frame_count=50, fps=25.0, height=240, width=320).width
        320
    """

    frame_count: int  # after preprocessing, which drops frames of fast clips
    fps: float  # of the clip as it was given
    height: int  # after preprocessing
    width: int


@dataclass(frozen=True)
class Features:
    """One clip's named feature sets.

    Example:
        >>> rows = FeatureSet(torch.tensor([0, 3]), torch.zeros(2, 2))
        >>> len(Features({"points": rows}, ClipInfo(4, 25.0, 240, 320))["points"])
        2
    """

    sets: Mapping[str, FeatureSet]
    info: ClipInfo

    def __getitem__(self, name: str) -> FeatureSet:
        return self.sets[name]

    def with_set(self, name: str, rows: FeatureSet) -> Features:
        return Features({**self.sets, name: rows}, self.info)
