"""Nearest-word search that looks only at the words around a descriptor's coarse cell."""

from itertools import pairwise

import torch
from torch import Tensor

from action_mlp.ops.learning.kmeans import kmeans
from action_mlp.ops.learning.nearest import best_row, block_rows, extended, nearest_word, plain, word_table
from action_mlp.ops.learning.sampling import spread

_WORDS_PER_CELL = 50
_PROBES = 10_000


def build_shortlists(words: Tensor, agreement: float) -> tuple[Tensor, Tensor]:
    """Divide the space into cells, and list for each the words that lie in it or close to it.

    The lists are made as long as it takes for the share ``agreement`` of the words to find their
    nearest other word. Where that saves less than half of the work, there is one cell with all words.

    Returns:
        The cells' centres ``(C, D)`` and their word indices ``(C, L)``, int32 and ascending.
    """
    words = words.float()
    exact = words[:1].clone(), torch.arange(len(words), dtype=torch.int32, device=words.device)[None]
    if agreement >= 1 or len(words) < 20 * _WORDS_PER_CELL:
        return exact
    centres, _ = kmeans(words, len(words) // _WORDS_PER_CELL, torch.Generator().manual_seed(0))
    squared = torch.cdist(centres, words).square()
    own_squared, own = squared.min(0)
    beyond = (squared - own_squared) / (torch.cdist(centres, centres)[:, own] + 1e-6)  # past the cell's wall
    order = beyond.argsort(dim=1, stable=True)

    probes = spread(len(words), _PROBES, words.device)
    neighbours = torch.cat([_nearest_other(words, chunk) for chunk in probes.split(256)])
    ranks = order.argsort(dim=1)[own[probes], neighbours]
    length = int(ranks.float().quantile(agreement, interpolation="higher")) + 1
    length = max(length, int(own.bincount().max()))
    return exact if 2 * length > len(words) else (centres, order[:, :length].sort(dim=1).values.int())


def nearest_listed_word(descriptors: Tensor, words: Tensor, centres: Tensor, lists: Tensor) -> Tensor:
    """:func:`nearest_word` within the lists of :func:`build_shortlists`."""
    table, listed = word_table(words), plain(lists.long())

    def search(block: Tensor) -> Tensor:
        cell, order = nearest_word(block, centres).sort(stable=True)
        rows, found = extended(block.index_select(0, order)), plain(torch.empty_like(order))
        ends = cell.bincount(minlength=len(lists)).cumsum(0).tolist()
        for own, (start, stop) in zip(listed, pairwise([0, *ends]), strict=True):
            if stop > start:
                found[start:stop] = own[best_row(rows[start:stop], table[own])]
        return torch.empty_like(order).index_copy_(0, order, torch.as_tensor(found))

    return torch.cat([search(block) for block in descriptors.split(block_rows(descriptors))])


def _nearest_other(words: Tensor, indices: Tensor) -> Tensor:
    distance = torch.addmm(words.square().sum(1), words[indices], words.T, alpha=-2)
    return distance.scatter_(1, indices[:, None], torch.inf).min(1).indices
