"""The interface of classifiers."""

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor

from action_mlp.core.encoded import Encoded
from action_mlp.core.stage import Stage


class Classifier(Stage):
    """Turns encoded clips into one logit a class. The largest wins, then the lowest index.

    Example:
        >>> import torch
        >>> class NearestMean(Classifier):
        ...     def fit(self, encoded, labels, *, groups=None, seed=0, workers=1):
        ...         means = [encoded.dense()[labels == label].mean(0) for label in labels.unique()]
        ...         self.register_buffer("means", torch.stack(means))
        ...     def forward(self, encoded):
        ...         return -torch.cdist(encoded.dense(), self.means)
    """

    takes_signed: ClassVar[bool] = True  # whether components may be negative
    takes_per_class: ClassVar[bool] = False  # whether it honours the owners of blocks
    gives_probabilities: ClassVar[bool] = False  # whether its logits are calibrated, so that their softmax is
    max_clips: ClassVar[int | None] = None  # that it can be fitted on

    # If a fit finds them out: the logits of clips that were held out of it, and their labels. Not stored.
    held_out: tuple[Tensor, Tensor] | None = None

    def fit(
        self,
        encoded: Encoded,
        labels: Tensor,
        *,
        groups: Sequence[int] | None = None,
        seed: int = 0,
        workers: int = 1,
    ) -> None:
        """Learn, into buffers. ``labels`` is ``(clips,)`` and holds every number from 0 to its maximum.

        Clips of one person or source share a number in ``groups``; inner folds keep them together.
        """
        raise NotImplementedError

    def forward(self, encoded: Encoded) -> Tensor:
        """``(clips, classes)`` float32. A clip's logits do not depend on the other clips."""
        raise NotImplementedError
