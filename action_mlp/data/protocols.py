"""Ways to split a data set. None of them puts a known group on both sides."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from action_mlp._util.errors import InputError, require_not_negative
from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.groups import group_name, group_numbers

_TOO_FEW = (
    "too few groups or recordings to hold any out; "
    "set test clips aside with a manifest's split column, or train without testing with protocol=none"
)
_HOLDOUT_TRIES = 20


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
        require_not_negative(seed=seed)
        groups = group_numbers(clips)
        _, labels, sizes = np.unique([clip.label for clip in clips], return_inverse=True, return_counts=True)
        count = min(self.folds, len(set(groups)), int(sizes.max(initial=0)))
        if count < 2:
            raise InputError(_TOO_FEW)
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
    only: Sequence[str] | str | None = None

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        _require_groups(clips, self.name)
        groups = [group_name(clip) for clip in clips]
        if len(set(groups)) < 2:
            raise InputError(f"protocol={self.name} needs at least two groups")
        wanted = set(groups) if self.only is None else _test_groups(clips, self.only)
        return [_fold(name, [group == name for group in groups]) for name in sorted(wanted)]


@dataclass(frozen=True)
class HeldOutGroups(Protocol):
    """One split that tests on the named groups and trains on the rest."""

    name = "held_out_groups"
    test: Sequence[str]

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        _require_groups(clips, self.name)
        wanted = _test_groups(clips, self.test)
        return [_two_sided([clip.group in wanted for clip in clips])]


@dataclass(frozen=True)
class Holdout(Protocol):
    """One split that tests on about ``test_fraction`` of each class.

    Having every class on both sides counts for more than meeting the fraction.
    """

    name = "holdout"
    test_fraction: float = 0.25

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        if not 0 < self.test_fraction < 1:
            raise InputError(f"protocol.test_fraction must lie between 0 and 1, got {self.test_fraction}")
        require_not_negative(seed=seed)
        groups = group_numbers(clips)
        if len(set(groups)) < 2:
            raise InputError(_TOO_FEW)
        classes, labels = np.unique([clip.label for clip in clips], return_inverse=True)
        counts = np.zeros((max(groups) + 1, len(classes)), int)
        np.add.at(counts, (np.array(groups), labels), 1)
        in_one_group = np.count_nonzero(np.count_nonzero(counts, axis=0) == 1)
        rng = np.random.default_rng(seed)
        tries = []
        for _ in range(_HOLDOUT_TRIES):  # groups that mix classes can trap one search
            cost, tested = self._search(counts, rng)
            tries.append((cost, tested))
            if cost[:3] == (0, 0, in_one_group):
                break
        _, tested = min(tries, key=lambda found: found[0])
        return [_fold("holdout", tested[groups].tolist())]

    def _search(self, counts: np.ndarray, rng: np.random.Generator) -> tuple[tuple[float, ...], np.ndarray]:
        """Move groups across in random order while that helps. ``counts`` is ``(groups, classes)``."""
        sizes = counts.sum(0)

        def cost(test: np.ndarray) -> tuple[float, ...]:
            """In order of weight: an empty side, untrained classes, untested classes, the shares' error."""
            error = ((test - self.test_fraction * sizes) ** 2 / sizes).sum()
            return test.sum() in (0, sizes.sum()), (test == sizes).sum(), (test == 0).sum(), error

        tested, test = np.zeros(len(counts), bool), np.zeros_like(sizes)
        best, before = cost(test), None
        while best != before:
            before = best
            for group in rng.permutation(len(counts)):
                moved = test - counts[group] if tested[group] else test + counts[group]
                if (new := cost(moved)) < best:
                    best, test, tested[group] = new, moved, not tested[group]
        return best, tested


class GivenSplit(Protocol):
    """Tests on the clips that the data set or the user set aside."""

    name = "given_split"

    def split(self, clips: Sequence[LabelledClip], seed: int) -> list[Fold]:
        return [_two_sided([clip.test for clip in clips])]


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


def _two_sided(tested: Sequence[bool]) -> Fold:
    fold = _fold("test", tested)
    if not fold.train or not fold.test:
        raise InputError(f"the split leaves no readable {'test' if fold.train else 'training'} clips")
    return fold


def _test_groups(clips: Sequence[LabelledClip], names: Sequence[str] | str) -> set[str]:
    # A command line gives one name without brackets, and a name of digits as a number.
    wanted = {str(names)} if isinstance(names, str | int) else set(map(str, names))
    if not wanted:
        raise InputError("the list of test groups is empty")
    present = sorted({clip.group for clip in clips if clip.group is not None})
    if missing := sorted(wanted.difference(present)):
        raise InputError(
            f"no readable clips in these test groups: {', '.join(missing)} "
            f"(the groups are named like {', '.join(present[:3])})"
        )
    return wanted


def _require_groups(clips: Sequence[LabelledClip], name: str) -> None:
    if all(clip.group is None for clip in clips):
        raise InputError(f"protocol={name} needs groups: set data.group_pattern, or use a manifest's column")
