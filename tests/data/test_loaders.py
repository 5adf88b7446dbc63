"""The data modules in a user's own Trainer."""

import shutil

import lightning
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from action_mlp import InputError, Segment, write_video
from action_mlp.cache.filling import fill_cache
from action_mlp.data import FolderDataModule, WeizmannDataModule
from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.data.fold_module import FoldDataModule
from action_mlp.data.windows import ClipDataset
from tests import tiny
from tests.data.small_files import counting_video

pytestmark = pytest.mark.filterwarnings("ignore::lightning.fabric.utilities.warnings.PossibleUserWarning")


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

    def training_step(self, batch):
        self.seen.append((self.trainer.state.stage.value, batch))
        return self.weight.square().sum()

    validation_step = test_step = predict_step = training_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def batches_of(data):
    """What each stage of a Trainer is given."""
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
    net, trainer = (
        Recorder(),
        lightning.Trainer(max_epochs=1, num_sanity_val_steps=0, accelerator="cpu", **quiet),
    )
    for call in (trainer.fit, trainer.validate, trainer.test, trainer.predict):
        call(net, datamodule=data)
    return net.seen


def numbers(frames):
    return (frames.mean((1, 2, 3)) * 255 / 8).round().int().tolist()


@pytest.mark.parametrize("workers", [0, 1])
def test_all_four_stages_get_plain_batches_of_one_shape(tiny_folder, tmp_path, workers):
    folder = shutil.copytree(tiny_folder, tmp_path / "clips")
    write_video(folder / "slant/person01_slant.mp4", tiny.sliding("slant", 1, 5)[..., :60, :], 25)
    (folder / "right/person02_broken.mp4").write_bytes(b"\0" * 99)

    seen = batches_of(FolderDataModule(folder, batch_size=4, frames=6, num_workers=workers))

    sizes = [("train", 4), ("train", 2), ("validate", 3), ("validate", 3), ("test", 3), ("predict", 3)]
    assert [(stage, len(labels)) for stage, (_, labels) in seen] == sizes
    for _, (frames, _) in seen:
        assert (type(frames), frames.dtype, frames.shape[1:]) == (torch.Tensor, torch.float32, (6, 3, 72, 88))
        assert 0 <= frames.min() < frames.max() <= 1
    assert seen[-1][1][1].tolist() == [0, 1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_no_person_or_copy_is_on_two_sides(tiny_folder, tmp_path, seed):
    folder = shutil.copytree(tiny_folder, tmp_path / "clips")
    write_video(folder / "down/unnamed.mp4", tiny.sliding("down", 2)[3:], 25)

    sides = FolderDataModule(folder, test_fraction=0.3, val_fraction=0.5, seed=seed).sides

    people = [{clip.group or "person02" for clip in clips} for clips in sides.values()]
    assert sorted(person for own in people for person in own) == ["person01", "person02", "person03"]
    assert [len(own) for own in people] == [1, 1, 1]
    assert sum(map(len, sides.values())) == 10


def test_given_test_clips_are_tested_and_validation_can_be_left_out(tiny_folder, tmp_path):
    test = tiny.write_folder(tmp_path, [7])

    data = FolderDataModule(tiny_folder, test_root=test, val_fraction=0, frames=2, batch_size=9)

    assert [(stage, len(batch[1])) for stage, batch in batches_of(data)] == [
        ("train", 9),
        ("test", 3),
        ("predict", 3),
    ]
    assert {clip.group for clip in data.sides["test"]} == {"person07"}


@pytest.mark.parametrize("shuffle", [False, True])
def test_training_is_shuffled_and_has_transforms_of_its_own(tiny_folder, shuffle):
    def training(video):
        assert (type(video), video.dtype) == (tv_tensors.Video, torch.uint8)
        return v2.RandomCrop(20)(video)

    both = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5] * 3, [0.1] * 3)])
    data = FolderDataModule(
        tiny_folder, frames=2, size=32, shuffle=shuffle, transform=both, train_transform=training
    )

    [(frames, labels)], [(held_out, _)] = data.train_dataloader(), data.val_dataloader()

    assert (frames.shape[3:], held_out.shape[3:]) == ((20, 20), (32, 32))
    assert held_out.min() < -1
    assert (labels.tolist() != [0, 0, 1, 1, 2, 2]) == shuffle


@pytest.mark.parametrize(
    ("span", "frame_rate", "expected"),
    [
        ((0, None), 10, [8, 9, 10, 11]),
        ((0, None), 5, [6, 8, 10, 12]),
        ((0, None), 20, [8, 8, 9, 9]),
        ((3, 6), 10, [3, 4, 5, 5]),
        ((4, 12), None, [5, 7, 9, 11]),
    ],
)
def test_a_window_follows_time_and_stays_inside_its_clip(tmp_path, span, frame_rate, expected):
    clip = LabelledClip(Segment(counting_video(tmp_path / "a.mp4"), *span), "run")

    frames, _ = ClipDataset([clip], ["run"], 4, frame_rate, (16, 24))[0]

    assert numbers(frames) == expected


def test_training_windows_lie_anywhere_in_the_clip(tmp_path):
    clip = LabelledClip(Segment(counting_video(tmp_path / "a.mp4"), 2, 7), "run")
    windows = ClipDataset([clip], ["run"], 3, 10, (16, 24), random=True)

    assert {tuple(numbers(windows[0][0])) for _ in range(20)} == {(2, 3, 4), (3, 4, 5), (4, 5, 6)}


@pytest.mark.parametrize("wrong", [{"batch_size": 0}, {"size": (3,)}, {"val_fraction": 1}, {"frame_rate": 0}])
def test_useless_settings_are_refused_by_name(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        WeizmannDataModule("clips", **wrong)


def test_one_group_cannot_be_divided(tmp_path):
    with pytest.raises(InputError, match="set val_fraction=0"):
        FolderDataModule(tiny.write_folder(tmp_path, [1])).train_dataloader()


def test_a_fold_serves_batches_of_cached_features(tiny_folder, mds_model):
    data = FolderDataModule(tiny_folder)
    data.setup()
    videos = [clip.video for clip in data.clips]
    source = fill_cache(mds_model.extraction, videos, mds_model.work, mds_model.device).source

    seen = batches_of(FoldDataModule(source, data.clips, Fold("1", [0, 1, 3, 4, 6, 7], [2, 5, 8])))

    features, labels = seen[-1][1]
    assert [len(batch[0]) for _, batch in seen] == [6, 3, 3, 3, 3]
    assert mds_model.chain(features).argmax(1).tolist() == labels.tolist() == [0, 1, 2]
