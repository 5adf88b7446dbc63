"""Putting the runs of several clips into one tensor."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor


def in_groups[Item, Result](
    items: Sequence[Item], key: Callable[[Item], Hashable], work: Callable[[list[Item]], Sequence[Result]]
) -> list[Result]:
    """Give ``work`` the items of each key together, such as frames of one size. Results keep their order."""
    groups = defaultdict(list)
    for i, item in enumerate(items):
        groups[key(item)].append(i)
    results: dict[int, Result] = {}
    for members in groups.values():
        results.update(zip(members, work([items[i] for i in members]), strict=True))
    return [results[i] for i in range(len(items))]


def stacked(parts: Sequence[Tensor]) -> Tensor:
    """``(T, ...)`` tensors as ``(B, longest T, ...)``. A shorter one repeats its last row."""
    if len(parts) == 1:
        return parts[0][None]
    longest = max(map(len, parts))
    pieces = (p for part in parts for p in (part, part[-1:].expand(longest - len(part), *part.shape[1:])))
    return torch.cat(list(pieces)).unflatten(0, (len(parts), longest))
