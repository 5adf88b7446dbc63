import shutil

import pytest

from action_mlp import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.modules import FolderDataModule
from tests.data.small_files import counting_video, set_up


def gaps(folder, *rows, test_rows=(), background=True):
    shutil.copy(counting_video(folder / "a.mp4", 100), folder / "copy.mp4")
    for name, lines in ("train.csv", rows), ("test.csv", test_rows):
        (folder / name).write_text("\n".join(["path,label,group,start_frame,end_frame", *lines]))
    test_root = folder / "test.csv" if test_rows else None
    data = set_up(FolderDataModule(folder / "train.csv", test_root=test_root, background=background))
    assert {clip.label for clip in data.clips if clip.gap} == {data.background_label}
    return [(clip.video.start, clip.video.stop, clip.group, clip.test) for clip in data.clips if clip.gap]


def test_gaps_are_cut_like_the_intervals_and_overlap_none(tmp_path):
    found = gaps(tmp_path, "a.mp4,x,ann,4,23", "a.mp4,y,ann,10,14", "a.mp4,y,ann,64,83", background="other")

    assert found == [(24, 44, "ann", False), (44, 64, "ann", False), (84, None, "ann", False)]


def test_a_gap_between_two_sides_is_left_out(tmp_path):
    found = gaps(tmp_path, "a.mp4,x,ann,20,39", test_rows=["a.mp4,x,ann,60,79"])

    assert found == [(0, 20, "ann", False), (80, None, "ann", True)]


def test_a_gap_between_two_groups_is_left_out_and_a_copys_labels_count(tmp_path):
    found = gaps(tmp_path, "a.mp4,x,ann,20,39", "copy.mp4,x,bob,60,79")

    assert found == [(0, 20, "ann", False), (80, None, "bob", False)]


def test_a_recording_with_few_labels_gives_few_pieces_from_all_over(tmp_path):
    assert [gap[:2] for gap in gaps(tmp_path, "a.mp4,x,ann,0,9")] == [(10, 21), (32, 43), (66, 77)]


def test_pieces_outlive_labels_that_are_added_elsewhere(tmp_path):
    rows = ["a.mp4,x,ann,0,3", "a.mp4,x,ann,80,83"]

    before, after = gaps(tmp_path, *rows), gaps(tmp_path, *rows, "a.mp4,y,ann,95,99")

    assert {gap for gap in before if gap[0] < 80} <= set(after)


def test_only_reviewed_spans_give_gaps(tmp_path):
    rows = ["a.mp4,x,ann,20,35", "a.mp4,Reviewed,ann,4,39", "a.mp4,reviewed,ann,30,51", "a.mp4,y,ann,84,99"]

    for flag in False, True:
        assert [gap[:2] for gap in gaps(tmp_path, *rows, background=flag)] == [(4, 20), (36, 52)]
    data = set_up(FolderDataModule(tmp_path / "train.csv"))
    assert (data.reviewed, data.classes) == ([Segment(tmp_path / "a.mp4", 4, 52)], ["background", "x", "y"])


def test_a_reviewed_recording_without_intervals_is_all_background(tmp_path):
    counting_video(tmp_path / "b.mp4", 32)

    found = gaps(tmp_path, "a.mp4,x,ann,20,35", "b.mp4,reviewed,bob,,", background=False)

    assert found == [(0, 16, "bob", False), (16, None, "bob", False)]


def test_unreviewed_gaps_train_nothing_and_background_rows_need_no_flag(tmp_path):
    counting_video(tmp_path / "a.mp4", 100)
    (tmp_path / "a.csv").write_text("path,label,start,end\na.mp4,x,1,2\na.mp4,Background,5,6")

    data = set_up(FolderDataModule(tmp_path / "a.csv"))

    assert (len(data.clips), data.reviewed, data.background_label) == (2, [], "Background")


def test_corrected_suggestions_do_not_make_the_rest_of_their_recording_background(tmp_path):
    counting_video(tmp_path / "a.mp4", 100)
    counting_video(tmp_path / "b.mp4", 90)
    (tmp_path / "a.csv").write_text("path,label,start,end\na.mp4,x,1,2")
    (tmp_path / "next.csv").write_text("path,label,start,end,suggested\nb.mp4,x,1,2,y\nb.mp4,x,5,6,x")

    data = set_up(FolderDataModule([tmp_path / "a.csv", tmp_path / "next.csv"], background=True))

    assert data.reviewed == [Segment(tmp_path / "a.mp4")]
    assert {clip.video.path.name for clip in data.clips if clip.gap} == {"a.mp4"}


def test_a_recording_that_seems_labelled_only_in_part_is_pointed_out(tmp_path, caplog):
    counting_video(tmp_path / "b.mp4", 90)

    gaps(tmp_path, "a.mp4,x,ann,20,59", "b.mp4,x,bob,0,9")

    assert f"far fewer labels than the others, such as {tmp_path / 'b.mp4'}" in caplog.text


def test_data_without_intervals_have_no_gaps_to_ask_for(tmp_path):
    with pytest.raises(InputError, match=r"data\.background needs"):
        gaps(tmp_path, "a.mp4,x,ann,,")
