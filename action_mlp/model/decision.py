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
    """

    label: Label | None
    scores: dict[Label, float]
    reason: str | None = None
    readable: bool = True  # false if the video itself is broken
    declined: bool = False  # true if it was scored, but is unlike the training clips

    @property
    def labels(self) -> list[Label]:
        """All that happens in the video, the best first."""
        return [] if self.label is None else [self.label]


@dataclass(frozen=True)
class Scored:
    """What a model makes of a batch of clips."""

    scores: Tensor  # (B, classes); equal where a clip has a problem
    problems: Sequence[str | None]  # why a clip cannot be classified, if so
    doubts: Sequence[str | None]  # why it is unlike the training clips, if so, and if that was asked


class Decision(Stage):
    """Picks the best class.

    Args:
        familiarity: Declines clips that are unlike the training clips. Without it, none is declined.
    """

    def __init__(self, *, familiarity: Familiarity | None = None) -> None:
        super().__init__()
        self.familiarity = familiarity

    def forward(self, logits: Tensor, *, calibrated: bool) -> Tensor:
        """``(B, classes)`` scores: probabilities if the logits are calibrated, and else the logits."""
        return logits.softmax(1) if calibrated else logits

    def predictions(
        self, scored: Scored, classes: Sequence[Label], threshold: float = 0.0
    ) -> list[Prediction]:
        """A clip in which no class reaches ``threshold`` is unknown."""
        predictions = []
        for row, problem, doubt in zip(scored.scores.tolist(), scored.problems, scored.doubts, strict=True):
            best, reason = max(row), problem or doubt
            if threshold and not reason and best < threshold:
                reason = f"unknown: the best probability is {best:.3f}, under {threshold:g}"
            label = None if reason else classes[row.index(best)]
            predictions.append(
                Prediction(label, dict(zip(classes, row, strict=True)), reason, declined=bool(doubt))
            )
        return predictions
