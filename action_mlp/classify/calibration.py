"""Turning held-out scores into probabilities, with every class taken to be equally common."""

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.ops.learning.least_squares import balance

_GAINS = torch.logspace(-1, 2.5, 36, dtype=torch.float64)
_UNTESTED_GAIN = 3.0  # without held-out scores; a cautious guess
_OFFSET_SPREAD = 2.0  # the prior on a class's offset, in logits
_NEWTON_STEPS = 20


def held_out_loss(scores: Tensor, labels: Tensor) -> float:
    """The balanced log loss of ``(N, classes)`` float64 scores, at the gain that suits them best."""
    return float(_losses(scores, labels).min()) if len(labels) else 0.0


def calibrate(scores: Tensor, labels: Tensor) -> tuple[float, Tensor]:
    """The ``gain`` and ``(classes,)`` ``offsets`` for ``softmax(gain * scores + offsets)``.

    The offsets lift rare classes, whose scores are low for every new clip.
    """
    offsets = scores.new_zeros(scores.shape[1])
    if not len(labels):
        return _UNTESTED_GAIN, offsets
    tested = labels.bincount(minlength=len(offsets)) > 0  # the others would only ever be pushed down
    targets, weights = _targets(scores, labels), balance(labels)[:, None]
    for _ in range(3):
        gain = float(_GAINS[int(_losses(scores, labels, offsets).argmin())])
        for _ in range(_NEWTON_STEPS):
            chances = (gain * scores + offsets).softmax(1)
            slope = (weights * (chances - targets)).sum(0) + offsets / _OFFSET_SPREAD**2
            curvature = (weights * chances * (1 - chances)).sum(0) + _OFFSET_SPREAD**-2
            offsets = (offsets - (slope / curvature / 2).clamp(-1, 1)) * tested
    return gain, offsets


def _targets(scores: Tensor, labels: Tensor) -> Tensor:
    """By the rule of succession, so that a few clips without a mistake do not make it certain."""
    doubt = 1 / (len(labels) + 2)
    right = F.one_hot(labels, scores.shape[1]).double()
    return right * (1 - doubt) + (1 - right) * doubt / (scores.shape[1] - 1)


def _losses(scores: Tensor, labels: Tensor, offsets: Tensor | float = 0.0) -> Tensor:
    weighted = _targets(scores, labels) * balance(labels)[:, None] / len(labels)
    losses = [-(weighted * (gain * scores + offsets).log_softmax(1)).sum() for gain in _GAINS.tolist()]
    return torch.stack(losses)
