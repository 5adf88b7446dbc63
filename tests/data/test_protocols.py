from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.protocols import GivenSplit, GroupKFold, HeldOutGroups, Holdout, KFold, LeaveOneGroupOut

seeds = st.integers(0, 1000)
pairs = st.tuples(st.sampled_from("abcd"), st.sampled_from("uvwxyz"))
# The fixed rows make two groups and a class of two clips, the least that can be split.
grouped = st.lists(pairs, max_size=25).map(lambda rows: clips_of([("a", "u"), ("a", "v"), *rows]))


def clips_of(rows):
    return [LabelledClip(Segment(Path(f"{i}.mp4")), label, group) for i, (label, group) in enumerate(rows)]


def classes_on_both_sides(clips, test):
    sides = [{clip.label for i, clip in enumerate(clips) if (i in test) == side} for side in (False, True)]
    return sides[0] & sides[1]


@pytest.mark.parametrize(
    "protocol", [KFold(3), GroupKFold(), LeaveOneGroupOut(), Holdout(), HeldOutGroups(["u"])]
)
@given(clips=grouped, seed=seeds)
def test_folds_share_no_group_lose_no_clip_and_repeat(protocol, clips, seed):
    folds = protocol.split(clips, seed)

    assert folds == protocol.split(clips, seed)
    for fold in folds:
        assert 0 < len(fold.test) < len(clips)
        assert sorted([*fold.train, *fold.test]) == list(range(len(clips)))
        assert not {clips[i].group for i in fold.train} & {clips[i].group for i in fold.test}


@pytest.mark.parametrize("protocol", [KFold(3), GroupKFold(), LeaveOneGroupOut()])
@given(clips=grouped, seed=seeds)
def test_every_clip_is_tested_once(protocol, clips, seed):
    assert sorted(i for fold in protocol.split(clips, seed) for i in fold.test) == list(range(len(clips)))


@pytest.mark.parametrize("protocol", [KFold(), Holdout()])
def test_the_seed_changes_the_split(protocol):
    clips = clips_of([("a", None), ("b", None)] * 20)

    assert protocol.split(clips, 0) != protocol.split(clips, 1)


@given(seed=seeds)
def test_folds_have_like_shares_of_each_class(seed):
    clips = clips_of([("a", None)] * 10 + [("b", None)] * 5)

    shares = [Counter(clips[i].label for i in fold.test) for fold in KFold().split(clips, seed)]

    assert shares == [{"a": 2, "b": 1}] * 5


@given(sizes=st.lists(st.integers(2, 30), min_size=1, max_size=5), fraction=st.floats(0.01, 0.99), seed=seeds)
def test_holdout_takes_its_share_of_each_class_and_leaves_some(sizes, fraction, seed):
    clips = clips_of((str(label), None) for label, size in enumerate(sizes) for _ in range(size))

    [fold] = Holdout(fraction).split(clips, seed)

    tested = Counter(clips[i].label for i in fold.test)
    for label, size in enumerate(sizes):
        assert abs(tested[str(label)] - min(max(fraction * size, 1), size - 1)) < 0.501


@settings(max_examples=100)
@given(clips=grouped, seed=seeds)
def test_holdout_has_every_class_on_both_sides_whenever_some_split_does(clips, seed):
    groups, classes = sorted({clip.group for clip in clips}), {clip.label for clip in clips}
    all_splits = (
        {i for i, clip in enumerate(clips) if sides[groups.index(clip.group)]}
        for sides in product((False, True), repeat=len(groups))
    )
    possible = any(classes_on_both_sides(clips, test) == classes for test in all_splits)

    [fold] = Holdout().split(clips, seed)

    assert (classes_on_both_sides(clips, fold.test) == classes) == possible


def test_holdout_trains_on_a_class_of_one_clip():
    [fold] = Holdout(0.9).split(clips_of([("rare", None), ("a", None), ("a", None)]), 0)

    assert 0 in fold.train


def test_two_groups_make_two_folds():
    assert len(GroupKFold(5).split(clips_of(product("ab", "uv")), 0)) == 2


@pytest.mark.parametrize("protocol", [KFold(), GroupKFold(), LeaveOneGroupOut(), Holdout(), GivenSplit()])
@pytest.mark.parametrize("rows", [[], [("a", None)], [("a", "u"), ("a", "u"), ("b", "u")]])
def test_too_little_data_is_refused(protocol, rows):
    with pytest.raises(InputError, match=r"too few|needs|leaves no"):
        protocol.split(clips_of(rows), 0)


@pytest.mark.parametrize(("only", "names"), [(["eli", 10], ["10", "eli"]), ("eli", ["eli"]), (10, ["10"])])
def test_only_picks_the_test_groups(only, names):
    folds = LeaveOneGroupOut(only).split(clips_of(product("ab", ["10", "eli", "ido"])), 0)

    assert [(fold.name, len(fold.train)) for fold in folds] == [(name, 4) for name in names]


@pytest.mark.parametrize(
    ("protocol", "seed", "message"),
    [
        (KFold(1), 0, "at least 2"),
        (KFold(), -1, "seed"),
        (Holdout(1), 0, "between 0 and 1"),
        (LeaveOneGroupOut(["w"]), 0, "test groups: w"),
        (LeaveOneGroupOut([]), 0, "empty"),
    ],
)
def test_bad_settings_are_refused(protocol, seed, message):
    with pytest.raises(InputError, match=message):
        protocol.split(clips_of(product("ab", "uv")), seed)
