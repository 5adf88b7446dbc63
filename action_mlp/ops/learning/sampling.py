"""Repeatable ways to keep some of many rows."""

import torch
from torch import Tensor


def spread(count: int, keep: int, device: torch.device | None = None) -> Tensor:
    """Ascending indices of at most ``keep`` out of ``count`` rows, evenly spaced."""
    keep = min(keep, count)
    return (2 * torch.arange(keep, device=device) + 1) * count // max(2 * keep, 1)


def fair_shares(available: list[int], total: int) -> list[int]:
    """Split ``total`` evenly; what a small source cannot give is taken from the others."""
    shares = [0] * len(available)
    for served, source in enumerate(sorted(range(len(available)), key=available.__getitem__)):
        shares[source] = min(available[source], total // (len(available) - served))
        total -= shares[source]
    return shares
