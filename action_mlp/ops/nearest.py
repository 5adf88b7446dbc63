"""Nearest-word search."""

import numpy as np
import torch
from torch import Tensor

_CPU_TILE = 1 << 19  # scores held at a time: they must stay in the processor's cache
_GPU_TILE = 1 << 26


def nearest_word(descriptors: Tensor, words: Tensor) -> Tensor:
    """Find each descriptor's nearest word, exactly (Euclidean, float32; the first on a tie).

    Args:
        descriptors: ``(N, D)``, any float dtype.
        words: ``(K, D)``.

    Returns:
        ``(N,)`` int64.
    """
    if descriptors.ndim != 2 or descriptors.shape[1] != words.shape[1]:
        raise ValueError(f"descriptors must be (N, {words.shape[1]}), got {tuple(descriptors.shape)}")
    words = words.detach().float()
    # A constant last component folds -|w|²/2 into the product, which saves a pass over the scores.
    table = torch.cat([words, -0.5 * words.square().sum(1, keepdim=True)], dim=1).T.contiguous()
    on_cpu = descriptors.device.type == "cpu"
    rows = max(96, (_CPU_TILE if on_cpu else _GPU_TILE) // len(words))
    rows = max(1, min(rows, len(descriptors)))
    padded, scores = table.new_ones(rows, len(table)), table.new_empty(rows, len(words))
    nearest = torch.empty(len(descriptors), dtype=torch.int64, device=descriptors.device)
    for chunk, found in zip(descriptors.detach().split(rows), nearest.split(rows), strict=True):
        count = len(chunk)
        padded[:count, :-1] = chunk
        if on_cpu:  # NumPy's argmax is vectorised, and its product is fast on every make of processor
            product = np.matmul(padded[:count].numpy(), table.numpy(), out=scores[:count].numpy())
            product.argmax(1, out=found.numpy())
        else:
            torch.argmax(torch.mm(padded[:count], table, out=scores[:count]), dim=1, out=found)
    return nearest
