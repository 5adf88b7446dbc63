"""What a data set is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from action_mlp.core.clips import Segment


@dataclass(frozen=True)
class LabelledClip:
    video: Segment
    label: str
    group: str | None = None  # the person or source; a group is never on both sides of a split
    test: bool = False  # set aside for testing by the data set or the user
    copy_of: Path | None = None  # another video of the data set with the very same bytes
    gap: bool = False  # nobody labelled it: it lies between the labelled intervals of a recording
    others: Sequence[str] | None = None  # if behaviours overlap: those that it shows beside its label

    @property
    def labels(self) -> list[str]:
        return sorted([self.label, *(self.others or ())])

    @property
    def recording(self) -> Path:
        """The same for all segments and copies of a video."""
        return self.copy_of or self.video.path


@dataclass(frozen=True)
class Fold:
    """One split, as indices into the data set's clips."""

    name: str
    train: Sequence[int]
    test: Sequence[int]


def examples(clips: Sequence[LabelledClip]) -> list[Segment]:
    """The videos that somebody labelled, and that may be trained on."""
    return [clip.video for clip in clips if not clip.test and not clip.gap]
