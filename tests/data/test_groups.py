from pathlib import Path

import pytest

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.groups import group_numbers, lacking_groups, with_groups


def named(*names, group=None):
    return [LabelledClip(Segment(Path(name)), "run", group) for name in names]


@pytest.mark.parametrize(
    ("name", "group", "style"),
    [
        ("v_Archery_g08_c01.avi", "08", "UCF101"),
        ("v_walk_dog_12_05.mpg", "12", "UCF11"),
        ("person07_boxing_d1_uncomp.avi", "person07", "personNN"),
        ("Daria_bend.avi", "daria", "Weizmann"),
    ],
)
def test_well_known_names_give_groups(name, group, style):
    [clip], source = with_groups(named(name), None)

    assert (clip.group, source) == (group, f"{style}-style file names")


def test_other_names_give_none():
    assert with_groups(named("IMG_0001.mov"), None) == (named("IMG_0001.mov"), None)
    assert with_groups(named("IMG_0001.mov", "eli_run.avi"), None)[1] is None


def test_a_few_known_names_do_not_silence_the_warning():
    clips, source = with_groups(named("IMG_0001.mov", "eli_run.avi", "ido_run.avi"), None)

    assert "1 clips are named otherwise" in source
    assert lacking_groups(clips).startswith("No groups are known for 1 of the 3 clips")
    assert lacking_groups(clips[1:]) is None


@pytest.mark.parametrize(
    ("pattern", "group"), [(None, "listed"), (r"_(\w+)\.", "run"), ("^[a-z]+", "eli"), ("none", None)]
)
def test_a_pattern_outranks_the_list_which_outranks_the_name(pattern, group):
    [clip], _ = with_groups(named("eli_run.avi", group="listed"), pattern)

    assert clip.group == group


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", "not a regular expression"), (r"(\d)", "finds no group"), (r"(\d)?", "finds no group")],
)
def test_a_useless_pattern_is_refused(pattern, message):
    with pytest.raises(InputError, match=message):
        with_groups(named("a.avi"), pattern)


def test_segments_of_one_file_stay_together_without_groups():
    clips = [
        LabelledClip(Segment(Path(name), start), "run") for name, start in [("a", 0), ("b", 0), ("a", 50)]
    ]

    assert group_numbers([*clips, *named("c", group="a")]) == [1, 2, 1, 0]
