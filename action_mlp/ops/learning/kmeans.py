"""K-means, and method A's component clustering on top of it."""

import torch
from torch import Tensor

from action_mlp.ops.learning.nearest import nearest_word


def kmeans(
    points: Tensor, count: int, generator: torch.Generator, iterations: int = 10
) -> tuple[Tensor, Tensor]:
    """Lloyd's algorithm from randomly chosen points. Clusters that end up empty are dropped.

    Args:
        points: ``(N, D)``, N at least 1.
        count: How many clusters to seek.
        generator: A CPU generator, so that every device starts alike.

    Returns:
        Float32 centres ``(K, D)`` with ``K <= count``, and each point's cluster ``(N,)``.
    """
    points = points.float()
    centres = points[torch.randperm(len(points), generator=generator)[:count].to(points.device)]
    member = torch.full((len(points),), -1, device=points.device)
    for _ in range(iterations):
        nearest = nearest_word(points, centres)
        if torch.equal(nearest, member):
            break
        _, member, sizes = nearest.unique(return_inverse=True, return_counts=True)
        centres = points.new_zeros(len(sizes), points.shape[1]).index_add_(0, member, points) / sizes[:, None]
    return centres, member


def component_children(size: int, target_size: float, split_ratio: float, discard_ratio: float) -> int:
    """What becomes of a cluster: 0 to discard it, 1 to keep it as a word, more to split it that many ways."""
    if size >= split_ratio * target_size:
        return max(2, int(size / target_size))
    return int(size > discard_ratio * target_size)


def component_clustering(
    points: Tensor,
    count: int,
    generator: torch.Generator,
    *,
    split_ratio: float = 2.0,
    discard_ratio: float = 0.3,
    max_depth: int = 20,
    iterations: int = 10,
) -> tuple[Tensor, Tensor]:
    """Seek ``count`` words of similar size: split large clusters again and discard small ones.

    Returns:
        The words ``(K, D)``, K only near ``count``, and how many points each holds ``(K,)``.
    """
    target_size = len(points) / count
    words, sizes = [], []
    pending = [(points, count, 1)]
    while pending:
        cluster, ways, depth = pending.pop()
        centres, member = kmeans(cluster, ways, generator, iterations)
        final = len(centres) == 1 or depth >= max_depth  # duplicates cannot be split
        for child, size in enumerate(member.bincount().tolist()):
            children = component_children(size, target_size, split_ratio, discard_ratio)
            if children > 1 and not final:
                pending.append((cluster[member == child], children, depth + 1))
            elif children:
                words.append(centres[child])
                sizes.append(size)
    return torch.stack(words), torch.tensor(sizes, device=points.device)
