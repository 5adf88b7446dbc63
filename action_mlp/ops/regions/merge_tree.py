"""Huffman-style merging of adjacent regions."""

import heapq
from typing import NamedTuple

import numpy as np


class MergeForest(NamedTuple):
    """Nodes in the order of their making: first the L leaves, then one node a merge."""

    members: np.ndarray  # (L + M, L) bool: the leaves under each node
    similarity: list[float]  # of each merge, by Eq. 4


def merge_regions(
    colour: np.ndarray,
    motion: np.ndarray,
    sizes: np.ndarray,
    pairs: np.ndarray,
    weights: tuple[float, float, float],
) -> MergeForest:
    """Merge the most similar adjacent nodes until none are adjacent (Eq. 1 to 4).

    Ties go to the lowest pair of nodes. Each merge depends on the last, so the loop runs on the host.

    Args:
        colour: ``(L, C)`` L1-normalised histograms.
        motion: ``(L, S)`` L1-normalised histograms of saliency.
        sizes: ``(L,)`` shares of the image.
        pairs: ``(E, 2)`` adjacent leaves, the lower first.
        weights: Of the colour, motion and size terms; none negative.
    """
    leaves = len(sizes)
    # min(αa, αb) = α min(a, b), so one intersection of weighted histograms gives both terms.
    histograms = np.empty((2 * leaves, colour.shape[1] + motion.shape[1]))
    histograms[:leaves] = np.hstack([colour * weights[0], motion * weights[1]])
    size: list[float] = sizes.tolist()
    members = np.eye(2 * leaves, leaves, dtype=bool)

    def entries(shared: np.ndarray, ends: list[tuple[int, int]]) -> list[tuple[float, int, int]]:
        return [
            (weights[2] * (size[i] + size[j] - 1) - overlap, i, j)
            for overlap, (i, j) in zip(shared.sum(1).tolist(), ends, strict=True)
        ]

    edges = [(i, j) for i, j in pairs.tolist()]
    neighbours: dict[int, set[int]] = {leaf: set() for leaf in range(leaves)}  # of unmerged nodes
    for i, j in edges:
        neighbours[i].add(j)
        neighbours[j].add(i)
    heap = entries(np.minimum(*histograms[pairs.T]), edges)
    heapq.heapify(heap)

    similarity = []
    while heap:
        cost, i, j = heapq.heappop(heap)
        if i not in neighbours or j not in neighbours:
            continue
        parent = len(size)
        similarity.append(-cost)
        size.append(size[i] + size[j])
        histograms[parent] = (size[i] * histograms[i] + size[j] * histograms[j]) / size[parent]
        members[parent] = members[i] | members[j]
        merged = {i, j}
        neighbours[parent] = (neighbours.pop(i) | neighbours.pop(j)) - merged
        around = list(neighbours[parent])
        for other in around:
            neighbours[other] -= merged
            neighbours[other].add(parent)
        shared = np.minimum(histograms.take(around, axis=0), histograms[parent])
        for entry in entries(shared, [(other, parent) for other in around]):
            heapq.heappush(heap, entry)

    return MergeForest(members[: len(size)], similarity)
