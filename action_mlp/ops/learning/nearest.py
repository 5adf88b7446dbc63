"""Exact nearest-word search."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_CPU_TILE = 1 << 18  # scores held at a time: they must stay in the processor's cache
_GPU_TILE = 1 << 26
_CPU_BLOCK = 1 << 16

Array = Any  # what `plain` gives


def nearest_word(descriptors: Tensor, words: Tensor) -> Tensor:
    """Find each descriptor's nearest word (Euclidean, in float32; the first on a tie).

    Args:
        descriptors: ``(N, D)``, any float dtype.
        words: ``(K, D)``.

    Returns:
        ``(N,)`` int64.
    """
    if descriptors.ndim != 2 or descriptors.shape[1] != words.shape[1]:
        raise ValueError(f"descriptors must be (N, {words.shape[1]}), got {tuple(descriptors.shape)}")
    table = word_table(words)
    blocks = (best_row(extended(block), table) for block in descriptors.split(block_rows(descriptors)))
    return torch.cat([torch.as_tensor(found) for found in blocks])


def block_rows(descriptors: Tensor) -> int:
    """How many to make :func:`extended` at a time."""
    return _CPU_BLOCK if descriptors.is_cpu else _CPU_BLOCK << 4


def plain(values: Tensor) -> Array:
    """On a CPU, as NumPy's array: its argmax is vectorised, and its product fast on every processor.

    A loop must keep to one library, or their two pools of threads spin against each other.
    """
    return values.numpy() if values.is_cpu else values


def word_table(words: Tensor) -> Array:
    """``(K, D + 1)``: a last column of -|w|²/2 makes the nearest word the one with the largest product."""
    words = words.detach().float()
    return plain(torch.cat([words, -0.5 * words.square().sum(1, keepdim=True)], dim=1))


def extended(descriptors: Tensor) -> Array:
    """``(N, D + 1)`` float32, with a last column of ones."""
    return plain(F.pad(descriptors.detach().float(), (0, 1), value=1.0))


def best_row(rows: Array, table: Array) -> Array:
    """:func:`nearest_word` for :func:`extended` descriptors, among the rows of a :func:`word_table`."""
    if isinstance(rows, Tensor):
        return torch.cat(
            [(tile @ table.T).argmax(1) for tile in rows.split(max(128, _GPU_TILE // len(table)))]
        )
    height = max(128, _CPU_TILE // len(table))
    scores, nearest = (
        np.empty((min(height, len(rows)), len(table)), np.float32),
        np.empty(len(rows), np.int64),
    )
    for at in range(0, len(rows), height):
        tile = rows[at : at + height]
        np.matmul(tile, table.T, out=scores[: len(tile)]).argmax(1, out=nearest[at : at + height])
    return nearest
