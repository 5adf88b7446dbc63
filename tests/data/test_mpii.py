from collections import Counter

import pytest

from action_mlp import read_video
from action_mlp._util.errors import InputError
from action_mlp.data.formats.mpii import ANNOTATIONS, mpii_cooking
from action_mlp.data.modules import MPIICookingDataModule
from action_mlp.data.protocols import Official
from tests.data.small_files import counting_video, frame_numbers, place, set_up

MADE_UP = r"""8,s08-d01,1,4,1,nothing
8,s08-d01,5,24,48,fold \& stack
8,s08-d01,25,200,1, nothing
11,s11-d01,1,30,2,knead
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / ANNOTATIONS).write_text(MADE_UP)
    counting_video(tmp_path / "videos/s08-d01.mp4", frames=30)
    return tmp_path


def test_rows_become_segments_and_a_missing_video_stays_listed(root):
    data = set_up(MPIICookingDataModule(root))

    assert [(clip.video.path.name, clip.label, clip.group) for clip in data.clips] == [
        ("s08-d01.mp4", "fold & stack", "s08"),
        ("s11-d01.avi", "knead", "s11"),
    ]
    video = data.clips[0].video
    assert frame_numbers(read_video(video.path, video.start, video.stop)) == list(range(4, 24))


@pytest.mark.parametrize(("old", "new"), [(",", ";"), (",", "\t"), (" ", "\xa0"), ("\n", ",\r\n\r\n")])
def test_a_file_saved_again_reads_alike(root, old, new):
    (root / "again.csv").write_text(MADE_UP.replace(old, new), encoding="utf-8-sig")

    assert mpii_cooking(root, root / "again.csv") == mpii_cooking(root)


def test_background_is_one_more_class_on_request(root):
    assert set_up(MPIICookingDataModule(root, background=True)).classes == [
        "fold & stack",
        "knead",
        "nothing",
    ]


@pytest.mark.parametrize(
    ("frames", "span"), [("101,106", (95, 111)), ("2,5", (0, 16)), ("196,199", (184, 200))]
)
def test_a_short_segment_is_widened_within_its_recording(root, frames, span):
    (root / ANNOTATIONS).write_text(f"8,s08-d01,{frames},2,knead\n{MADE_UP}")

    video = mpii_cooking(root)[0].video

    assert (video.start, video.stop) == span


@pytest.mark.parametrize(
    "row", ["8,s08-d01,9,5,2,knead", "8,s08-d01,0,5,2,knead", "8;s08-d01;1;5;2;knead", "x,s,1,5,2,k"]
)
def test_a_bad_row_is_named(root, row):
    (root / ANNOTATIONS).write_text(MADE_UP + row)

    with pytest.raises(InputError, match="line 5"):
        mpii_cooking(root)


def test_a_root_without_annotations_or_videos_is_refused(root):
    with pytest.raises(InputError, match=r"set data\.annotations"):
        mpii_cooking(root / "videos")
    (root / "videos/s08-d01.mp4").unlink()
    with pytest.raises(InputError, match="none of the videos"):
        mpii_cooking(root)


def test_the_real_annotations_give_the_published_counts(real_data, tmp_path):
    annotations = real_data / "annotations/mpii_cooking" / ANNOTATIONS
    names = {f"{line.split(',')[1]}.avi" for line in annotations.read_text().splitlines()}
    root = place(tmp_path / "videos", names, counting_video(tmp_path / "tiny.avi"))

    data = set_up(MPIICookingDataModule(root, annotations=annotations))
    folds = data.resolve(Official()).split(data.clips, 0)
    everything = set_up(MPIICookingDataModule(root, annotations=annotations, background=True))

    sizes = Counter(clip.label for clip in data.clips)
    assert (len(data.clips), len(sizes), min(sizes.values()), max(sizes.values())) == (3748, 64, 7, 258)
    assert (len(everything.clips), len(everything.classes)) == (5609, 65)
    assert {"Background activity", "take & put in oven"} < set(everything.classes)
    assert str(data.clips[0].video) == f"{root / 's08-d02-cam-002.avi'}[119:303]"
    assert min(clip.video.stop - clip.video.start for clip in data.clips) == 16
    assert (len(folds), sum(len(fold.test) for fold in folds)) == (7, 2033)
    assert {len({data.clips[i].group for i in fold.train}) for fold in folds} == {11}
