"""The least-squares SVM in its dual form, where leaving a group out costs no second fit."""

from collections import defaultdict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def balance(labels: Tensor) -> Tensor:
    """``(N,)`` float64 weights that average 1 and give each class present the same total."""
    sizes = labels.bincount().double()
    return len(labels) / sizes.count_nonzero() / sizes[labels]


def least_squares_svm(
    gram: Tensor, labels: Tensor, costs: Tensor, folds: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Minimise ``‖w‖² + b² + Σ cost · (w·x + b - y)²`` for each class, where y is 1 for its clips, else 0.

    Args:
        gram: ``(N, N)`` float64 products of the clips.
        folds: A number for each clip.

    Returns:
        The ``(N, classes)`` coefficients: w is their product with the clips, and b their sum. And the
        scores, of the same shape, that each clip gets from the model fitted without its fold.
    """
    targets = F.one_hot(labels).double()
    system = gram + 1
    system.diagonal().add_(1 / costs)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(system))
    dual = inverse @ targets
    members, by_size = defaultdict(list), defaultdict(list)
    for clip, fold in enumerate(folds):
        members[fold].append(clip)
    for clips in members.values():
        by_size[len(clips)].append(clips)
    for alike in by_size.values():
        rows = torch.tensor(alike, device=gram.device)
        targets[rows] -= torch.linalg.solve(inverse[rows[:, :, None], rows[:, None]], dual[rows])
    return dual, targets
