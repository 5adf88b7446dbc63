"""Noticing that each class was filmed in a place of its own."""

from collections.abc import Sequence

import torch
from torch import Tensor

SAME_PLACE = 0.3  # a class's clips from different places have a sameness under 0.15
_MEAN_LOSS, _CLASS_LOSS = 0.15, 0.4  # of the recall, which a model that works elsewhere too is worth


def class_sameness(gram: Tensor, labels: Tensor, folds: Sequence[int]) -> float:
    """The mean cosine, about the mean of all clips, between clips of one class in different folds."""
    means, fold = gram.mean(1), labels.new_tensor(folds)
    lengths = (gram.diagonal() - 2 * means + means.mean()).clamp(min=1e-9).sqrt()
    cosines = []
    for label in labels.unique():
        (own,) = (labels == label).nonzero(as_tuple=True)
        centred = gram[own[:, None], own] - means[own, None] - means[own] + means.mean()
        cosines.append((centred / lengths[own, None] / lengths[own])[fold[own, None] != fold[own]])
    return float(torch.cat(cosines).mean().nan_to_num())


def does_nearly_as_well(scores: Tensor, than: Tensor, labels: Tensor) -> bool:
    """Whether ``(N, classes)`` scores lose little recall against others, on average and in every class."""
    lost = (than.argmax(1) == labels).double() - (scores.argmax(1) == labels).double()
    sizes = labels.bincount()
    losses = (labels.bincount(lost) / sizes)[sizes > 0]
    return bool(len(losses) and losses.mean() <= _MEAN_LOSS and losses.max() <= _CLASS_LOSS)
