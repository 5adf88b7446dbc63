"""The exact additive χ² kernel.

2ab / (a + b) = 2 / (1/a + 1/b). With the reciprocals taken once, a pair of components costs one sum
and one division, and a zero needs no branch: its reciprocal is infinite, so it adds nothing.
"""

import torch
from torch import Tensor

from action_mlp.core.sparse import DENSE_VALUES, Matrix, SparseRows

_CPU_TILE = (16, 16, 256)  # rows, rows and components at a time: they must stay in the processor's cache
_GPU_TILE = (256, 256, 256)
_CPU_LOOKUP = 1 << 17  # values looked up at a time for a sparse matrix
_GPU_LOOKUP = 1 << 24


def chi2_kernel(first: Matrix, second: Matrix | None = None) -> Tensor:
    """Σ 2ab / (a + b) for every pair of rows, with 0 / 0 = 0. It carries no gradient.

    Args:
        first: ``(N, D)``, not negative, dense or sparse, in any float dtype.
        second: ``(M, D)``, likewise. Leave it out to compare ``first`` with itself at half the cost.

    Returns:
        ``(N, M)`` float32.
    """
    symmetric = second is None
    second = first if second is None else second
    if len(first.shape) != 2 or first.shape[1:] != second.shape[1:]:
        raise ValueError(f"need (N, D) and (M, D), got {tuple(first.shape)} and {tuple(second.shape)}")
    halves = torch.zeros(len(first), len(second), device=first.device)
    with torch.no_grad():
        if isinstance(second, SparseRows):
            _fill_sparse(halves, first, second, symmetric)
        else:
            _fill_dense(halves, first.to_dense(), second, symmetric)
    return 2 * (halves.triu() + halves.triu(1).T if symmetric else halves)


def chi2_distance(kernel: Tensor, first_sums: Tensor, second_sums: Tensor) -> Tensor:
    """Σ (a - b)² / (a + b), from :func:`chi2_kernel` ``(N, M)`` and the sums of the rows."""
    return (first_sums[:, None] + second_sums - 2 * kernel).clamp_(min=0)


def _reciprocals(values: Tensor) -> Tensor:
    return values.float().abs().reciprocal_()  # -0.0 would give -inf, and then NaN


def _fill_dense(halves: Tensor, first: Tensor, second: Tensor, upper_only: bool) -> None:
    height, breadth, depth = _CPU_TILE if first.device.type == "cpu" else _GPU_TILE

    def tiles(rows: Tensor, count: int) -> list[Tensor]:
        """Reciprocals as ``(slices, count, depth)``, so that each slice is contiguous."""
        padded = (torch.nn.functional.pad(part, (0, -rows.shape[1] % depth)) for part in rows.split(count))
        return [_reciprocals(p.unflatten(1, (-1, depth)).transpose(0, 1).contiguous()) for p in padded]

    one = halves.new_ones(())
    rights = [tile.unbind() for tile in tiles(second, breadth)]
    for i, tile in enumerate(tiles(first, height)):
        lefts = tile[:, :, None].unbind()
        for j in range(i * height // breadth if upper_only else 0, len(rights)):
            target = halves[i * height : (i + 1) * height, j * breadth : (j + 1) * breadth]
            sums, total = halves.new_empty(*target.shape, depth), halves.new_zeros(*target.shape, depth)
            for left, right in zip(lefts, rights[j], strict=True):
                total.addcdiv_(one, torch.add(left, right, out=sums))
            target.copy_(total.sum(2))


def _fill_sparse(halves: Tensor, first: Matrix, second: SparseRows, upper_only: bool) -> None:
    """Look up only the non-zero columns of ``second`` in a dense table of some rows of ``first``."""
    height = max(1, min(64, DENSE_VALUES // max(1, second.width)))
    step = (_CPU_LOOKUP if first.device.type == "cpu" else _GPU_LOOKUP) // max(1, min(height, len(first)))
    sizes = second.counts.tolist()
    pieces = [
        (j, columns, values)
        for j, row in enumerate(
            zip(second.columns.split(sizes), _reciprocals(second.values)[:, None].split(sizes), strict=True)
        )
        for columns, values in zip(row[0].split(step), row[1].split(step), strict=True)
        if len(columns)
    ]
    for start in range(0, len(first), height):
        rows = first[start : start + height]
        rows = rows if isinstance(rows, SparseRows) else SparseRows.from_dense(rows)
        table = halves.new_full((second.width, len(rows)), torch.inf)
        table[rows.columns, rows.row_of_each()] = _reciprocals(rows.values)
        targets = halves[start : start + height].unbind(1)
        for j, columns, values in pieces:
            if j >= start or not upper_only:
                targets[j].add_(table.index_select(0, columns).add_(values).reciprocal_().sum(0))
