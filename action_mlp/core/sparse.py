"""A compact matrix of mostly zeros, made of plain tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

DENSE_VALUES = 1 << 24  # how much of a sparse matrix may be made dense at a time


@dataclass(frozen=True)
class SparseRows:
    """The non-zeros of a ``(rows, width)`` matrix, row after row.

    Torch's own CSR tensors cannot be joined, indexed by row or saved with safetensors.
    """

    counts: Tensor  # (rows,) int64: non-zeros in each row
    columns: Tensor  # (non-zeros,) int32
    values: Tensor  # (non-zeros,) any float dtype
    width: int

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: Tensor | slice) -> SparseRows:
        chosen = torch.arange(len(self), device=self.device)[rows].tolist()
        sizes = self.counts.tolist()

        def take(flat: Tensor) -> Tensor:
            parts = flat.split(sizes)
            return torch.cat([flat[:0], *(parts[row] for row in chosen)])

        return SparseRows(self.counts[rows], take(self.columns), take(self.values), self.width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def device(self) -> torch.device:
        return self.values.device

    def to(self, device: torch.device | str) -> SparseRows:
        return SparseRows(self.counts.to(device), self.columns.to(device), self.values.to(device), self.width)

    def row_of_each(self) -> Tensor:
        """``(non-zeros,)``: the row that each value is in."""
        return torch.repeat_interleave(self.counts)

    def to_dense(self) -> Tensor:
        dense = self.values.new_zeros(self.shape)
        dense[self.row_of_each(), self.columns] = self.values
        return dense

    @staticmethod
    def from_dense(dense: Tensor) -> SparseRows:
        row, column = dense.nonzero(as_tuple=True)
        return SparseRows(
            row.bincount(minlength=len(dense)), column.int(), dense[row, column], dense.shape[1]
        )

    @staticmethod
    def concat(parts: Sequence[SparseRows]) -> SparseRows:
        return SparseRows(
            torch.cat([part.counts for part in parts]),
            torch.cat([part.columns for part in parts]),
            torch.cat([part.values for part in parts]),
            parts[0].width,
        )


Matrix = Tensor | SparseRows


def stored(matrix: Matrix) -> Tensor:
    """The values that a matrix holds in memory."""
    return matrix.values if isinstance(matrix, SparseRows) else matrix


def stack_rows(parts: Sequence[Matrix]) -> Matrix:
    """Join matrices of one width. The result is sparse only if they all are."""
    sparse = [part for part in parts if isinstance(part, SparseRows)]
    if len(sparse) == len(parts):
        return SparseRows.concat(sparse)
    return torch.cat([part.to_dense() for part in parts])


def times(matrix: Matrix, dense: Tensor) -> Tensor:
    """``matrix @ dense``, in the latter's precision."""
    if isinstance(matrix, Tensor):
        return matrix.to(dense.dtype) @ dense
    starts = (matrix.counts.cumsum(0) - matrix.counts).int()
    weights = matrix.values.to(dense.dtype)
    return F.embedding_bag(matrix.columns, dense.contiguous(), starts, mode="sum", per_sample_weights=weights)


def row_sums(matrix: Matrix) -> Tensor:
    """``(rows,)`` float32."""
    if isinstance(matrix, Tensor):
        return matrix.sum(1, dtype=torch.float32)
    # Row by row: a running float32 sum over 100,000 values would lose three digits.
    return torch.stack([row.sum(dtype=torch.float32) for row in matrix.values.split(matrix.counts.tolist())])


def mix_rows(shares: Tensor, matrix: Matrix) -> Tensor:
    """``shares @ matrix``, in float32."""
    if isinstance(matrix, Tensor):
        return shares @ matrix.float()
    mixed = shares.new_zeros(len(shares), matrix.width)
    return mixed.index_add_(1, matrix.columns.long(), shares[:, matrix.row_of_each()] * matrix.values)


def run_means(matrix: Matrix, sizes: list[int]) -> Matrix:
    """The float32 mean of each run of consecutive rows, given the runs' lengths."""
    means: list[Matrix] = []
    for end, size in zip(accumulate(sizes), sizes, strict=True):
        mean = matrix[end - size : end].to_dense().mean(0, keepdim=True, dtype=torch.float32)
        means.append(SparseRows.from_dense(mean) if isinstance(matrix, SparseRows) else mean)
    return stack_rows(means)


def linear_kernel(matrix: Matrix) -> Tensor:
    """``matrix @ matrix.T``, in float32. Only a few rows are made dense at a time."""
    height = max(1, DENSE_VALUES // max(1, matrix.shape[1]))
    parts = (matrix[at : at + height].to_dense().float() for at in range(0, len(matrix), height))
    return torch.cat([times(matrix, part.T) for part in parts], dim=1)
