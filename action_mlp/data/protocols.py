"""Ways to split a data set. None of them puts a known group on both sides."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.groups import group_numbers
from action_mlp.errors import InputError


class Protocol:
    name: ClassVar[str]

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        raise NotImplementedError


@dataclass(frozen=True)
class KFold(Protocol):
    """Folds with like shares of each class. With too few groups or clips, there are fewer folds."""

    name = "kfold"
    folds: int = 5

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        if self.folds < 2:
            raise InputError(f"protocol.folds must be at least 2, got {self.folds}")
        groups = group_numbers(clips)
        _, labels, sizes = np.unique([clip.label for clip in clips], return_inverse=True, return_counts=True)
        count = min(self.folds, len(set(groups)), sizes.max())
        if count < 2:
            raise InputError("too few groups or clips to hold any out; protocol=none trains without testing")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # rare classes are allowed
            splits = StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(
                labels, labels, groups
            )
            filled = [(train.tolist(), test.tolist()) for train, test in splits if len(test)]
        return [Fold(str(number), *sides) for number, sides in enumerate(filled, 1)]


class GroupKFold(KFold):
    """:class:`KFold` that insists on knowing the groups."""

    name = "group_kfold"

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        _require_groups(clips, self.name)
        return super().split(clips, seed)


@dataclass(frozen=True)
class LeaveOneGroupOut(Protocol):
    """One fold a group, or a fold for each of the groups named in ``only``."""

    name = "leave_one_group_out"
    only: Sequence[str] | None = None

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        _require_groups(clips, self.name)
        groups = group_numbers(clips)
        names = {
            number: clip.group or str(clip.video.path) for number, clip in zip(groups, clips, strict=True)
        }
        if len(names) < 2:
            raise InputError(f"protocol={self.name} needs at least two groups")
        wanted = set(names.values() if self.only is None else map(str, self.only))
        if missing := wanted - set(names.values()):
            raise InputError(f"no readable clips in these test groups: {', '.join(sorted(missing))}")
        return [
            _fold(name, [group == number for group in groups])
            for number, name in sorted(names.items())
            if name in wanted
        ]


@dataclass(frozen=True)
class Holdout(Protocol):
    """One split that tests on about ``test_fraction`` of the clips."""

    name = "holdout"
    test_fraction: float = 0.25

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        if not 0 < self.test_fraction < 1:
            raise InputError(f"protocol.test_fraction must lie between 0 and 1, got {self.test_fraction}")
        parts = KFold(20).split(clips, seed)
        count = min(max(1, round(self.test_fraction * len(parts))), len(parts) - 1)
        # Evenly spaced parts, because a small class fills only a run of neighbouring ones.
        test = {i for k in range(count) for i in parts[k * len(parts) // count].test}
        return [_fold("holdout", [i in test for i in range(len(clips))])]


class GivenSplit(Protocol):
    """Tests on the clips that the data set or the user set aside."""

    name = "given_split"

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        fold = _fold("test", [clip.test for clip in clips])
        if not fold.train or not fold.test:
            raise InputError(f"the split leaves no readable {'test' if fold.train else 'training'} clips")
        return [fold]


class NoTest(Protocol):
    name = "none"

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        return []


class Official(Protocol):
    """Stands for the protocol that the data module calls its own."""

    name = "official"


@dataclass(frozen=True)
class Auto(Protocol):
    """Stands for the given split if there is one, else grouped folds, else plain folds."""

    name = "auto"
    folds: int = 5


def _fold(name: str, tested: Sequence[bool]) -> Fold:
    return Fold(name, np.flatnonzero(np.logical_not(tested)).tolist(), np.flatnonzero(tested).tolist())


def _require_groups(clips: Sequence[LabelledClip], name: str) -> None:
    if all(clip.group is None for clip in clips):
        raise InputError(f"protocol={name} needs groups: set data.group_pattern, or use a manifest's column")
