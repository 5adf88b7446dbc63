"""What all data modules of labelled clips share: their groups, and the protocol that suits them."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data import protocols
from action_mlp.data.clips import LabelledClip
from action_mlp.data.copies import with_copies_marked
from action_mlp.data.groups import group_numbers, with_groups
from action_mlp.data.loaders import ClipLoaders

log = logging.getLogger(__name__)


def as_path(value: str | Path) -> Path:
    return Path(str(value)).expanduser()  # Hydra reads a folder called 2024 as a number


def optional_path(value: str | Path | None) -> Path | None:
    return None if value is None else as_path(value)


class ClipDataModule(ClipLoaders):
    """A data set of labelled clips. Subclasses say how to find them.

    After :meth:`setup`, ``clips`` lists them and ``group_source`` says where their groups came from.
    ``background_label`` names the class of other movement, if there is one, and ``reviewed`` lists the
    spans in which everything that happens is labelled.

    Args:
        root: Where the clips are.
        test_root: Further clips, laid out alike, to test on.
        group_pattern: A regular expression whose first bracket finds the group in a file name.
        loading: How a ``Trainer`` is served; see :class:`ClipLoaders`.

    Example:
        >>> class Listed(ClipDataModule):
        ...     def find(self, root):
        ...         return [LabelledClip(Segment(root / f"{name}.mp4"), name) for name in ("sit", "run")]
        >>> data = Listed("clips", batch_size=4)
        >>> data.setup()
        >>> data.classes
        ['run', 'sit']
    """

    averages_folds: ClassVar[bool] = False  # whether the official scores are means over the folds

    def __init__(
        self,
        root: str | Path,
        *,
        test_root: str | Path | None = None,
        group_pattern: str | None = None,
        **loading: Any,
    ) -> None:
        super().__init__(**loading)
        self.root = as_path(root)
        self.test_root = optional_path(test_root)
        self.group_pattern = group_pattern
        self.clips: list[LabelledClip] = []
        self.group_source: str | None = None
        self.background_label: str | None = None
        self.reviewed: list[Segment] = []

    def find(self, root: Path) -> list[LabelledClip]:
        raise NotImplementedError

    def setup(self, stage: str | None = None) -> None:
        clips = self._found(self.root)
        if self.test_root is not None:
            clips += [replace(clip, test=True) for clip in self._found(self.test_root)]
        clips, self.group_source = with_groups(clips, self.group_pattern)
        self.clips = with_copies_marked(clips)

    def untestable_classes(self) -> list[str]:
        """Those with one group or clip, which no fold can both train on and test."""
        groups = defaultdict(set)
        for clip, group in zip(self.clips, group_numbers(self.clips), strict=True):
            groups[clip.label].add(group)
        return sorted(label for label in groups if len(groups[label]) == 1)

    def resolve(self, protocol: protocols.Protocol) -> protocols.Protocol:
        """The protocol that applies to these clips. Clips set aside for testing are never trained on."""
        if isinstance(protocol, protocols.NoTest):
            return protocol
        if any(clip.test for clip in self.clips):
            if not isinstance(protocol, protocols.Auto | protocols.Official | protocols.GivenSplit):
                log.warning("protocol=%s is not used: the data come with their own test clips", protocol.name)
            return protocols.GivenSplit()
        if isinstance(protocol, protocols.Auto):
            protocol = (protocols.GroupKFold if self.group_source else protocols.KFold)(protocol.folds)
        if protocol == protocols.LeaveOneGroupOut() or isinstance(protocol, protocols.KFold):
            self._check_rare_classes()
        if not isinstance(protocol, protocols.Official):
            return protocol
        if self.official is None:
            raise InputError("this data set has no official protocol; choose another, or set data=")
        return self.official

    def _check_rare_classes(self) -> None:
        if not (rare := ", ".join(self.untestable_classes())):
            return
        if len(self.classes) == 2:  # the fold that tests it would train on one class
            raise InputError(
                f"{self.root}: folds need two groups or recordings of each class, but there is one of "
                f"{rare}; add clips, give a split, or train without testing with protocol=none"
            )
        log.warning("There is one group or recording of %s, so folds cannot get those clips right", rare)

    def _found(self, root: Path) -> list[LabelledClip]:
        clips = self.find(root)
        if not clips:
            raise InputError(f"{root}: found no labelled videos (one folder a class is expected by default)")
        return clips
