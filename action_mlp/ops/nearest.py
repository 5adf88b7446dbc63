"""Exact nearest-word search."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_CPU_TILE = 1 << 18  # scores held at a time: they must stay in the processor's cache
_GPU_TILE = 1 << 26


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
    return best_row(descriptors, word_table(words))


def word_table(words: Tensor) -> Tensor:
    """``(K, D + 1)``: a last column of -|w|²/2 makes the nearest word the one with the largest product."""
    words = words.detach().float()
    return torch.cat([words, -0.5 * words.square().sum(1, keepdim=True)], dim=1)


def best_row(descriptors: Tensor, table: Tensor) -> Tensor:
    """:func:`nearest_word` among the rows of a :func:`word_table`."""
    on_cpu = descriptors.device.type == "cpu"
    rows = max(128, (_CPU_TILE if on_cpu else _GPU_TILE) // len(table))
    scores = table.new_empty(min(rows, len(descriptors)), len(table))
    nearest = torch.empty(len(descriptors), dtype=torch.int64, device=descriptors.device)
    for chunk, found in zip(descriptors.detach().split(rows), nearest.split(rows), strict=True):
        padded, out = F.pad(chunk.float(), (0, 1), value=1.0), scores[: len(chunk)]
        if on_cpu:  # NumPy's argmax is vectorised, and its product is fast on every make of processor
            np.matmul(padded.numpy(), table.numpy().T, out=out.numpy()).argmax(1, out=found.numpy())
        else:
            torch.argmax(torch.mm(padded, table.T, out=out), dim=1, out=found)
    return nearest
