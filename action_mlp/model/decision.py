"""From a classifier's logits to scores, and to one label, several or none."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from action_mlp.core.clips import Label
from action_mlp.core.stage import Stage


@dataclass(frozen=True)
class Prediction:
    """A label with a score for each class; or no label, and the reason.

    A video that could not be scored has equal scores. One that was scored and then declined keeps its own.
    """

    label: Label | None
    scores: dict[Label, float]
    reason: str | None = None
    readable: bool = True  # false if the video itself is broken

    @property
    def labels(self) -> list[Label]:
        """All that happens in the video, the best first."""
        return [] if self.label is None else [self.label]


@dataclass(frozen=True)
class Scored:
    """What a model makes of a batch of clips."""

    scores: Tensor  # (B, classes); equal where a clip has a problem
    problems: Sequence[str | None]  # why a clip cannot be classified, if so


class Decision(Stage):
    """Picks the best class."""

    def forward(self, logits: Tensor, *, calibrated: bool) -> Tensor:
        """``(B, classes)`` scores: probabilities if the logits are calibrated, and else the logits."""
        return logits.softmax(1) if calibrated else logits

    def predictions(
        self, scored: Scored, classes: Sequence[Label], threshold: float = 0.0
    ) -> list[Prediction]:
        """A clip in which no class reaches ``threshold`` is unknown."""
        predictions = []
        for row, reason in zip(scored.scores.tolist(), scored.problems, strict=True):
            best = max(row)
            if threshold and not reason and best < threshold:
                reason = f"unknown: the best probability is {best:.3f}, under {threshold:g}"
            label = None if reason else classes[row.index(best)]
            predictions.append(Prediction(label, dict(zip(classes, row, strict=True)), reason))
        return predictions
