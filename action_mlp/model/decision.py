"""From a classifier's logits to scores, and to one label, several or none."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from action_mlp.core.clips import Label
from action_mlp.core.stage import Stage
from action_mlp.model.familiarity import Familiarity


@dataclass(frozen=True)
class Prediction:
    """A label with a score for each class; or no label, and the reason.

    A video that could not be scored has equal scores. One that was scored and then declined keeps its own.

    Example:
        >>> Prediction("wave", {"wave": 0.9, "walk": 0.1}).labels
        ['wave']
    """

    label: Label | None
    scores: dict[Label, float]
    reason: str | None = None
    readable: bool = True  # false if the video itself is broken
    declined: bool = False  # true if it was scored, but is unlike the training clips
    # Only if classes can happen at once: those that reach their own thresholds, even if it was declined.
    chosen: Sequence[Label] | None = None

    @property
    def labels(self) -> list[Label]:
        """All that happens in the video, the best first."""
        return [] if self.label is None else list(self.chosen or [self.label])


@dataclass(frozen=True)
class Scored:
    """What a model makes of a batch of clips."""

    scores: Tensor  # (B, classes); equal where a clip has a problem
    problems: Sequence[str | None]  # why a clip cannot be classified, if so
    doubts: Sequence[str | None]  # why it is unlike the training clips, if so, and if that was asked
    thresholds: Tensor | None = None  # (classes,) if classes can happen at once: the score that each needs


class Decision(Stage):
    """Picks the best class or, if classes can happen at once, all that reach their thresholds.

    Args:
        familiarity: Declines clips that are unlike the training clips. Without it, none is declined.

    Example:
        >>> import torch
        >>> Decision()(torch.zeros(1, 2), calibrated=True)
        tensor([[0.5000, 0.5000]])
    """

    still: Tensor | None  # (classes,) those that a motionless clip may be of, if there are any

    def __init__(self, *, familiarity: Familiarity | None = None) -> None:
        super().__init__()
        self.familiarity = familiarity
        self.register_buffer("still", None)

    def forward(self, logits: Tensor, *, calibrated: bool) -> Tensor:
        """``(B, classes)`` scores: probabilities if the logits are calibrated, and else the logits."""
        return logits.softmax(1) if calibrated else logits

    def predictions(
        self, scored: Scored, classes: Sequence[Label], threshold: float = 0.0
    ) -> list[Prediction]:
        """A clip in which no class reaches ``threshold`` is unknown."""
        predictions = []
        for row, problem, doubt in zip(scored.scores.tolist(), scored.problems, scored.doubts, strict=True):
            scores, best, reason = dict(zip(classes, row, strict=True)), max(row), problem or doubt
            ranked, chosen = sorted(classes, key=lambda name: -scores[name]), None
            if threshold and not reason and best < threshold:
                reason = f"unknown: the best probability is {best:.3f}, under {threshold:g}"
            if scored.thresholds is not None:
                needed = dict(zip(classes, scored.thresholds.clamp(min=threshold).tolist(), strict=True))
                ranked = chosen = [name for name in ranked if scores[name] >= needed[name]]
                reason = reason or (None if chosen else "no class reaches its threshold")
            label = None if reason else ranked[0]
            predictions.append(Prediction(label, scores, reason, declined=bool(doubt), chosen=chosen))
        return predictions
