import wave
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import torch

from action_mlp._util.errors import InputError, VideoError
from action_mlp.data.video import decode, read_video, write_video
from action_mlp.io.video import frame_edges
from tests.data.small_files import counting_video, encode, frame_numbers, noise

ODD = {  # frames, height, width, fps
    "discard_first_keyframe.mp4": (25, 64, 64, 25),
    "h264_10bits.mp4": (30, 200, 200, 30),
    "nasa_13013_vfr.mp4": (50, 270, 480, 14.99),  # with frames dropped here and there
    "newtonscradle.gif": (36, 150, 200, 43.75),  # 35 gaps in 0.8 s, though its header says 50
    "testsrc2_odd_height_and_width_vp9.mp4": (25, 241, 321, 25),
    "testsrc2_vp8.webm": (30, 720, 1280, 30),
    "unordered.mov": (4, 50, 50, 32),
    "v_biking_01_01.mpg": (151, 240, 320, 29.97),
    "video_0.mov": (3, 320, 568, 30),
    "video_90.mov": (3, 568, 320, 30),
}


@pytest.mark.parametrize(("height", "width"), [(32, 48), (33, 47)])
def test_a_written_video_reads_back_with_its_colours_size_and_rate(tmp_path, height, width):
    frames = torch.tensor([200, 90, 30], dtype=torch.uint8).view(1, 3, 1, 1).expand(5, 3, height, width)
    write_video(tmp_path / "a.mp4", frames, 30000 / 1001)

    clip = read_video(tmp_path / "a.mp4")

    torch.testing.assert_close(clip.frames, frames, atol=3, rtol=0)
    assert clip.fps == pytest.approx(30000 / 1001)


@pytest.mark.parametrize("frames", [torch.zeros(2, 3, 8, 8), torch.zeros(2, 8, 8, 3, dtype=torch.uint8)])
def test_writing_refuses_floats_and_channels_last(tmp_path, frames):
    with pytest.raises(InputError, match=r"\(T, 3, H, W\) uint8"):
        write_video(tmp_path / "a.mp4", frames, 25)


def test_a_range_gives_just_those_frames(tmp_path):
    path = counting_video(tmp_path / "a.mp4")

    assert frame_numbers(read_video(path, 3, 7)) == [3, 4, 5, 6]
    with pytest.raises(VideoError, match="no frames in"):
        read_video(path, 20)
    with pytest.raises(InputError, match="start cannot be negative"):
        read_video(path, -1)


@pytest.mark.parametrize(
    ("anticlockwise", "shape", "corner"),
    [(0, (32, 48), (0, 0)), (90, (48, 32), (-1, 0)), (180, (32, 48), (-1, -1)), (-90, (48, 32), (0, -1))],
)
def test_rotation_carries_the_top_left_corner_the_right_way(tmp_path, anticlockwise, shape, corner):
    frames = np.zeros((2, 32, 48, 3), np.uint8)
    frames[:, :8, :8] = 255

    shown = read_video(encode(tmp_path / "a.mp4", frames, rotation=anticlockwise)).frames[0, 0]

    assert shown.shape == shape
    assert shown[corner] > 200


@pytest.mark.parametrize(
    ("into_frame", "message"), [(0, "holds 30 of the 60 frames"), (0.5, "cut short|cannot be read")]
)
def test_a_cut_avi_is_refused(tmp_path, into_frame, message):
    path = encode(tmp_path / "a.avi", noise(60), codec="mpeg4")
    assert len(read_video(path).frames) == 60
    with av.open(str(path)) as container:
        packet = list(container.demux())[30]
    path.write_bytes(path.read_bytes()[: packet.pos + int(into_frame * packet.size)])

    with pytest.raises(VideoError, match=message):
        read_video(path)


def test_an_avi_with_dropped_frames_is_not_cut(tmp_path):
    path = encode(tmp_path / "a.avi", noise(4), codec="mpeg4", stamps=[0, 1, 2, 30])

    assert len(read_video(path).frames) == 4


def test_an_avi_that_counts_half_frames_is_not_cut(tmp_path):
    original = encode(tmp_path / "a.mp4", noise(20), codec="mpeg4")
    with av.open(str(original)) as source, av.open(str(tmp_path / "a.avi"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        stream.time_base = Fraction(1, 20)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    with av.open(str(tmp_path / "a.avi")) as copy:
        assert copy.streams.video[0].frames >= 39

    clip = read_video(tmp_path / "a.avi")

    assert (len(clip.frames), clip.fps) == (20, 10)


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = encode(tmp_path / "a.avi", noise(3), codec="mpeg4", title="marker")
    path.write_bytes(path.read_bytes().replace(b"marker", b"mark\x8cr"))

    assert len(read_video(path).frames) == 3


def test_frames_keep_the_first_size_when_the_stream_changes_it(tmp_path):
    parts = [encode(tmp_path / f"{side}.ts", noise(5, side, side)).read_bytes() for side in (32, 64)]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))

    assert read_video(tmp_path / "joined.ts").frames.shape == (10, 3, 32, 32)
    assert frame_edges(tmp_path / "joined.ts") == pytest.approx(np.arange(11) / 10)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.h264"])
def test_frame_edges_follow_the_rate_in_any_container(tmp_path, name):
    path = counting_video(tmp_path / name, frames=12)

    assert frame_edges(path) == pytest.approx(np.arange(13) / 10)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.mp4", b""), ("a.avi", b"not a video"), ("a.txt", b"some notes\n" * 500), ("a.mp4", None)],
)
def test_an_empty_foreign_or_missing_file_is_named(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)

    for read in read_video, frame_edges:
        with pytest.raises(VideoError, match=name):
            read(tmp_path / name)


def test_sound_alone_is_no_video(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))

    with pytest.raises(VideoError, match="no video stream"):
        read_video(tmp_path / "a.wav")


def test_a_relative_name_with_a_colon_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counting_video(Path("take:1.mp4"), frames=3)

    assert frame_numbers(read_video("take:1.mp4")) == [0, 1, 2]


@pytest.mark.parametrize("name", ODD)
def test_odd_files_are_read_whole(real_data, name):
    count, height, width, fps = ODD[name]

    frames = [(frame.frames.shape, round(frame.fps, 2)) for frame in decode(real_data / "odd" / name)]

    assert frames == [((1, 3, height, width), fps)] * count
    assert len(frame_edges(real_data / "odd" / name)) == count + 1


@pytest.mark.parametrize("folder", ["weizmann", "ucf9"])
def test_whole_real_clips_are_not_taken_for_cut_ones(real_data, folder):
    paths = sorted((real_data / folder).rglob("*.avi"))
    sample = [paths[i * len(paths) // 20] for i in range(20)]

    assert [sum(1 for _ in decode(path)) for path in sample] == [
        len(frame_edges(path)) - 1 for path in sample
    ]
