"""Nothing is dropped or misread silently: damage, several streams, stacks, deep frames and image names."""

import os

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from action_mlp import VideoError, read_video
from action_mlp.data.formats.layouts import find_videos
from action_mlp.io.image_folders import frame_files
from action_mlp.io.video import frame_edges
from tests.data.small_files import counting_images, frame_numbers, place
from tests.io.media import greys, write


def zeroed(path, numbers):
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packets = [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]
    for at, size in (packets[number] for number in numbers):
        data[at : at + size] = bytes(size)
    path.write_bytes(data)
    return path


def stack(path, pages, **options):
    first, *others = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=others, **options)
    return path


@pytest.mark.parametrize("name", ["a.avi", "a.mov"])
@pytest.mark.parametrize(("lost", "told"), [([20], "1 damaged frame, at 0.8 s"), ([29], "at 1.16 s")])
def test_a_damaged_frame_keeps_its_number_and_is_told(tmp_path, caplog, name, lost, told):
    path = zeroed(write(tmp_path / name, greys(30), "mjpeg", pixels="yuvj420p"), lost)

    assert frame_numbers(read_video(path)) == [i - (i in lost) for i in range(30)]
    assert len(frame_edges(path)) == 31
    assert told in caplog.text


@pytest.mark.parametrize("lost", [[2], [11, 12], [0]])
def test_damage_in_h264_leaves_the_numbers_and_the_times(tmp_path, caplog, lost):
    whole = write(tmp_path / "a.mp4", greys(30), change=lambda stream: setattr(stream.cctx, "gop_size", 10))
    path = zeroed(whole, lost)

    assert frame_numbers(read_video(path))[20:] == list(range(20, 30))
    assert frame_edges(path) == pytest.approx(np.arange(31) / 25)
    assert f"{10 if lost == [0] else len(lost)} damaged frame" in caplog.text


def test_a_video_that_is_mostly_damaged_is_refused(tmp_path):
    path = zeroed(write(tmp_path / "a.avi", greys(30), "mjpeg", pixels="yuvj420p"), range(8, 28))

    with pytest.raises(VideoError, match="is damaged: 20 of its 30 frames"):
        read_video(path)


@pytest.mark.parametrize("lost", [0, 4])
def test_a_damaged_image_among_many_costs_only_itself(tmp_path, caplog, lost):
    (counting_images(tmp_path, range(10)) / f"{lost}.png").write_bytes(b"broken")

    assert frame_numbers(read_video(tmp_path)) == [abs(i - (i == lost)) for i in range(10)]
    assert f"1 damaged frame, at {lost / 25:g} s" in caplog.text


@pytest.mark.parametrize(
    ("name", "streams", "shown"),
    [
        ("a.mkv", [(16, 5, False), (32, 5, False)], 32),
        ("a.mkv", [(32, 5, False), (16, 5, True)], 16),
        ("a.mp4", [(32, 1, True), (16, 5, False)], 16),
    ],
    ids=["the largest", "the default", "no thumbnail"],
)
def test_of_several_streams_the_one_that_a_player_shows_is_read(tmp_path, name, streams, shown):
    with av.open(str(tmp_path / name), "w") as container:
        added = [container.add_stream("mpeg4", 25, width=side, height=side) for side, _, _ in streams]
        for stream, (_, _, default) in zip(added, streams, strict=True):
            stream.disposition = av.stream.Disposition.default.value * default
        for stream, (side, count, _) in zip(added, streams, strict=True):
            for image in np.zeros((count, side, side, 3), np.uint8):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            container.mux(stream.encode())

    assert read_video(tmp_path / name).frames.shape == (5, 3, shown, shown)


@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}, {"big_tiff": True}])
def test_a_tiff_stack_is_a_video(tmp_path, options):
    path = stack(tmp_path / "trial1.tif", greys(6), **options)
    stack(tmp_path / "trial2.tif", greys(6)[..., 0])
    counting_images(tmp_path / "frames", [1, 2], ".tif")

    assert frame_numbers(read_video(path)) == list(range(6))
    assert frame_edges(path, fps=2)[-1] == 3
    assert [path.name for path in find_videos(tmp_path)] == ["frames", "trial1.tif", "trial2.tif"]
    with pytest.raises(VideoError, match="holds TIFF stacks"):
        read_video(tmp_path)


def test_a_half_copied_stack_is_reported(tmp_path):
    path = stack(tmp_path / "a.tif", greys(10))
    os.truncate(path, path.stat().st_size // 2 - 200)

    with pytest.raises(VideoError, match="cut short"):
        read_video(path)


def as_images(folder, values, suffix):
    for number, image in enumerate(values):
        cv2.imwrite(str(folder / f"{number}{suffix}"), image)
    return folder


def as_ffv1(folder, values):
    with av.open(str(folder / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=24, height=16, pix_fmt="gray16le")
        for image in values:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray16le")))
        container.mux(stream.encode())
    return folder / "a.mkv"


@pytest.mark.parametrize(
    ("dtype", "colour", "save"),
    [
        ("u2", False, lambda folder, values: as_images(folder, values, ".png")),
        ("u2", True, lambda folder, values: as_images(folder, values, ".png")),
        ("u2", True, lambda folder, values: as_images(folder, values, ".tif")),
        ("f4", False, lambda folder, values: as_images(folder, values, ".tif")),
        ("f8", False, lambda folder, values: as_images(folder, values, ".tif")),
        ("u2", False, lambda folder, values: stack(folder / "a.tif", values)),
        ("f4", False, lambda folder, values: stack(folder / "a.tif", values)),
        ("u2", False, as_ffv1),
    ],
)
def test_a_narrow_range_is_stretched_once_for_the_whole_clip(tmp_path, dtype, colour, save):
    values = 7000 + 20 * np.arange(4).reshape(4, 1, 1) + np.zeros((16, 24))
    values[1, 3, 3] = 65_000  # a hot pixel
    values = values[..., None].repeat(3, -1) if colour else values

    frames = read_video(save(tmp_path, values.astype(dtype))).frames

    assert frames[:, :, 9, 9].tolist() == [[level] * 3 for level in (0, 85, 170, 255)]


@pytest.mark.parametrize(("dtype", "scale"), [("u2", 257), ("f4", 1 / 255)])
def test_deep_frames_that_fill_their_range_keep_their_levels(tmp_path, dtype, scale):
    values = np.array([40, 120, 200]).reshape(3, 1, 1) * scale + np.zeros((16, 24))

    assert read_video(stack(tmp_path / "a.tif", values.astype(dtype))).frames[:, 0, 0, 0].tolist() == [
        40,
        120,
        200,
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["1700000000.92", "1700000000.96", "1700000001.0", "1700000001.04", "1700000001.2"],
        ["12-00-59-500", "12-01-00-000", "12-01-00-500", "12-01-01-000"],
        ["23.59.59.5", "00.00.00.0", "00.00.00.5"],
        ["cam1_2024-05-01_23-59-59", "cam1_2024-05-02_00-00-00", "cam1_2024-05-02_00-00-01"],
        ["20240501_120059_500", "20240501_120100_000", "20240501_120100_500"],
        ["235958", "235959", "000000"],
        ["frame9_cam1", "frame10_cam1", "frame11_cam1"],
        ["img_1_t0", "img_2_t40", "img_3_t40"],
        ["DSC_9998", "DSC_9999", "DSC_0001", "DSC_0002"],
        ["0000", "0001", "0900", "5000"],
    ],
    ids=lambda names: names[0],
)
def test_images_named_by_time_or_across_a_rollover_come_in_order(tmp_path, names):
    place(tmp_path, [f"{name}.png" for name in names])

    assert [file.stem for file in frame_files(tmp_path)] == names


@pytest.mark.parametrize(
    "form", ["frame{0:04}_cam{1}", "cam{1}_{0:04}", "take_{1}_{0:06}", "cam{1}_12-00-{0:02}"]
)
def test_two_cameras_in_one_folder_are_not_mixed(tmp_path, form):
    place(tmp_path, [form.format(frame, camera) + ".png" for frame in range(3) for camera in (1, 2)])

    with pytest.raises(VideoError, match=f"several series .* and {form.format(0, 2)}"):
        frame_files(tmp_path)


def test_files_of_camcorders_and_cctv_are_found(tmp_path):
    names = ["a.264", "b.dav", "c.mjpeg", "d.MOD", "e.MTS", "f.tod"]

    assert [path.name for path in find_videos(place(tmp_path, names))] == names
