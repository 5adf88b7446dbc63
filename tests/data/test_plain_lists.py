from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from action_mlp._util.errors import InputError
from action_mlp.data import protocols
from action_mlp.data.modules import FolderDataModule, HMDB51DataModule, UCF101DataModule
from tests.data.small_files import counting_images, place, read_labels, set_up


def listed(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def rows(clips, root):
    return [(clip.video.path.relative_to(root).as_posix(), clip.label) for clip in clips]


@pytest.mark.parametrize(
    ("line", "path", "label"),
    [
        ("run/a.mp4 3", "run/a.mp4", "3"),
        ("\ufeff run\\take 2, b.MP4\t03 \r\n\r\n", "run/take 2, b.MP4", "03"),
        ("#1.avi sauté", "#1.avi", "sauté"),
        ("run/a 120 3", "run/a", "3"),
        ("run/a 3", "run/a", "3"),
    ],
)
def test_mmaction2_lines_give_a_path_and_a_label(tmp_path, line, path, label):
    clips = read_labels(listed(place(tmp_path, [path]) / "list.txt", line))

    assert rows(clips, tmp_path) == [(path, label)]


@pytest.mark.parametrize("line", ["a.mp4", "a.mp4 1 3", "a.mp4,3", "a.mp4\trun\tann"])
def test_a_line_without_exactly_one_label_is_named(tmp_path, line):
    with pytest.raises(InputError, match=r"list\.txt, line 3: expected a path, a space and one label"):
        read_labels(listed(place(tmp_path, ["a.mp4"]) / "list.txt", f"a.mp4 0\n\n{line}\n"))


def test_a_lists_videos_are_found_under_its_folder_but_not_beside_it(tmp_path):
    place(tmp_path, ["videos/run/a.mp4"])

    assert rows(read_labels(listed(tmp_path / "list.txt", "run/a.mp4 0")), tmp_path) == [
        ("videos/run/a.mp4", "0")
    ]
    with pytest.raises(InputError, match="give their folder with --videos"):
        read_labels(listed(tmp_path / "lists/list.txt", "run/a.mp4 0"))


def test_two_likely_folders_need_a_choice(tmp_path):
    path = listed(place(tmp_path, ["large/a.mp4", "small/a.mp4"]) / "list.txt", "a.mp4 0")

    with pytest.raises(InputError, match="give --videos a folder that holds only one"):
        read_labels(path)
    assert rows(set_up(FolderDataModule(path, videos=tmp_path / "small")).clips, tmp_path) == [
        ("small/a.mp4", "0")
    ]


@given(
    names=st.lists(st.text("a1 é,=#:", min_size=1, max_size=6).map(lambda text: f"x{text}.mp4"), min_size=1),
    gap=st.sampled_from([" ", "\t", "  "]),
    end=st.sampled_from(["\n", "\r\n", " \n\n"]),
)
def test_any_path_survives_a_plain_list(tmp_path_factory, names, gap, end):
    root = place(tmp_path_factory.mktemp("list"), names)
    expected = [(name, str(i)) for i, name in enumerate(names)]

    clips = read_labels(listed(root / "list.txt", "".join(gap.join(row) + end for row in expected)))

    assert rows(clips, root) == expected


@pytest.fixture
def ucf(tmp_path):
    listed(tmp_path / "lists/trainlist02.txt", "Run/v_Run_g08_c01.avi 1\r\nSit/v_Sit_g08_c01.avi 2\r\n")
    listed(tmp_path / "lists/testlist02.txt", "Run/v_Run_g01_c01.avi\r\nRun/v_Run_g01_c02.avi\r\n")
    counting_images(tmp_path / "frames/v_Run_g01_c01", [1, 2])
    return place(tmp_path, ["v_Run_g08_c01.mp4"])


def test_ucf101_finds_converted_videos_and_leaves_out_absent_classes(ucf, caplog):
    clips = set_up(UCF101DataModule(ucf, split=2)).clips

    assert [(*row, clip.group, clip.test) for row, clip in zip(rows(clips, ucf), clips, strict=True)] == [
        ("v_Run_g08_c01.mp4", "Run", "08", False),
        ("frames/v_Run_g01_c01", "Run", "01", True),
        ("Run/v_Run_g01_c02.avi", "Run", "01", True),  # missing, for the run to report
    ]
    assert "such as Sit" in caplog.text


@pytest.mark.parametrize(
    ("module", "split", "message"),
    [
        (UCF101DataModule, 1, "holds no trainlist01.txt"),
        (UCF101DataModule, 4, "data.split must be one of 1, 2, 3"),
        (HMDB51DataModule, 1, "holds no <class>_test_split1.txt"),
    ],
)
def test_a_split_that_is_not_there_is_refused(ucf, module, split, message):
    with pytest.raises(InputError, match=message):
        module(ucf, split=split).setup()


def test_hmdb51_marks_training_testing_and_unused_clips(tmp_path):
    names = [f"film_{side}_brush_hair_u_nm_np1_fr_goo_{side}.avi" for side in range(3)]
    text = "".join(f"{name} {side} \n" for side, name in enumerate(names))
    path = listed(place(tmp_path, names) / "brush_hair_test_split1.txt", text)

    assert [(clip.label, clip.group, clip.test) for clip in set_up(HMDB51DataModule(tmp_path)).clips] == [
        ("brush_hair", "film_1_brush_hair", False),
        ("brush_hair", "film_2_brush_hair", True),
    ]
    with pytest.raises(InputError, match="data=hmdb51"):
        read_labels(path)
    listed(path, f"{text}a.avi 3\n")
    with pytest.raises(InputError, match="line 4: expected the published form"):
        HMDB51DataModule(tmp_path).setup()


def test_the_real_ucf101_lists_give_the_published_split(real_data, tmp_path):
    lists = real_data / "annotations/ucf101"
    names = [word for path in lists.glob("t*list01.txt") for word in path.read_text().split() if "/" in word]
    place(tmp_path, [name for name in names if name.endswith("_g08_c01.avi") or "_g01_c01" in name])

    data = set_up(UCF101DataModule(tmp_path, annotations=lists))
    [fold] = data.resolve(protocols.Official()).split(data.clips, 0)
    as_lists = FolderDataModule(
        lists / "trainlist01.txt", test_root=lists / "testlist01.txt", videos=tmp_path
    )

    assert (len(fold.train), len(fold.test), len(data.classes)) == (9537, 3783, 101)
    assert {data.clips[i].group for i in fold.test} == {f"0{group}" for group in range(1, 8)}
    assert set_up(as_lists).clips == data.clips


def test_the_real_hmdb51_lists_give_70_and_30_clips_a_class(real_data, tmp_path):
    lists = real_data / "annotations/hmdb51"
    for path in lists.iterdir():
        place(tmp_path / path.name.split("_")[0], path.read_text().split()[::2])

    clips = set_up(HMDB51DataModule(tmp_path, annotations=lists)).clips

    assert Counter((clip.label, clip.test) for clip in clips) == {
        (label, test): 30 if test else 70 for label in ("clap", "dive", "eat") for test in (False, True)
    }
    assert all(clip.group and clip.video.path.exists() for clip in clips)
    assert not {clip.group for clip in clips if clip.test} & {clip.group for clip in clips if not clip.test}
