"""The data modules of folders, files of labels and the public data sets."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from action_mlp._util.errors import InputError, require_choice, require_positive
from action_mlp.data import protocols
from action_mlp.data.clip_module import ClipDataModule, as_path, optional_path
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats import kth, layouts, mpii, split_files
from action_mlp.data.formats.annotation import Names, Reading, as_names
from action_mlp.data.formats.label_files import LabelFile
from action_mlp.data.gaps import with_background
from action_mlp.data.labels import labelled_clips


class FolderDataModule(ClipDataModule):
    """One folder a class; or files of labels: tables, and the exports of BORIS, ELAN and Label Studio.

    ``root`` and ``test_root`` may be lists. After :meth:`setup`, ``label_files`` says what each one held.

    Args:
        videos: The folder under which videos are found by name.
        background: The recordings are fully labelled, so the gaps between their intervals join this class.
            ``True`` names it ``background``, which is the background class without this setting too.
        tiers: Use only these tiers. So too ``subjects`` and ``labels``.
        merge: New labels, and those that each one replaces.
        columns: Meanings such as ``label``, ``start_ms`` or ``ignore``, and the titles that have them.
        fps: The rate of videos that have none.
        label_fps: The rate at which Label Studio counted frames.
        point_s: A point event becomes an interval of this length around it.

    Example:
        >>> data = FolderDataModule(["boris.tsv", "more.eaf"], merge={"run": ["trot", "gallop"]})
        >>> data.root.name
        'boris.tsv'
    """

    def __init__(
        self,
        root: str | Path | Sequence[str | Path],
        *,
        test_root: str | Path | Sequence[str | Path] | None = None,
        group_pattern: str | None = None,
        videos: str | Path | None = None,
        background: bool | str = False,
        tiers: Names | None = None,
        subjects: Names | None = None,
        labels: Names | None = None,
        merge: Mapping[str, Names] | None = None,
        columns: Mapping[str, Names] | None = None,
        fps: float | None = None,
        label_fps: float | None = None,
        point_s: float = 1.0,
        **loading: Any,
    ) -> None:
        self.roots, self.test_roots = (
            [as_path(one) for one in as_names(given)] for given in (root, test_root)
        )
        if not self.roots:
            raise InputError("data.root names no folder or file")
        first_test = self.test_roots[0] if self.test_roots else None
        super().__init__(self.roots[0], test_root=first_test, group_pattern=group_pattern, **loading)
        self.background = background
        self.label_files: list[LabelFile] = []
        self.reading = Reading.of(
            tiers=tiers,
            subjects=subjects,
            labels=labels,
            merge=merge,
            columns=columns,
            videos=optional_path(videos),
            fps=fps,
            label_fps=label_fps,
            point_s=point_s,
        )

    def setup(self, stage: str | None = None) -> None:
        self.label_files = []
        super().setup(stage)
        rows = (row for file in self.label_files for row in file.chosen)
        whole = {row.path for row in rows if not row.suggested} if self.background else set()
        self.clips, self.reviewed, self.background_label = with_background(self.clips, self.background, whole)

    def find(self, root: Path) -> list[LabelledClip]:
        training = root is self.root
        clips, files = labelled_clips(
            self.roots if training else self.test_roots, self.reading, checked=training
        )
        self.label_files += files
        return clips


class _ThreeSplitsDataModule(ClipDataModule):
    """Sets aside the test clips of an official ``split``. ``annotations`` is the lists' folder."""

    def __init__(
        self,
        root: str | Path,
        *,
        test_root: str | Path | None = None,
        group_pattern: str | None = None,
        annotations: str | Path | None = None,
        split: int = 1,
        **loading: Any,
    ) -> None:
        super().__init__(root, test_root=test_root, group_pattern=group_pattern, **loading)
        require_choice("data.split", split, (1, 2, 3))
        self.annotations = optional_path(annotations)
        self.split = split


class UCF101DataModule(_ThreeSplitsDataModule):
    """UCF101, with the test clips of the official ``split``. ``annotations`` is the folder of its lists.

    Example:
        >>> UCF101DataModule("ucf101", split=2, batch_size=16).split
        2
    """

    def find(self, root: Path) -> list[LabelledClip]:
        return split_files.ucf101(root, self.annotations, self.split)


class HMDB51DataModule(_ThreeSplitsDataModule):
    """HMDB51, with the test clips of the official ``split``. ``annotations`` is the folder of its lists.

    Example:
        >>> HMDB51DataModule("hmdb51", annotations="splits", frames=8).split
        1
    """

    def find(self, root: Path) -> list[LabelledClip]:
        return split_files.hmdb51(root, self.annotations, self.split)


class WeizmannDataModule(ClipDataModule):
    """The Weizmann actions. File names give the class and the person.

    Example:
        >>> Path("daria_bend.avi").touch()
        >>> data = WeizmannDataModule(".")
        >>> data.setup()
        >>> [(clip.label, clip.group) for clip in data.clips]
        [('bend', 'daria')]
    """

    official = protocols.LeaveOneGroupOut()

    def find(self, root: Path) -> list[LabelledClip]:
        return layouts.weizmann(root)


class UCF11DataModule(ClipDataModule):
    """UCF11. ``subset`` keeps the 1,168 clips of the original study.

    Example:
        >>> UCF11DataModule("ucf11", subset=False).official.name
        'leave_one_group_out'
    """

    official = protocols.LeaveOneGroupOut()

    def __init__(
        self,
        root: str | Path,
        *,
        test_root: str | Path | None = None,
        group_pattern: str | None = None,
        subset: bool = True,
        **loading: Any,
    ) -> None:
        super().__init__(root, test_root=test_root, group_pattern=group_pattern, **loading)
        self.subset = subset

    def find(self, root: Path) -> list[LabelledClip]:
        return layouts.ucf11(root, subset=self.subset)


class MPIICookingDataModule(ClipDataModule):
    """MPII Cooking: intervals of long recordings, grouped by subject.

    Args:
        annotations: The table of intervals, if it is not under ``root``.
        background: Whether background activity is a class.
        min_frames: Shorter intervals are widened to this.

    Example:
        >>> MPIICookingDataModule("mpii", background=True).background_label
        'Background activity'
    """

    official = protocols.LeaveOneGroupOut(only=mpii.TEST_SUBJECTS)
    averages_folds = True

    def __init__(
        self,
        root: str | Path,
        *,
        test_root: str | Path | None = None,
        group_pattern: str | None = None,
        annotations: str | Path | None = None,
        background: bool = False,
        min_frames: int = 16,
        **loading: Any,
    ) -> None:
        super().__init__(root, test_root=test_root, group_pattern=group_pattern, **loading)
        require_positive(min_frames=min_frames)
        self.annotations = optional_path(annotations)
        self.background = background
        self.background_label = "Background activity" if background else None
        self.min_frames = min_frames

    def find(self, root: Path) -> list[LabelledClip]:
        return mpii.mpii_cooking(
            root, self.annotations, background=self.background, min_frames=self.min_frames
        )


class KTHDataModule(ClipDataModule):
    """KTH. The official split tests on nine people; the training and validation people train.

    Example:
        >>> len(KTHDataModule("kth").official.test)
        9
    """

    official = protocols.HeldOutGroups(kth.TEST_PEOPLE)

    def __init__(
        self,
        root: str | Path,
        *,
        test_root: str | Path | None = None,
        group_pattern: str | None = None,
        annotations: str | Path | None = None,
        **loading: Any,
    ) -> None:
        super().__init__(root, test_root=test_root, group_pattern=group_pattern, **loading)
        self.annotations = optional_path(annotations)

    def find(self, root: Path) -> list[LabelledClip]:
        return kth.kth(root, self.annotations)
