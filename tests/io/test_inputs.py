"""The videos that callers hand over: arrays as people have them, rates and intervals."""

import numpy as np
import pytest
import torch
from PIL import Image

from action_mlp import Clip, InputError, read_video
from action_mlp.core.clips import Segment
from action_mlp.io.inputs import as_videos
from action_mlp.io.video import write_video
from tests import tiny
from tests.data.small_files import counting_images, counting_video, noise

RGB = noise(5, 8, 12)
GREY = RGB[..., :1].repeat(3, -1)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("array", "meant"),
    [
        (RGB, RGB),
        (RGB.transpose(0, 3, 1, 2).copy(), RGB),
        (RGB[..., ::-1].copy()[..., ::-1], RGB),
        (read_only(RGB), RGB),
        (list(RGB), RGB),
        (RGB.astype(int), RGB),
        (RGB / 255, RGB),
        ((RGB.astype("u2") * 257).astype(">u2"), RGB),
        (np.concatenate([RGB, RGB[..., :1]], -1), RGB),
        (RGB[..., 0], GREY),
        (RGB[..., :1], GREY),
        (RGB[..., 0] > 128, (GREY > 128) * 255),
        (Clip(RGB, 25), RGB),
    ],
)
def test_an_array_is_read_as_it_is_meant(array, meant):
    (clip,) = as_videos([array], None, 25)

    levels = (clip.frames * 255).round() if clip.frames.is_floating_point() else clip.frames
    assert levels.permute(0, 2, 3, 1).tolist() == meant.tolist()


@pytest.mark.parametrize(
    ("videos", "fps", "message"),
    [
        (RGB, None, "for one clip pass"),
        ([RGB[0]], None, r"got \(8, 12, 3\)"),
        ([RGB.astype(float)], None, "values from 0 to 255"),
        ([RGB.astype(int) - 1], None, "0..255"),
        ([[RGB[0], RGB[0, 1:]]], None, "one shape"),
        ([RGB, RGB], [25], "2 videos but 1 rates"),
        ([RGB], [0], "above 0"),
        (["a.mp4"], "25", "above 0"),
        (("a.mp4", 1, 2), None, "a list of videos"),
        ([("a.mp4", 2, 1)], None, "a.mp4: end 1 is not after start 2"),
        ([Clip(RGB, 25, [0, 1, 1, 2, 3])], None, "rising time"),
    ],
)
def test_what_could_be_misread_is_refused(videos, fps, message):
    with pytest.raises(InputError, match=message):
        as_videos(videos, fps, 25)


def test_each_video_may_have_its_own_rate_and_interval(tmp_path):
    path, folder = counting_video(tmp_path / "a.mp4"), counting_images(tmp_path / "b", range(9))

    *files, first, second = as_videos(
        [(path, 0.5, 1.2), (str(path), 1, None), (folder, 1, 2), RGB, RGB], [None, None, 4, 50, None], 30
    )

    assert files == [Segment(path, 5, 12), Segment(path, 10), Segment(folder, 4, 8, 4)]
    assert (first.fps, second.fps) == (50, 30)


def test_arrays_and_intervals_score_as_their_frames_do(mds_model, tmp_path):
    write_video(
        path := tmp_path / "a.mp4", torch.cat([tiny.sliding(way, 3) for way in ("down", "right")]), 25
    )
    start = len(tiny.sliding("down", 3))
    frames = read_video(path, start).frames

    scores = mds_model([frames, frames.permute(0, 2, 3, 1).numpy(), (path, start / 25, None)], fps=25)

    assert torch.equal(scores, scores[:1].expand(3, -1))
    assert mds_model.timeline((path, start / 25, None))[0].start_frame == start


def test_a_given_rate_is_part_of_the_cache_key(tmp_path):
    folders = [tmp_path / way for way in ("down", "right")]
    for folder in folders:
        folder.mkdir()
        for number, frame in enumerate(tiny.sliding(folder.name, 3)):
            Image.fromarray(frame.permute(1, 2, 0).numpy()).save(folder / f"{number}.png")
    model = tiny.unfitted("mds", f"cache={tmp_path / 'cache'}")

    assert [model.fit(folders, "ab", fps=fps).fps for fps in (None, 10)] == [25, 10]
