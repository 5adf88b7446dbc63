"""The steps of mining patch detectors, after Singh, Gupta and Efros (2012)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.learning.kmeans import kmeans
from action_mlp.ops.learning.linear_svm import balanced_costs, linear_svms

POINTS_PER_CLUSTER = 4
SMALLEST_CLUSTER = 3
FEWEST_MEMBERS = 2
MARGIN = -1.0  # a proposal that scores no more than this is a clear negative
PURITY_CLIPS = 10
DISCRIMINATION_CLIPS = 20


@dataclass(frozen=True)
class Pool:
    """Proposals drawn from training clips."""

    appearance: Tensor  # (N, D)
    source: Tensor  # (N, 6) float32: training clip, frame, box

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: Tensor) -> Pool:
        return Pool(self.appearance[rows], self.source[rows])

    @property
    def clip(self) -> Tensor:
        return self.source[:, 0].long()

    def sample(self, count: int, seed: int) -> Pool:
        return self[random_rows(len(self), count, seed).to(self.source.device)]

    @staticmethod
    def concat(parts: Sequence[Pool]) -> Pool:
        return Pool(
            torch.cat([part.appearance for part in parts]), torch.cat([part.source for part in parts])
        )


def random_rows(count: int, keep: int, seed: int) -> Tensor:
    """Ascending indices of at most ``keep`` rows, drawn on the CPU so that every device gets the same."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))[:keep].sort().values


def split_halves(labels: Sequence[int], groups: Sequence[int], seed: int) -> list[int]:
    """Put each clip in half 0 or 1, keeping groups whole and each class as even as they allow.

    A class that would lie in one half only is split by clips.
    """
    label, group = torch.tensor(labels), torch.tensor(groups).unique(return_inverse=True)[1]
    sizes = torch.zeros(int(group.max()) + 1, max(labels) + 1, dtype=torch.int64)
    sizes.index_put_((group, label), torch.ones_like(label), accumulate=True)
    shuffled = torch.randperm(len(sizes), generator=torch.Generator().manual_seed(seed))
    half, surplus = torch.zeros_like(label), torch.zeros_like(sizes[0])
    for g in shuffled[sizes[shuffled].sum(1).argsort(descending=True, stable=True)]:
        second = (int(surplus @ sizes[g]), int(surplus.sum())) > (0, 0)
        half[group == g] = int(second)
        surplus += -sizes[g] if second else sizes[g]
    for own in F.one_hot(label).T.bool():
        if len(half[own].unique()) == 1:
            half[own] = (half[own] + torch.arange(int(own.sum()))) % 2
    return half.tolist()


def seed_clusters(appearance: Tensor, most: int, seed: int) -> Tensor:
    """``(K, N)`` bool: the members of each K-means cluster that is large enough. K may be 0."""
    count = max(1, min(most, len(appearance) // POINTS_PER_CLUSTER))
    members = F.one_hot(kmeans(appearance, count, torch.Generator().manual_seed(seed))[1]).T.bool()
    return members[members.sum(1) >= SMALLEST_CLUSTER]


def train_detectors(members: Tensor, positives: Tensor, negatives: Tensor, cost: float) -> Tensor:
    """One SVM ``(K, D + 1)`` for each row of ``members`` ``(K, N)``, against all the negatives."""
    used = members.any(0)
    signs = F.pad(members[:, used].float(), (0, len(negatives)), value=-1.0)
    return linear_svms(torch.cat([positives[used], negatives]), signs, balanced_costs(signs, cost))


def top_members(scores: Tensor, clip: Tensor, count: int, per_clip: int, floor: float = MARGIN) -> Tensor:
    """``(K, N)`` bool: each detector's ``count`` best proposals above ``floor``, few from any one clip."""
    allowed = torch.full_like(scores, -torch.inf)
    for one in clip.unique():
        rows = (clip == one).nonzero()[:, 0]
        best = scores[:, rows].topk(min(per_clip, len(rows)))
        allowed.scatter_(1, rows[best.indices], best.values)
    best = allowed.topk(min(count, len(clip)))
    return torch.zeros_like(scores, dtype=torch.bool).scatter_(1, best.indices, best.values > floor)


def merit(clip_scores: Tensor, own: Tensor) -> Tensor:
    """Rank a class's detectors by the z-scores of their purity and their discriminativeness.

    Args:
        clip_scores: ``(K, clips)``, each clip's best score.
        own: ``(clips,)`` bool, the clips of the detectors' class.
    """
    purity = clip_scores[:, own].topk(min(PURITY_CLIPS, int(own.sum()))).values.mean(1)
    # Twenty places would take in most of a small data set, and so tell no detector from another.
    places = min(DISCRIMINATION_CLIPS, 2 * int(own.sum()), (len(own) + 1) // 2)
    both = torch.stack([purity, own[clip_scores.topk(places).indices].float().mean(1)])
    spread, mean = torch.std_mean(both, dim=1, correction=0, keepdim=True)
    return ((both - mean) / spread.clamp(min=1e-6)).sum(0)


def best_distinct(
    merits: Tensor, weights: Tensor, count: int, max_cosine: float, redundancy: Tensor
) -> list[int]:
    """The best ``count`` detectors, skipping any whose ``(K, D)`` weights resemble one already taken.

    Each one taken lowers the merits by its row of ``redundancy`` ``(K, K)``.
    """
    unit = F.normalize(weights)
    losses = redundancy.masked_fill(unit @ unit.T > max_cosine, torch.inf).fill_diagonal_(torch.inf).cpu()
    merits, taken = merits.cpu(), list[int]()
    while len(taken) < count and merits.max() > -torch.inf:
        taken.append(int(merits.argmax()))
        merits = merits - losses[taken[-1]]
    return taken


def likeness(scores: Tensor) -> Tensor:
    """``(K, K)`` from 0 to 1: the correlation of detectors' ``(K, N)`` scores, where it is positive."""
    centred = F.normalize(scores - scores.mean(1, keepdim=True))
    return (centred @ centred.T).relu()
