import re

import pytest

from action_mlp._util.errors import InputError
from action_mlp.data.formats.kth import ANNOTATIONS, kth
from action_mlp.data.modules import KTHDataModule
from action_mlp.data.protocols import Official
from tests.data.small_files import counting_video, place, set_up

MADE_UP = """Some prose about the people.
Test: person02, 03

person01_boxing_d1\t\tframes\t1-10, 15-20
person01_boxing_d2\t*missing*
person02_walking_d1 frames 3-7
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / ANNOTATIONS).write_text(MADE_UP, newline="\r\n")
    return place(tmp_path, ["boxing/person01_boxing_d1_uncomp.avi"])


def test_ranges_become_segments_and_a_missing_video_stays_listed(root):
    assert [(str(clip.video), clip.label, clip.group) for clip in set_up(KTHDataModule(root)).clips] == [
        (f"{root}/boxing/person01_boxing_d1_uncomp.avi[0:10]", "boxing", "person01"),
        (f"{root}/boxing/person01_boxing_d1_uncomp.avi[14:20]", "boxing", "person01"),
        (f"{root}/person02_walking_d1_uncomp.avi[2:7]", "walking", "person02"),
    ]


@pytest.mark.parametrize("rest", ["frames 9-3", "frames 1-5, 7", "frames", "1-5"])
def test_a_bad_entry_is_named(root, rest):
    (root / ANNOTATIONS).write_text(f"{MADE_UP}person03_boxing_d1 {rest}")

    with pytest.raises(InputError, match="line 7"):
        kth(root)


def test_an_entry_that_lost_its_name_is_not_taken_for_prose(root):
    (root / "list.txt").write_text("Subjects 1-25\nperson01_boxing_d1 frames 1-95\n96-185\n")

    with pytest.raises(InputError, match="line 3: expected the published form"):
        KTHDataModule(root, annotations=root / "list.txt").setup()


def test_a_root_without_videos_is_refused(root):
    (root / "boxing/person01_boxing_d1_uncomp.avi").unlink()

    with pytest.raises(InputError, match="none of the videos"):
        kth(root)


def test_the_real_annotations_give_the_published_counts_and_split(real_data, tmp_path):
    annotations = real_data / "annotations/kth" / ANNOTATIONS
    text = annotations.read_text()
    names = [f"{name}_uncomp.avi" for name in re.findall(r"(\S+)\s+frames", text)]
    root = place(tmp_path / "videos", names, counting_video(tmp_path / "tiny.avi"))

    data = set_up(KTHDataModule(root, annotations=annotations))
    [fold] = data.resolve(Official()).split(data.clips, 0)

    assert (len(data.clips), len(data.classes)) == (2391, 6)
    assert len({clip.video.path for clip in data.clips if clip.video.path.exists()}) == 599
    stated = {f"person{number}" for number in re.findall(r"\d\d", re.search("Test:.*", text)[0])}
    assert {data.clips[i].group for i in fold.test} == stated
    assert len({data.clips[i].group for i in fold.train}) == 16
