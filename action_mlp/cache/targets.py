"""What a model is to learn from its training clips: which of them count, and which classes are still."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from action_mlp._util.errors import InputError
from action_mlp.cache.source import LabelledSource
from action_mlp.core.clips import Label
from action_mlp.encode.base import Encoder
from action_mlp.extract.base import NO_MOTION

log = logging.getLogger(__name__)


def still_classes(training: LabelledSource, encoder: Encoder, background: Label | None) -> set[Label]:
    """Those whose clips are motionless too often for a slip: two and most, or three and a quarter of all.

    The background counts only beside another still class. Blocks for each class are made of movement, so
    an encoder that gives them has no still class.
    """
    sizes, resting = Counter[Label](), Counter[Label]()
    for clip, labels in zip(training.features.clips, training.all_labels, strict=True):
        sizes.update(labels if clip.problem in (None, NO_MOTION) else ())
        resting.update(labels if clip.problem == NO_MOTION else ())
    still = {
        name
        for name, count in resting.items()
        if 2 * count > max(2, sizes[name]) or count >= max(3, sizes[name] / 4)
    }
    if encoder.per_class or still <= {background}:
        return set()
    return still | (resting.keys() & {background})


def training_problems(training: LabelledSource, still: set[Label]) -> list[str | None]:
    """Why each clip cannot be learnt from, if so. Having no motion is no reason in a still class."""
    return [
        None if clip.problem == NO_MOTION and still and still.issuperset(labels) else clip.problem
        for clip, labels in zip(training.features.clips, training.all_labels, strict=True)
    ]


def warn_of(videos: Sequence[object], problems: Sequence[str | None]) -> None:
    for video, problem in zip(videos, problems, strict=True):
        if problem:
            log.warning("Cannot use %s: %s", video, problem)


@dataclass(frozen=True)
class Targets:
    clips: LabelledSource  # those that can be learnt from
    classes: list[Label]
    still: list[bool]  # for each class

    @staticmethod
    def of(training: LabelledSource, encoder: Encoder, background: Label | None) -> Targets:
        still = still_classes(training, encoder, background)
        usable = training.subset([i for i, why in enumerate(training_problems(training, still)) if not why])
        sizes = Counter(label for labels in usable.all_labels for label in labels)
        classes = sorted(label for label, size in sizes.items() if size < len(usable.labels))
        if len(classes) < 2:
            raise InputError(
                f"training needs clips with usable motion in at least two classes, found {sorted(sizes)}"
                + ", and for each class a clip without it" * (len(sizes) > 1)
            )
        if training.label_sets is not None and encoder.per_class:
            raise InputError(
                f"some classes happen at once, which {type(encoder).__name__} cannot learn; use pipeline=fast"
            )
        if lost := {label for labels in training.all_labels for label in labels} - set(sizes):
            log.warning(
                "No training clip of %s has usable motion, so the model will not know it", sorted(lost)
            )
        if constant := sorted(set(sizes) - set(classes)):
            log.warning("Every training clip shows %s, so the model cannot learn it", constant)
        if single := [label for label, count in sizes.items() if count == 1]:
            log.warning("There is one usable training clip of %s, too few to learn from reliably", single)
        return Targets(usable, classes, [label in still for label in classes])

    @property
    def labels(self) -> list[int]:
        """Each clip's class index or, where classes happen at once, a number for its combination."""
        combinations = [tuple(sorted(labels)) for labels in self.clips.all_labels]
        numbers = {combination: i for i, combination in enumerate(sorted(set(combinations)))}
        return [numbers[combination] for combination in combinations]

    @property
    def answers(self) -> list[list[bool]] | None:
        """For each clip, whether it shows each class; ``None`` unless classes happen at once."""
        sets = self.clips.label_sets
        return None if sets is None else [[label in own for label in self.classes] for own in sets]
