from itertools import combinations

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from action_mlp.ops.regions.merge_tree import merge_regions

THIRDS = (1 / 3, 1 / 3, 1 / 3)


def worked_example(pairs):
    colour = torch.tensor([[1, 0], [0.8, 0.2], [0, 1], [1, 0]])
    motion = torch.tensor([[1, 0], [1, 0], [0.5, 0.5], [1, 0]])
    sizes = torch.tensor([10, 10, 30, 5]) / 100
    return merge_regions(*(x.numpy() for x in (colour, motion, sizes, torch.tensor(pairs))), THIRDS)


def test_worked_example():
    forest = worked_example([[0, 1], [1, 2]])

    assert forest.similarity == pytest.approx([0.8667, 0.3667], abs=1e-4)
    assert forest.members.tolist() == [*torch.eye(4).tolist(), [1, 1, 0, 0], [1, 1, 1, 0]]
    assert worked_example([[1, 2]]).similarity == pytest.approx([0.4333], abs=1e-4)


def test_ties_go_to_the_lowest_pair():
    same, chain = np.ones((4, 1)), np.array([[2, 3], [1, 2], [0, 1]])

    forest = merge_regions(same, same, np.full(4, 0.125), chain, THIRDS)

    assert forest.members[4:].tolist() == [[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]]


@given(st.integers(0, 9), st.integers(0, 1000))
def test_the_heap_equals_an_exhaustive_search(leaves, seed):
    torch.manual_seed(seed)
    colour, motion = (F.normalize(torch.rand(leaves, n).double(), p=1) for n in (5, 3))
    sizes = torch.rand(leaves).double() / 10
    pairs = [pair for pair in combinations(range(leaves), 2) if torch.rand(()) < 0.3]

    def similarity(a, b):
        shared = [
            torch.minimum(*(sizes[n] @ h[n] / sizes[n].sum() for n in (a, b))) for h in (colour, motion)
        ]
        return 0.5 * shared[0].sum() + 0.2 * shared[1].sum() + 0.3 * (1 - sizes[a + b].sum())

    def touch(a, b):
        return any((min(i, j), max(i, j)) in pairs for i in a for j in b)

    nodes = roots = [[leaf] for leaf in range(leaves)]
    while adjacent := [pair for pair in combinations(roots, 2) if touch(*pair)]:
        a, b = max(adjacent, key=lambda pair: similarity(*pair))
        nodes = [*nodes, sorted(a + b)]
        roots = [root for root in roots if root not in (a, b)] + nodes[-1:]

    edges = np.array(pairs, int).reshape(-1, 2)
    forest = merge_regions(colour.numpy(), motion.numpy(), sizes.numpy(), edges, (0.5, 0.2, 0.3))

    assert [row.nonzero()[0].tolist() for row in forest.members] == nodes
    assert len(forest.members) == 2 * leaves - len(roots)
