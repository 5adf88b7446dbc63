"""What encoders hand to classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor

from action_mlp.core.sparse import Matrix, run_means, stack_rows


@dataclass(frozen=True)
class Block:
    """A named group of vector components.

    Example:
        >>> Block("motion/hof", torch.zeros(1, 8)).term
        'motion'
    """

    name: str  # "<term>/<part>"
    values: Matrix  # (rows, width), dense or sparse
    owner: int | None = None  # the only class that may look at this block

    @property
    def term(self) -> str:
        """The blocks of a term are scaled and weighted together."""
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class Encoded:
    """Rows of vectors for one or more clips. Every clip has at least one row.

    Example:
        >>> two = Encoded.of_clips([Block("motion/hof", torch.zeros(2, 8))])
        >>> Encoded.concat([two, two]).clip.tolist()
        [0, 1, 2, 3]
    """

    blocks: tuple[Block, ...]
    clip: Tensor  # (rows,) int64, ascending from 0: the clip of each row

    @property
    def clip_count(self) -> int:
        return int(self.clip[-1]) + 1

    def dense(self) -> Tensor:
        """All blocks side by side, ``(rows, total width)``."""
        values = [block.values.to_dense() for block in self.blocks]
        return values[0] if len(values) == 1 else torch.cat(values, dim=1)

    def per_clip(self) -> tuple[Block, ...]:
        """The blocks with one row a clip: the mean of its rows."""
        if len(self.clip) == self.clip_count:
            return self.blocks
        sizes = self.clip.bincount().tolist()
        return tuple(replace(block, values=run_means(block.values, sizes)) for block in self.blocks)

    @staticmethod
    def of_clips(blocks: Sequence[Block]) -> Encoded:
        """With one row a clip."""
        return Encoded(tuple(blocks), torch.arange(len(blocks[0].values), device=blocks[0].values.device))

    @staticmethod
    def concat(parts: Sequence[Encoded]) -> Encoded:
        if len(parts) == 1:
            return parts[0]
        blocks = tuple(
            replace(block, values=stack_rows([part.blocks[i].values for part in parts]))
            for i, block in enumerate(parts[0].blocks)
        )
        starts = accumulate((part.clip_count for part in parts[:-1]), initial=0)
        return Encoded(blocks, torch.cat([part.clip + at for part, at in zip(parts, starts, strict=True)]))
