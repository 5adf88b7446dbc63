"""What a model learns about timelines from labelled recordings."""

from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp.classify.base import Classifier
from action_mlp.classify.linear_svm import LinearSVM
from action_mlp.classify.one_each import OneEach, fresh_like
from action_mlp.core.stage import Stage


class TrainedTimeline(Stage):
    """A second classifier, of windows, and how long each behaviour lasts and what follows it.

    A band is a set of choices that exclude each other. There is one, of all classes and then no label; or,
    where behaviours overlap, one for each class, of yes and no.
    """

    choices: Tensor  # (logits,) the class of each of the classifier's logits; one past the last is no label
    durations_s: Tensor  # (bands, choices) the mean of a bout
    shares: Tensor  # (bands, choices) of the labelled time
    changes: Tensor  # (bands, choices, choices) how likely a bout of the one is followed by the other
    still: Tensor | None  # (logits,) those that a motionless window may have, if some class is still

    def __init__(self, *, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier
        self.register_buffer("still", None)

    @property
    def remembers(self) -> bool:
        """Whether the classifier is also told what came before. It must weigh its terms itself."""
        return isinstance(fresh_like(self.classifier), LinearSVM)

    def require_sound(self, class_count: int) -> None:
        bands, choices = (class_count, 2) if isinstance(self.classifier, OneEach) else (1, class_count + 1)
        shapes = self.choices.ndim, self.durations_s.shape, self.shares.shape, self.changes.shape
        if shapes != (1, (bands, choices), (bands, choices), (bands, choices, choices)) or not (
            set(self.choices.tolist()) <= set(range(class_count + 1))
            and all(values.min() > 0 for values in (self.durations_s, self.shares, self.changes))
        ):
            raise InputError("its trained timeline does not fit its classes")
