"""Checking the labels and groups that callers hand over."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Label


def label_sets(videos: Sequence[object], labels: Any) -> list[list[Label]]:
    sets = [list(own) if isinstance(own, list | tuple | set | frozenset) else [own] for own in labels]
    if len(sets) != len(videos):
        raise InputError(f"got {len(videos)} videos but {len(sets)} labels")
    given = [label for own in sets for label in own]
    checked = iter(one_for_each(given, given, "labels"))
    return [sorted({next(checked) for _ in own}) for own in sets]


def one_for_each(videos: Sequence[object], values: Any, name: str) -> list[Label]:
    plain: list[Any] = [value.item() if isinstance(value, Tensor | np.generic) else value for value in values]
    if len(plain) != len(videos):
        raise InputError(f"got {len(videos)} videos but {len(plain)} {name}")
    if not any(all(isinstance(value, kind) for value in plain) for kind in (str, int)):
        raise InputError(f"{name} must be all strings or all whole numbers")
    return plain
