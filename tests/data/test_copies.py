from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data import copies
from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.fold_module import FoldDataModule
from action_mlp.data.groups import group_numbers
from action_mlp.data.modules import FolderDataModule
from action_mlp.data.protocols import Auto, GivenSplit, Holdout, KFold, LeaveOneGroupOut
from action_mlp.model.fingerprint import file_digest
from tests.data.small_files import counting_images, place, set_up

CONTENTS = "aabbbcdefg"  # of the files 0.mp4 to 9.mp4


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    for number, content in enumerate(CONTENTS):
        (folder / f"{number}.mp4").write_text(content)
    return [folder / f"{number}.mp4" for number in range(len(CONTENTS))]


def marked(files, rows):
    """Rows are ``(file, start, group)``."""
    clips = [LabelledClip(Segment(files[file], start), "run", group) for file, start, group in rows]
    return copies.with_copies_marked(clips)


def test_only_files_of_equal_size_are_read(tmp_path, monkeypatch):
    for name, content in {
        "a": "xx",
        "b": "xy",
        "c": "xx",
        "long": "xxx",
        "empty": "",
        "empty too": "",
    }.items():
        (tmp_path / name).write_text(content)
    folders = [counting_images(tmp_path / name, [1, 2]) for name in ("d", "e")]
    read = []
    monkeypatch.setattr(copies, "file_digest", lambda path: read.append(path.name) or file_digest(path))

    found = copies.identical_videos([*sorted(tmp_path.iterdir()), tmp_path / "gone"])

    assert found == [[tmp_path / "a", tmp_path / "c"], folders]
    assert read == list("abcde")


@pytest.mark.parametrize(
    ("rows", "numbers"),
    [
        ([(0, 0, None), (5, 0, None), (1, 0, None)], [0, 1, 0]),
        ([(0, 0, None), (5, 0, "bob"), (1, 0, "ann")], [0, 1, 0]),
        ([(5, 0, "ann"), (5, 9, "bob"), (6, 0, "bob"), (7, 0, "cy")], [0, 0, 0, 1]),
        ([(0, 0, "ann"), (1, 0, "bob")], [0, 1]),
    ],
    ids=["copies", "a copy joins a group", "a shared recording", "copies do not chain groups"],
)
def test_what_shares_a_recording_shares_a_group(files, rows, numbers):
    assert group_numbers(marked(files, rows)) == numbers


@pytest.mark.parametrize("protocol", [KFold(3), Holdout(), LeaveOneGroupOut()])
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 7), st.integers(0, 2), st.sampled_from([None, *"uvw"])), max_size=12
    ),
    seed=st.integers(0, 1000),
)
def test_no_recording_or_group_is_on_both_sides_and_no_other_clip_is_lost(files, protocol, rows, seed):
    rows = [*rows, (8, 0, "y"), (9, 0, "z")]
    clips = marked(files, rows)

    for fold in protocol.split(clips, seed):
        tested = {CONTENTS[rows[i][0]] for i in fold.test}
        assert copies.leaking(clips, fold) == {i for i in fold.train if CONTENTS[rows[i][0]] in tested}
        assert not {rows[i][2] for i in fold.train} & {rows[i][2] for i in fold.test} - {None}


@given(rows=st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2), st.none())), seed=st.integers(0, 1000))
def test_without_groups_folds_keep_copies_together_and_so_train_on_them(files, rows, seed):
    assume(len({CONTENTS[file] for file, _, _ in rows}) > 1)
    clips = marked(files, rows)

    assert not any(copies.leaking(clips, fold) for fold in KFold().split(clips, seed))


def test_a_given_split_may_divide_a_recording_but_not_train_on_copies(files):
    tested, *others = marked(files, [(0, 0, None), (0, 9, None), (0, 0, None), (1, 9, None), (5, 0, None)])
    clips = [replace(tested, video=replace(tested.video, stop=9), test=True), *others]

    [fold] = GivenSplit().split(clips, 0)

    assert copies.leaking(clips, fold) == {2, 3}


@pytest.mark.parametrize(
    ("start", "stop", "leaks"),
    [(0, 11, False), (19, None, False), (0, 12, True), (12, 15, True), (0, None, True)],
)
def test_a_given_split_may_not_train_on_the_frames_that_it_tests(start, stop, leaks):
    tested = LabelledClip(Segment(Path("a.mp4"), 10, 20), "run", test=True)
    clips = [tested, LabelledClip(Segment(Path("a.mp4"), start, stop), "run")]

    assert bool(copies.leaking(clips, Fold("given", [1], [0]))) == leaks


def test_a_fold_whose_training_clips_all_leak_is_refused():
    clips = [LabelledClip(Segment(Path("a.mp4"), start), "run", str(start)) for start in (0, 9)]
    source = SimpleNamespace(clips=[SimpleNamespace(content=start) for start in (0, 9)])

    with pytest.raises(InputError, match="nothing is left to train on"):
        FoldDataModule(source, clips, Fold("0", [1], [0]))


def test_a_class_of_one_clip_is_pointed_out_and_refused_where_no_fold_could_train(tmp_path, caplog):
    place(tmp_path, ["run/a.mp4", "run/b.mp4", "sit/c.mp4"])
    with pytest.raises(InputError, match="there is one of sit"):
        set_up(FolderDataModule(tmp_path)).resolve(Auto())

    place(tmp_path, ["hop/d.mp4", "hop/e.mp4"])

    assert set_up(FolderDataModule(tmp_path)).resolve(Auto()) == KFold()
    assert "one group or recording of sit" in caplog.text
