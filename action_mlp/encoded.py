"""What encoders hand to classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Block:
    """A named group of vector components."""

    name: str
    values: Tensor  # (rows, width)
    owner: int | None = None  # the only class that may look at this block


@dataclass(frozen=True)
class Encoded:
    """Rows of vectors for one or more clips. Every clip has at least one row."""

    blocks: tuple[Block, ...]
    clip: Tensor  # (rows,) int64, ascending from 0: the clip of each row

    @property
    def clip_count(self) -> int:
        return int(self.clip[-1]) + 1

    def dense(self) -> Tensor:
        """All blocks side by side, ``(rows, total width)``."""
        values = [block.values for block in self.blocks]
        return values[0] if len(values) == 1 else torch.cat(values, dim=1)

    @staticmethod
    def of_one_clip(blocks: Sequence[Block]) -> "Encoded":
        values = blocks[0].values
        return Encoded(tuple(blocks), torch.zeros(len(values), dtype=torch.int64, device=values.device))

    @staticmethod
    def concat(clips: Sequence["Encoded"]) -> "Encoded":
        """Join the encodings of single clips."""
        blocks = tuple(
            replace(block, values=torch.cat([clip.blocks[i].values for clip in clips]))
            for i, block in enumerate(clips[0].blocks)
        )
        return Encoded(blocks, torch.cat([clip.clip + i for i, clip in enumerate(clips)]))
