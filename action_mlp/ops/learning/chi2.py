"""The additive χ² kernel, exactly and through a feature map.

2ab / (a + b) = 2 / (1/a + 1/b). With the reciprocals taken once, a pair of components costs one sum
and one division, and a zero needs no branch: its reciprocal is infinite, so it adds nothing.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp.core.sparse import DENSE_VALUES, Matrix, SparseRows, stored

_TILE = (32, 32, 128)  # rows, rows and components at a time: they must stay in a processor's cache
_LOOKUP = 1 << 17  # values looked up at a time for a sparse matrix
_FREQUENCY = 0.6  # of the map's one wave, against the logarithm of a value


def additive_chi2(first: Matrix, second: Matrix | None = None) -> Tensor:
    """The kernel k(a, b) = Σ 2ab / (a + b) of every pair of rows, with 0 / 0 = 0. It carries no gradient.

    This is the similarity of Vedaldi and Zisserman, "Efficient additive kernels via explicit feature maps"
    (2012). It is neither scikit-learn's ``chi2_kernel``, which is the exponential of a distance, nor its
    ``additive_chi2_kernel``, which is minus :func:`chi2_distance`. :func:`chi2_maps` approximates it.

    Args:
        first: ``(N, D)``, dense or sparse, in any float dtype.
        second: ``(M, D)``, likewise. Leave it out to compare ``first`` with itself at half the cost.

    Returns:
        ``(N, M)`` float32.

    Raises:
        InputError: A value is negative.

    Example:
        >>> additive_chi2(torch.tensor([[0.5, 0.5, 0.0], [0.0, 0.5, 0.5]])).tolist()
        [[1.0, 0.5], [0.5, 1.0]]
    """
    symmetric = second is None
    second = first if second is None else second
    if len(first.shape) != 2 or first.shape[1:] != second.shape[1:]:
        raise ValueError(f"need (N, D) and (M, D), got {tuple(first.shape)} and {tuple(second.shape)}")
    if any(stored(rows).numel() and stored(rows).min() < 0 for rows in (first, second)):
        raise InputError("the χ² kernel takes no negative values")
    halves = torch.zeros(len(first), len(second), device=first.device)
    with torch.no_grad():
        if isinstance(second, SparseRows):
            _fill_sparse(halves, first, second, symmetric)
        else:
            _fill_dense(halves, first.to_dense(), second, symmetric)
    return 2 * (halves.triu() + halves.triu(1).T if symmetric else halves)


def chi2_maps(rows: Matrix) -> list[Matrix]:
    """Three float32 matrices like ``rows``, whose linear kernels add up to about :func:`additive_chi2`."""
    values = stored(rows).detach().float()
    root, phase = (values * _FREQUENCY).sqrt_(), values.clamp(min=1e-12).log_().mul_(_FREQUENCY)
    wave = root * math.sqrt(2 / math.cosh(math.pi * _FREQUENCY))
    maps = root, phase.cos().mul_(wave), phase.sin_().mul_(wave)
    return [replace(rows, values=part) if isinstance(rows, SparseRows) else part for part in maps]


def chi2_distance(kernel: Tensor, first_sums: Tensor, second_sums: Tensor) -> Tensor:
    """Σ (a - b)² / (a + b), from :func:`additive_chi2` ``(N, M)`` and the sums of the rows."""
    return (first_sums[:, None] + second_sums - 2 * kernel).clamp_(min=0)


def _reciprocals(values: Tensor) -> Tensor:
    return values.float().abs().reciprocal_()  # -0.0 would give -inf, and then NaN


def _fill_dense(halves: Tensor, first: Tensor, second: Tensor, upper_only: bool) -> None:
    height, breadth, depth = _TILE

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
    step = _LOOKUP // max(1, min(height, len(first)))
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
