import shutil

import pytest

from action_mlp import InputError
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


def test_a_recording_with_few_labels_gives_few_pieces(tmp_path):
    assert [gap[:2] for gap in gaps(tmp_path, "a.mp4,x,ann,0,9")] == [(20, 30), (50, 60), (80, 90)]


def test_data_without_gaps_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"data\.background needs"):
        gaps(tmp_path, "a.mp4,x,ann,20,39", "a.mp4,y,ann,,")
