"""The interfaces of the stages that are fitted on features."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from action_mlp._util.threads import map_threads
from action_mlp.core.encoded import Encoded
from action_mlp.core.features import Features, FeatureSet
from action_mlp.core.stage import Stage


@dataclass(frozen=True)
class TrainingSet:
    """A fold's training clips. Every class has a clip, and every clip has usable motion.

    Example:
        >>> training = TrainingSet(clips=[], labels=[0, 1, 0], groups=[0, 0, 1])
        >>> training.class_count, training.members(0)
        (2, [0, 2])
    """

    clips: Sequence[Features]  # read from the cache at each access: take what you need, keep no clip
    labels: Sequence[int]  # 0 .. class_count - 1
    groups: Sequence[int]  # clips of one person or source share a number
    seed: int = 0
    workers: int = 1

    @property
    def class_count(self) -> int:
        return max(self.labels) + 1

    def members(self, label: int) -> list[int]:
        """The indices of one class's clips."""
        return [i for i, own in enumerate(self.labels) if own == label]

    def map[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Do independent pieces of work side by side."""
        return map_threads(work, items, self.workers)


class Fitted(Stage):
    """A stage that learns from a fold's features."""

    @property
    def reads(self) -> tuple[str, ...]:
        """The feature sets that it is given. Nothing else is loaded, or enters its cache key."""
        raise NotImplementedError

    @property
    def uses_labels(self) -> bool:
        return True

    def fit(self, training: TrainingSet) -> None:
        """Learn, into buffers. The default learns nothing."""


class Annotator(Fitted):
    """Derives a further feature set, such as each row's word, which is cached like any other.

    Example:
        >>> class Early(Annotator):
        ...     name, reads = "early", ("tracks",)
        ...     def forward(self, features):
        ...         return features["tracks"][features["tracks"].frame < 10]
    """

    name: ClassVar[str]  # of the feature set that it adds

    def forward(self, features: Features) -> FeatureSet:
        raise NotImplementedError

    def batch(self, clips: Sequence[Features]) -> list[FeatureSet]:
        """:meth:`forward` for several clips. Override it to work on them together."""
        return [self(features) for features in clips]

    @property
    def knows_training_clips(self) -> bool:
        """Whether it does better on those than on new clips, which would mislead the later stages."""
        return False

    def of_training_clip(self, features: Features, clip: int) -> FeatureSet:
        """If so, they are fitted on these rows: those of the clip at this place, as if it were new."""
        raise NotImplementedError


class Encoder(Fitted):
    """Turns one clip's features into rows of vectors.

    The model fits and applies the encoder's annotators first, in the order in which they were
    assigned, so :meth:`fit` and :meth:`forward` find their sets among the features.

    Example:
        >>> from action_mlp.core import Block
        >>> class MeanFlow(Encoder):
        ...     reads = ("tracks",)
        ...     def forward(self, features):
        ...         mean = features["tracks"].channels["hof"].float().mean(0, keepdim=True)
        ...         return Encoded.of_clips([Block("motion/hof", mean)])
    """

    signed: ClassVar[bool] = False  # whether components can be negative
    per_class: ClassVar[bool] = False  # whether blocks can have an owner
    keeps_annotations: ClassVar[bool] = True  # whether the annotators' sets are worth caching

    @property
    def annotators(self) -> list[Annotator]:
        return [child for child in self.children() if isinstance(child, Annotator)]

    def forward(self, features: Features) -> Encoded:
        raise NotImplementedError

    def batch(self, clips: Sequence[Features]) -> Encoded:
        """:meth:`forward` for several clips. Override it to work on them together."""
        return Encoded.concat([self(features) for features in clips])
