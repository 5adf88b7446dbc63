"""How well the classes can be told from what does not move."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from action_mlp.cache.source import FeatureSource, LabelledSource
from action_mlp.core.clips import Label
from action_mlp.extract.backdrop import Backdrop
from action_mlp.ops.learning.least_squares import balance, least_squares_svm

_STILL_LEVELS = 12  # a pixel that strays further from its median has seen something move
_BINS = 6  # of each colour
_COST = 3.0
# An actor always hides a little of the scene. Differences that small must not tell the class.
_LEAST_APART, _TIE = 1.0, 0.04


class SceneOnly:
    """Labels clips by the colours and the layout of the pixels that stay the same throughout."""

    def __init__(self, source: FeatureSource) -> None:
        looks = (
            _look(features[Backdrop.name].columns["picture"].cpu())
            for features in source.only([Backdrop.name])
        )
        self.looks = dict(zip((clip.content for clip in source.clips), looks, strict=True))

    def labels(self, train: LabelledSource, test: FeatureSource) -> list[Label]:
        """By a least-squares SVM with a Gaussian kernel as wide as the training clips are apart."""
        classes = sorted(set(train.labels))
        labels = torch.tensor([classes.index(label) for label in train.labels])
        known, new = (
            torch.stack([self.looks[clip.content] for clip in side.clips]) for side in (train.features, test)
        )
        apart = torch.cdist(known, known).square_().double()
        rate = -1 / max(float(apart.mean()), _LEAST_APART)
        dual, _ = least_squares_svm(apart.mul_(rate).exp_(), labels, _COST * balance(labels), ())
        scores = ((torch.cdist(new, known).square().double() * rate).exp() + 1) @ dual
        near_best = scores >= scores.amax(1, keepdim=True) - _TIE
        return [classes[first] for first in near_best.byte().argmax(1).tolist()]


def nears(scene_only: float, accuracy: float, labels: Sequence[str]) -> bool:
    """Whether the scene gains most of what the model gains over always naming the commonest class."""
    chance = max(map(list(labels).count, set(labels))) / len(labels)
    doubt = 2 * (chance * (1 - chance) / len(labels)) ** 0.5
    return scene_only - chance > max(0.8 * (accuracy - chance), doubt)


def _look(pictures: Tensor) -> Tensor:
    """Of ``(N, 3, H, W)`` uint8."""
    median = pictures.float().median(0).values
    still = ((pictures - median).abs().amax(1) < _STILL_LEVELS).float().mean(0) ** 4 + 1e-3
    red, green, blue = (median * (_BINS / 256)).long().flatten(1)
    colours = ((red * _BINS + green) * _BINS + blue).bincount(still.flatten(), _BINS**3)
    layout = F.avg_pool2d(median * still, 4) / F.avg_pool2d(still[None], 4)
    return torch.cat(
        [F.normalize(colours.sqrt(), dim=0), F.normalize((layout - layout.mean()).flatten(), dim=0) / 2]
    )
