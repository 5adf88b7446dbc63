"""Videos as cameras, browsers and interrupted copies leave them."""

import os
import socket
import struct
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch

from action_mlp._util.errors import InputError, VideoError
from action_mlp.core.clips import Clip
from action_mlp.io.display import Display
from action_mlp.io.video import decode, frame_edges, read_video
from action_mlp.model.fingerprint import file_digest
from tests.data.small_files import counting_images, counting_video, frame_numbers, noise, read_labels
from tests.io.media import add_silence, greys, write

ORANGE = (200, 90, 30)


def orange(frames, height=32, width=48):
    return np.broadcast_to(np.array(ORANGE, np.uint8), (frames, height, width, 3))


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "size"),
    [
        ("a.webm", "libvpx", "yuv420p", (32, 48)),
        ("odd.webm", "libvpx-vp9", "yuv420p", (33, 47)),
        ("a.mkv", "h264", "yuv420p", (32, 48)),
        ("portrait.mov", "h264", "yuv420p", (64, 36)),
        ("10 bits.mkv", "ffv1", "yuv420p10le", (32, 48)),
        ("full range.avi", "mjpeg", "yuvj420p", (32, 48)),
        ("a.mpg", "mpeg1video", "yuv420p", (32, 48)),
        ("no stamps.h264", "h264", "yuv420p", (32, 48)),
        ("4K.mp4", "mpeg4", "yuv420p", (2160, 3840)),
    ],
)
def test_each_kind_reads_back_with_its_size_rate_and_colour(tmp_path, name, codec, pixels, size):
    clip = read_video(write(tmp_path / name, orange(3, *size), codec, pixels=pixels))

    assert (clip.frames.shape, clip.frames.dtype, clip.fps) == ((3, 3, *size), torch.uint8, 25)
    assert clip.frames[-1, :, 16, 16].tolist() == pytest.approx(ORANGE, abs=5)


@pytest.mark.parametrize(("matrix", "primaries", "curve"), [(1, 1, 1), (9, 9, 18)], ids=["HD", "HDR"])
def test_a_phones_colour_tags_are_read(tmp_path, matrix, primaries, curve):
    def tag(stream):
        codec = stream.cctx
        codec.colorspace, codec.color_primaries, codec.color_trc = matrix, primaries, curve

    path = write(tmp_path / "a.mov", np.full((2, 32, 48, 3), 120, np.uint8), pixels="yuv420p10le", change=tag)

    assert read_video(path).frames[0, :, 5, 5].tolist() == pytest.approx([120] * 3, abs=3)


def test_grey_fills_all_three_channels(tmp_path):
    clip = read_video(write(tmp_path / "a.mkv", np.full((2, 16, 24, 3), 77, np.uint8), "ffv1", pixels="gray"))

    assert (clip.frames.shape, clip.frames.unique().tolist()) == ((2, 3, 16, 24), [77])


def test_a_webm_without_a_frame_count_or_a_length_is_read_whole(tmp_path):
    assert len(read_video(write(tmp_path / "a.webm", noise(12), "libvpx", muxer={"live": "1"}))) == 12


@pytest.mark.parametrize(("rotation", "shape"), [(0, (32, 96)), (90, (96, 32))])
def test_wide_pixels_are_made_square(tmp_path, rotation, shape):
    frames = np.zeros((2, 32, 48, 3), np.uint8)
    frames[0, 8:24, 8:16] = frames[1, 8:24, 12:20] = 255  # shown as a square that moves by 8

    def widen(stream):
        stream.cctx.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(rotation)

    shown = read_video(write(tmp_path / "a.mp4", frames, change=widen)).frames[:, 0] > 128

    first, second = (frame.nonzero() for frame in shown)
    assert shown.shape[1:] == shape
    assert (first.amax(0) - first.amin(0) + 1).tolist() == [16, 16]
    assert (second.amin(0) - first.amin(0)).tolist() == ([-8, 0] if rotation else [0, 8])


def test_a_mirrored_video_is_not_turned_upside_down(tmp_path):
    frames = np.zeros((2, 32, 48, 3), np.uint8)
    frames[:, :8, :8] = 255

    path = write(tmp_path / "a.mp4", frames, change=lambda stream: stream.set_display_rotation(0, hflip=True))

    assert (read_video(path).frames[0, 0, ::31, ::47] > 128).tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(
    ("gaps_ms", "fps"),
    [
        ([40, 120] * 10, 12.5),
        ([38, 42] * 10, 25),
        ([1, 79] * 10, 25),
        ([40] * 10 + [5000] + [40] * 10, 25),
        ([2000] * 5, 0.5),
    ],
    ids=["dropped frames", "jitter", "bursts", "a pause", "time lapse"],
)
def test_the_rate_is_the_one_kept_and_no_frame_is_repeated(tmp_path, name, gaps_ms, fps):
    stamps = np.cumsum([0, *gaps_ms]).tolist()
    path = write(tmp_path / name, greys(len(stamps)), stamps=stamps)

    clip = read_video(path)

    assert clip.fps == pytest.approx(fps, rel=0.03)
    assert frame_numbers(clip) == list(range(len(stamps)))
    assert frame_edges(path)[:-1] == pytest.approx([stamp / 1000 for stamp in stamps])


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.mp4", "h264", {}),
        ("index first.mp4", "mpeg4", {"muxer": {"movflags": "faststart"}}),
        ("a.mkv", "h264", {"sound_s": 1.2}),
        ("a.webm", "libvpx", {}),
        ("a.flv", "flv", {"sound_s": 1.2}),
        ("a.mpg", "mpeg1video", {}),
        ("a.ts", "h264", {}),
        ("a.wmv", "wmv2", {}),
        ("a.gif", "gif", {"pixels": "rgb8"}),
    ],
)
def test_a_half_copied_file_is_reported(tmp_path, name, codec, settings):
    path = write(tmp_path / name, noise(30, 64, 96), codec, **settings)
    assert len(read_video(path)) == 30
    os.truncate(path, path.stat().st_size // 2)

    with pytest.raises(VideoError, match=rf"{name}: (is cut short|cannot be read)"):
        read_video(path)


def test_an_mp4_that_is_cut_between_frames_is_reported(tmp_path):
    path = write(tmp_path / "a.mp4", noise(30), muxer={"movflags": "faststart"})
    with av.open(str(path)) as container:
        cut = list(container.demux())[20].pos
    os.truncate(path, cut)

    with pytest.raises(VideoError, match=f"is cut short: it holds {cut} of"):
        read_video(path)


@pytest.mark.parametrize("name", ["a.mkv", "a.flv", "a.mp4"])
def test_sound_that_runs_on_is_no_cut(tmp_path, name):
    assert len(read_video(write(tmp_path / name, noise(10), sound_s=3))) == 10


def test_cover_art_is_no_video(tmp_path):
    with av.open(str(tmp_path / "song.mp4"), "w") as container:
        sound, cover = container.add_stream("aac", rate=8000), container.add_stream("mjpeg")
        cover.cctx.width, cover.cctx.height, cover.cctx.pix_fmt = 48, 32, "yuvj420p"
        cover.disposition = av.stream.Disposition.attached_pic.value
        container.mux([*cover.encode(av.VideoFrame.from_ndarray(noise(1)[0], "rgb24")), *cover.encode()])
        add_silence(container, sound, 1)
    with av.open(str(tmp_path / "song.mp4")) as container:
        assert len(container.streams.video) == 1

    with pytest.raises(VideoError, match="has no video stream"):
        read_video(tmp_path / "song.mp4")


def test_frames_beyond_the_limit_are_refused_from_the_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W8200 H8200 F25:1 Ip A1:1 C420\nFRAME\n")
    counting_images(tmp_path / "images", [1, 2], ".bmp")
    with (tmp_path / "images/1.bmp").open("r+b") as file:
        file.seek(18)
        file.write(struct.pack("<ii", 8200, 8200))

    with pytest.raises(VideoError, match="8200x8200; the limit is 8192x8192"):
        read_video(tmp_path / "a.y4m")
    with pytest.raises(VideoError, match="larger than 8192x8192"):
        read_video(tmp_path / "images")


def test_a_frame_is_converted_once_and_only_when_asked_for(tmp_path, monkeypatch):
    converted, convert = [], Display.__call__
    monkeypatch.setattr(Display, "__call__", lambda *args: converted.append(1) or convert(*args))

    pieces = list(decode(counting_video(tmp_path / "a.mp4")))

    assert [(len(piece), piece.fps) for piece in pieces] == [(1, 10)] * 20
    assert [frame_numbers(pieces[i]) for i in (7, 2, 7)] == [[7], [2], [7]]
    assert len(converted) == 2
    assert len(Clip(torch.zeros(5, 3, 2, 2), 25)) == 5


@pytest.mark.parametrize(("prefix", "suffix"), [("", ".jpg"), ("img_", ".PNG"), ("take 2 %d-", ".bmp")])
def test_numbered_images_are_a_clip_in_the_order_of_their_numbers(tmp_path, prefix, suffix):
    counting_images(tmp_path, [10, 2, 1, 9], suffix, prefix)
    counting_images(tmp_path, [1, 2], ".jpg", "flow_x_")
    for stray in "cover.jpg", "notes 1.txt", "._1.jpg", "._2.jpg":
        (tmp_path / stray).touch()

    clip = read_video(tmp_path)

    assert (frame_numbers(clip), clip.fps) == ([1, 2, 9, 10], 25)
    assert frame_edges(tmp_path) == pytest.approx([0, 0.04, 0.08, 0.12, 0.16])


def test_images_take_the_first_size_whatever_their_depth(tmp_path):
    cv2.imwrite(str(tmp_path / "1.png"), orange(1)[0, :, :, ::-1])
    cv2.imwrite(str(tmp_path / "2.png"), np.full((64, 96), 100 * 257, np.uint16))

    frames = read_video(tmp_path).frames

    assert frames.shape == (2, 3, 32, 48)
    assert frames[:, :, 5, 5].tolist() == [list(ORANGE), [100] * 3]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.jpg", "1.jpg"], "without numbered images"),
        (
            ["left1.jpg", "left2.jpg", "right1.jpg", "right2.jpg"],
            "several series .* left1.jpg and right1.jpg",
        ),
        (["1.jpg", "1.png", "2.jpg"], "two images of one number, 1.jpg and 1.png"),
    ],
)
def test_a_folder_whose_order_is_unclear_is_refused(tmp_path, names, message):
    for name in names:
        (tmp_path / name).touch()

    with pytest.raises(VideoError, match=message):
        read_video(tmp_path)
    with pytest.raises(OSError, match=message):
        file_digest(tmp_path)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_cut_image_is_named(tmp_path, suffix):
    for number, image in enumerate(noise(3)):
        cv2.imwrite(str(tmp_path / f"{number}{suffix}"), image)
    os.truncate(tmp_path / f"1{suffix}", 1200)

    with pytest.raises(VideoError, match=f"its image 1{suffix} is damaged"):
        read_video(tmp_path)


def test_a_folders_digest_follows_its_frames_and_their_order_alone(tmp_path):
    first, second = (
        counting_images(tmp_path / "a", [1, 2]),
        counting_images(tmp_path / "b", [1, 2], prefix="x"),
    )
    (second / "notes.txt").write_text("stray")
    assert file_digest(first) == file_digest(second)

    (second / "x1.png").rename(second / "x3.png")

    assert file_digest(first) != file_digest(second)


@pytest.fixture
def listener():
    """A port of our own that accepts nothing, so that a connection would wait in its queue."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["a.m3u8", "a.mp4"])
@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{}/a.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile 'http://{}/a.mp4'\n",
        "ffconcat version 1.0\nfile other.mp4\n",
    ],
)
def test_a_playlist_opens_neither_an_address_nor_another_file(tmp_path, listener, name, text):
    counting_video(tmp_path / "other.mp4")
    (tmp_path / name).write_text(text.format(listener))

    for read in read_video, frame_edges:
        with pytest.raises(VideoError, match=name):
            read(tmp_path / name)


@pytest.mark.parametrize("text", ["path,label,start\n{},run,1\n", "\n{} 3\n"])
def test_an_address_as_a_path_is_never_opened(tmp_path, monkeypatch, listener, text):
    monkeypatch.chdir(tmp_path)
    address = f"http://{listener}/a.mp4"
    Path("list.txt").write_text(text.format(address))

    with pytest.raises(InputError, match=r"line 2: .* is an address"):
        read_labels(Path("list.txt"))
    with pytest.raises(VideoError, match="No such file"):
        read_video(address)
