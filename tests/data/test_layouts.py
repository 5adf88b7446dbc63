from collections import Counter

import pytest

from action_mlp._util.errors import InputError
from action_mlp.data import protocols
from action_mlp.data.formats.layouts import class_folders, find_videos, scan, ucf11, weizmann
from action_mlp.data.modules import UCF11DataModule, WeizmannDataModule
from tests.data.small_files import place, set_up


def test_each_folder_is_a_class_at_any_depth(tmp_path, caplog):
    ignored = ["loose.mp4", "run/notes.txt", "run/._a.mp4", ".trash/a.mp4"]
    place(tmp_path, ["run/a.mp4", "sit down/day 1/b.MOV", *ignored])

    assert [(clip.label, clip.video.path.name, clip.test) for clip in class_folders(tmp_path)] == [
        ("run", "a.mp4", False),
        ("sit down", "b.MOV", False),
    ]
    assert "loose.mp4" in caplog.text


@pytest.mark.parametrize(
    ("splits", "tested"),
    [(["train", "test"], "test"), (["Train", "val"], "val"), (["training", "valid", "Testing"], "Testing")],
)
def test_split_folders_hold_the_classes(tmp_path, splits, tested):
    clips = class_folders(place(tmp_path, [f"{split}/run/{split}.mp4" for split in splits]))

    assert [clip.label for clip in clips] == ["run"] * len(splits)
    assert [clip.video.path.stem for clip in clips if clip.test] == [tested]


def test_unlabelled_test_videos_do_not_become_a_class(tmp_path):
    clips = class_folders(place(tmp_path, ["train/run/a.mp4", "val/run/b.mp4", "test/c.mp4"]))

    assert [(clip.label, clip.test) for clip in clips] == [("run", False), ("run", True)]


def test_a_class_may_be_called_train(tmp_path):
    clips = class_folders(place(tmp_path, ["bus/x/a.mp4", "train/x/b.mp4", "val/x/c.mp4"]))

    assert [(clip.label, clip.test) for clip in clips] == [("bus", False), ("train", False), ("val", False)]


def test_split_folders_stay_splits_beside_another_folder(tmp_path, caplog):
    names = [f"{split}/{label}/a.mp4" for split in ("test", "train") for label in ("run", "sit")]

    clips = class_folders(place(tmp_path, [*names, "unsorted/day 1/b.mp4"]))

    assert [(clip.label, clip.test) for clip in clips] == [
        (label, test) for test in (True, False) for label in ("run", "sit")
    ]
    assert "unsorted/day 1/b.mp4" in caplog.text


def test_a_train_folder_alone_holds_the_classes(tmp_path):
    clips = class_folders(place(tmp_path, ["train/run/a.mp4", "train/sit/b.mp4"]))

    assert [(clip.label, clip.test) for clip in clips] == [("run", False), ("sit", False)]


def test_an_empty_class_is_named_and_left_out(tmp_path, caplog):
    place(tmp_path, ["10/a.mp4", "saute\u0301/a.mp4", "sit/notes.txt", "__MACOSX/10/._a.mp4"])

    assert [clip.label for clip in class_folders(tmp_path)] == ["10", "saut\xe9"]
    assert caplog.messages == [
        "Left out 2 files that are not taken for videos (hidden: 1, .txt: 1), "
        f"such as {tmp_path}/sit/notes.txt",
        f"{tmp_path / 'sit'} holds no videos and is left out",
    ]


def test_every_file_is_in_a_clip_or_is_counted(tmp_path):
    used = ["run/a.mp4", "sit/take/1.jpg", "sit/take/2.jpg"]
    others = ["run/.b.mp4", "run/1.jpg", "run/2.jpg", "run/c.xyz", "sit/only.png", "sit/take/notes"]

    assert scan(place(tmp_path, used + others)) == (
        [tmp_path / "run/a.mp4", tmp_path / "sit/take"],
        [tmp_path / name for name in others],
    )


def test_numbered_images_are_a_clip_unless_they_lie_beside_videos(tmp_path):
    folders = ["run/take.1", "run/day 2/b", "sit"]
    place(tmp_path, [*(f"{folder}/{i}.jpg" for folder in folders for i in (1, 2)), "sit/day 1/a.mp4"])

    assert [clip.video.path.name for clip in class_folders(tmp_path)] == ["b", "take.1", "a.mp4"]
    assert find_videos(tmp_path / "run/take.1") == [tmp_path / "run/take.1"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    place(tmp_path, ["clips/run/a.mp4", "elsewhere/b.mp4"])
    (tmp_path / "clips/sit").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "clips")

    assert find_videos(tmp_path / "clips") == [tmp_path / "clips/run/a.mp4", tmp_path / "clips/sit/b.mp4"]


@pytest.mark.parametrize("folder", [".", "anything"])
def test_weizmann_names_give_class_and_person(tmp_path, folder):
    place(tmp_path / folder, ["daria_bend.avi", "eli_wave2.avi", "lena_run2.avi"])

    assert [(clip.label, clip.group) for clip in weizmann(tmp_path)] == [
        ("bend", "daria"),
        ("wave2", "eli"),
        ("run", "lena"),
    ]


@pytest.mark.parametrize("module", [WeizmannDataModule, UCF11DataModule])
def test_a_foreign_name_is_refused(tmp_path, module):
    with pytest.raises(InputError, match=r"holiday\.avi: not a"):
        module(place(tmp_path, ["run/holiday.avi"])).setup()


def test_real_weizmann_has_nine_folds_of_ten(real_data):
    data = set_up(WeizmannDataModule(real_data / "weizmann"))

    assert len(data.classes) == 10
    assert [len(fold.test) for fold in data.resolve(protocols.Official()).split(data.clips, 0)] == [10] * 9


def test_the_ucf11_subset_keeps_four_clips_a_group_but_all_of_walking(tmp_path):
    shots = [f"basketball/v_shooting_07/v_shooting_07_0{number}.mpg" for number in (4, 5)]
    place(tmp_path, [*shots, "walking/v_walk_dog_12/v_walk_dog_12_05.avi", "walking/Annotation/preview.avi"])

    assert [(clip.label, clip.group) for clip in ucf11(tmp_path, subset=True)] == [
        ("basketball", "07"),
        ("walking", "12"),
    ]
    assert len(ucf11(tmp_path, subset=False)) == 3


@pytest.mark.parametrize("suffix", [".mpg", ".avi"])
def test_the_real_ucf11_listing_gives_the_published_counts(real_data, tmp_path, suffix):
    names = (real_data / "annotations/ucf11/listfile.txt").read_text().replace(".mpg", suffix).split()
    place(
        tmp_path,
        [*names, "biking/Annotation/v_biking_01_01.xgtf", f"biking/Annotation/v_biking_01_01{suffix}"],
    )

    data = set_up(UCF11DataModule(tmp_path))

    assert (len(data.clips), len(data.classes)) == (1168, 11)
    assert len(Counter(clip.group for clip in data.clips)) == 25
    assert len(data.resolve(protocols.Official()).split(data.clips, 0)) == 25
    assert len(set_up(UCF11DataModule(tmp_path, subset=False)).clips) == 1600
