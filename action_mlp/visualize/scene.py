"""What an explanation is made of: a model's reading of one clip, and the parts that show it."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from action_mlp.core.clips import Label
from action_mlp.core.features import Features
from action_mlp.extract.base import Frames
from action_mlp.io.inputs import Video
from action_mlp.recognizer import ActionRecognizer
from action_mlp.visualize.canvas import Canvas


@dataclass(frozen=True)
class Scene:
    model: ActionRecognizer
    features: Features  # with the annotators' sets, unless there is a problem
    predicted: int | None  # index into model.classes
    problem: str | None
    labels: Sequence[Label] = ()
    declined: bool = False

    @staticmethod
    def of(model: ActionRecognizer, video: Video) -> Scene:
        features = model.extract(video)
        if problem := model.chain.obstacle(model.extraction.problem(features)):
            return Scene(model, features, None, problem)
        (features,) = model.chain.annotated([features])
        scored = model.chain.score([features], decline=True)
        (prediction,) = model.chain.decision.predictions(scored, model.classes)
        return Scene(
            model, features, int(scored.scores.argmax()), None, prediction.labels, prediction.declined
        )

    @property
    def verdict(self) -> str:
        if self.declined:
            nearest = self.model.classes[self.predicted or 0]
            return f"No prediction: unlike the training clips (nearest: {nearest})"
        if not self.labels:
            return f"No prediction: {self.problem or 'no class reaches its threshold'}"
        return f"Predicted: {', '.join(map(str, self.labels))}"

    def per_frame(self, frame: Tensor, weights: Tensor | None = None) -> Tensor:
        """``(frames,)`` sums of the rows' weights, for a :class:`Strip`; or their counts."""
        return torch.bincount(frame.long(), weights, self.features.info.frame_count).float()


@dataclass(frozen=True)
class Moment:
    """The frame that is being drawn, counted as feature rows count."""

    index: int
    around: Frames  # from one frame before it to two after, as far as the clip has them

    @property
    def at(self) -> int:
        """Its place in ``around``."""
        return self.index - self.around.start


Layer = Callable[[Canvas, Moment], None]


@dataclass(frozen=True)
class Panel:
    """The frame with layers drawn on it, the first lowest.

    Args:
        frames: Ascending: those on which the layers have something to show. Others are left bare.
        hold: For so many frames the picture of such a frame stays up, if no other follows.
    """

    title: str
    layers: Sequence[Layer]
    frames: Sequence[int]
    hold: float = 1

    def source(self, index: int) -> int | None:
        """The frame whose layers are on show at ``index``."""
        before = bisect_right(self.frames, index)
        return self.frames[before - 1] if before and index - self.frames[before - 1] < self.hold else None


@dataclass(frozen=True)
class Strip:
    """A graph under the panels, over the whole clip: orange above zero and blue below."""

    title: str
    values: Tensor  # (frames,)


@dataclass(frozen=True)
class Note:
    """A line of text under the predicted label."""

    text: str


Part = Panel | Strip | Note
