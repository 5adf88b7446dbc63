"""Classes that can happen at once: a yes-or-no classifier for each."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from action_mlp.classify.base import Classifier
from action_mlp.core.encoded import Encoded

_TRIED = torch.linspace(-3, 3, 25)  # thresholds, as logits


class OneEach(Classifier):
    """A class's logit is its own classifier's for yes, less that for no. Fitting puts this together."""

    thresholds: Tensor  # (classes,) the logit from which a class is taken to happen

    def __init__(self, *, classifiers: Sequence[Classifier]) -> None:
        super().__init__()
        self.classifiers = nn.ModuleList(classifiers)

    @staticmethod
    def of(classifier: Classifier, count: int) -> OneEach:
        return OneEach(classifiers=[classifier.fresh() for _ in range(count)])

    @property
    def members(self) -> list[Classifier]:
        return [one for one in self.classifiers if isinstance(one, Classifier)]

    @property
    def gives_probabilities(self) -> bool:  # type: ignore[override]
        return self.members[0].gives_probabilities

    @property
    def differentiable(self) -> bool:
        return self.members[0].differentiable

    def fit(
        self,
        encoded: Encoded,
        labels: Tensor,
        *,
        groups: Sequence[int] | None = None,
        seed: int = 0,
        workers: int = 1,
    ) -> None:
        """``labels`` is ``(clips, classes)`` and true where a class happens. Each has both answers."""
        thresholds = []
        for classifier, answers in zip(self.members, labels.long().T, strict=True):
            classifier.fit(encoded, answers, groups=groups, seed=seed, workers=workers)
            thresholds.append(_best_threshold(*classifier.held_out) if classifier.held_out else 0.0)
        self.register_buffer("thresholds", torch.tensor(thresholds, device=labels.device))

    def forward(self, encoded: Encoded) -> Tensor:
        return torch.cat([classifier(encoded).diff(dim=1) for classifier in self.members], dim=1)


def fresh_like(classifier: Classifier) -> Classifier:
    """An unfitted copy of the classifier, or of the kind that it wraps."""
    return (classifier.members[0] if isinstance(classifier, OneEach) else classifier).fresh()


def _best_threshold(logits: Tensor, answers: Tensor) -> float:
    """That with the best F1 on held-out clips; of equally good ones, the nearest to even odds."""
    claimed, actual = logits.diff(dim=1).cpu() >= _TRIED, answers.bool().cpu()[:, None]
    f1 = 2 * (claimed & actual).sum(0) / (claimed.sum(0) + actual.sum()).clamp(min=1)
    return float(_TRIED[(f1 - 1e-3 * _TRIED.abs()).argmax()])
