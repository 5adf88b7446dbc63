"""Time comes from timestamps: mending them, the rate, the clock, and the frames that it picks."""

from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from action_mlp import Clip, read_video
from action_mlp.core.clips import WHOLE, Segment
from action_mlp.extract.preprocess import Preprocess
from action_mlp.extract.runs import runs_of
from action_mlp.io import streams
from action_mlp.io.clock import HELD_S, Clock, Tick
from action_mlp.io.stamps import mended, rate_of
from action_mlp.io.video import decode, frame_edges, say_assumed_rates, write_video
from action_mlp.visualize.frames import seen_frames
from tests import tiny
from tests.data.small_files import counting_images, counting_video, encode, frame_numbers
from tests.io.media import add_silence, greys, remuxed, write


def times_at(*parts):
    """Of frames that come at each ``(rate, count)`` in turn."""
    return np.cumsum([0] + [1 / rate for rate, count in parts for _ in range(count)])


def ticked(times_s, fps, step):
    clock = Clock(fps, step)
    return clock, [tick for time_s in times_s for tick in clock.add(time_s)]


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([0, 1, 1, 3, 9], [0, 1, 2, 3, 9]),
        ([0, None, None, 3, 9], [0, 1, 2, 3, 9]),
        ([5, 6, 2, 8, 20], [5, 6, 7, 8, 20]),
        ([0, 1, 500, 3, 4, 20], [0, 1, 2, 3, 4, 20]),
        ([500, 1, 2, 9], [0, 1, 2, 9]),
        ([0, 1, 1, 2], [0, 1, 1.5, 2]),
        ([0, 1, 1, 1, 1, 1, 6, 20], [0, 1, 2, 3, 4, 5, 6, 20]),
        ([7, 8, 9, 0, 1, 2, 12], [7, 8, 9, 10, 11, 12, 22]),
        ([50, 51, 2, 3, 4, 5, 56, 57], [50, 51, 52, 53, 54, 55, 56, 57]),
        ([None] * 3, [0, 1, 2]),
    ],
    ids=[
        "repeated",
        "missing",
        "back",
        "ahead",
        "first",
        "no room",
        "stuck",
        "joined",
        "away and back",
        "none",
    ],
)
def test_a_faulty_stamp_is_mended_and_the_others_stay(stamps, times):
    assert [time for _, time in mended(enumerate(stamps), 1.0)] == times


@given(st.lists(st.none() | st.integers(-20, 20), max_size=30))
def test_any_stamps_give_every_item_a_rising_time(stamps):
    found = list(mended(enumerate(stamps), 1.0))

    assert [item for item, _ in found] == list(range(len(stamps)))
    assert (np.diff([time for _, time in found]) > 0).all()


@pytest.mark.parametrize(
    ("parts", "rate"),
    [
        ([(30, 1200), (15, 3000)], 30),
        ([(15, 3000), (30, 100)], 30),
        ([(1, 5000), (30, 60)], 30),
        ([(1000, 24), (30, 300)], 30),
        ([(12, 300)], 12),
    ],
    ids=["slows", "speeds up", "idles", "starts with a burst", "misstated"],
)
def test_the_rate_is_the_highest_that_is_kept_for_a_while(parts, rate):
    assert rate_of(times_at(*parts), [25.0]) == pytest.approx(rate)


@given(st.integers(1, 8), st.floats(0.92, 1.08), st.sampled_from([0, 0.05]), st.integers(0, 9))
def test_a_constant_rate_keeps_every_so_manyth_frame(step, error, jitter, seed):
    times = (np.arange(300) * error + np.random.default_rng(seed).uniform(-jitter, jitter, 300)) / (
        12.5 * step
    )

    clock, ticks = ticked(times, 12.5 * step, step)

    assert ticks == [Tick(frame) for frame in range(0, 300, step)]
    assert [clock.seconds(i) for i in range(len(clock))] == times[::step].tolist()


@given(
    st.lists(st.tuples(st.floats(2.5, 120), st.integers(1, 40)), min_size=1, max_size=5), st.integers(1, 4)
)
def test_ticks_are_even_whatever_the_rate_does(parts, step):
    times = times_at(*parts)

    clock, ticks = ticked(times, 12.5 * step, step)

    seconds = [clock.seconds(i) for i in range(len(clock))]
    assert np.interp([frame + share for frame, share in ticks], range(len(times)), times) == pytest.approx(
        seconds
    )
    assert (np.abs(np.diff(seconds) * 12.5 - 1) < 0.6).all()
    assert abs(len(ticks) - 1 - times[-1] * 12.5) <= 0.14 * times[-1] * 12.5 + 1.5


@pytest.mark.parametrize("before", [40, 41])
def test_after_a_drop_to_half_the_rate_every_frame_is_used_as_it_is(before):
    _, ticks = ticked(times_at((30, before), (15, 40)), 30, 2)

    assert ticks[-30:] == [Tick(frame) for frame in range(before + 11, before + 41)]


@pytest.mark.parametrize(("pause_s", "held_s"), [(3, 3), (36_000, HELD_S)])
def test_a_pause_holds_the_picture_but_not_for_a_whole_night(pause_s, held_s):
    clock, ticks = ticked([0, 0.1, 0.1 + pause_s, 0.2 + pause_s], 10, 1)

    assert set(ticks[1:-2]) == {Tick(1)}
    assert len(ticks) == pytest.approx(3 + 10 * held_s, abs=1)
    assert (clock.seconds(len(ticks) - 2), clock.frame(len(ticks) - 2)) == (0.1 + pause_s, 2)
    assert (clock.seconds(3), clock.frame(3)) == (pytest.approx(0.3), 2)
    assert (clock.seconds(len(ticks)), clock.frame(len(ticks))) == (pytest.approx(0.3 + pause_s), 4)
    assert [clock.used_frame(frame) for frame in (1, 2)] == [1, len(ticks) - 2]


def test_a_clock_forgets_only_what_it_is_told_to():
    clock, _ = ticked(times_at((10, 50)), 10, 1)

    clock.forget_before(30)

    assert (len(clock), clock.frame(30), clock.used_frame(40)) == (51, 30, 40)
    with pytest.raises(IndexError):
        clock.seconds(29)


@pytest.mark.parametrize("span", [(0, None), (34, 44)])
def test_movement_keeps_its_speed_where_the_camera_slows_down(tmp_path, span):
    ms = [40 * i for i in range(30)] + [1200 + 120 * i for i in range(15)]
    x = np.arange(160)
    blobs = np.stack([255 * np.exp(-(((x - 16 - at / 25) / 8) ** 2)) for at in ms])  # 40 px a second
    frames = np.broadcast_to(blobs.astype(np.uint8)[:, None, :, None], (len(ms), 64, 160, 3))
    video = Segment(write(tmp_path / "a.mkv", frames, "ffv1", stamps=ms), *span)
    preprocess = Preprocess(enlarge=False)

    seen = torch.stack(list(seen_frames(preprocess, video)))[:, 0, 32].float()

    clock = preprocess.clock_of(video)
    centres = (seen * torch.arange(160)).sum(1) / seen.sum(1)
    assert centres.tolist() == pytest.approx([16 + 40 * clock.seconds(i) for i in range(len(clock))], abs=0.4)
    assert centres.diff().tolist() == pytest.approx([1.6] * (len(seen) - 1), abs=0.5)
    assert seen.amax(1).min() > 240  # moved, not blended


def test_a_clip_read_into_memory_keeps_its_times(tmp_path, mds_model):
    frames = np.random.default_rng(0).integers(0, 256, (48, 300, 3), np.uint8)
    ms = [40 * i for i in range(28)] + [1120 + 80 * i for i in range(14)]
    path = write(tmp_path / "a.mkv", np.stack([frames[:, at // 40 :][:, :64] for at in ms]), stamps=ms)

    assert torch.equal(mds_model([read_video(path)]), mds_model([path]))
    assert (read_video(path).fps, read_video(path, 28).fps) == (25, pytest.approx(12.5))
    assert read_video(path, 28).times_s is None


def test_a_file_too_large_to_hold_gives_the_same_times(tmp_path, monkeypatch):
    ms = [80 * i for i in range(10)] + [800 + 40 * i for i in range(50)]
    path = write(tmp_path / "a.mp4", greys(60), stamps=ms)
    monkeypatch.setattr(streams, "_HELD_BYTES", 100)

    assert [(one.times_s[0], one.fps) for one in decode(path)] == [(at / 1000, 25) for at in ms]


def test_a_repeated_stamp_leaves_a_pause_where_it_is(tmp_path):
    ms = [40 * i + 20_000 * (i >= 10) for i in range(30)]

    def repeat(number, packet):
        if number == 20:
            packet.pts = packet.dts = ms[19]

    path = remuxed(write(tmp_path / "a.mkv", greys(30), stamps=ms), tmp_path / "b.mkv", repeat)

    assert frame_edges(path)[:-1] == [one.times_s[0] for one in decode(path)]
    assert frame_edges(path)[:-1] == pytest.approx([at / 1000 for at in ms])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_times_count_from_the_start_of_the_sound(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        video, sound = container.add_stream("mpeg4", 25), container.add_stream("aac", 8000)
        video.cctx.width, video.cctx.height = 24, 16
        add_silence(container, sound, 3)
        for i, image in enumerate(greys(10)):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = 50 + i, Fraction(1, 25)
            container.mux(video.encode(frame))
        container.mux(video.encode())

    assert frame_edges(tmp_path / name)[0] == pytest.approx(2, abs=0.15)  # the sound's lead-in may count
    assert next(decode(tmp_path / name)).times_s[0] == frame_edges(tmp_path / name)[0]


@pytest.mark.parametrize("name", ["b.ts", "b.mkv"])
def test_packets_before_the_first_key_frame_are_no_frames(tmp_path, name):
    whole = write(tmp_path / "a.ts", greys(30), change=lambda stream: setattr(stream.cctx, "gop_size", 10))

    path = remuxed(whole, tmp_path / name, lambda number, _: number <= 3)

    assert frame_numbers(read_video(path)) == list(range(10, 30))
    assert np.diff(frame_edges(path)) == pytest.approx([0.04] * 20)


@pytest.mark.parametrize("codec", ["h264", "mpeg4"])
def test_an_avi_with_reordered_frames_has_its_pause_in_the_right_place(tmp_path, codec):
    stamps = [*range(12), *range(40, 52)]
    clip = read_video(path := encode(tmp_path / "a.avi", greys(24), codec=codec, stamps=stamps))

    assert frame_numbers(clip) == list(range(24))
    assert frame_edges(path)[:12] == pytest.approx(np.arange(12) / 10)
    assert frame_edges(path)[-1] == pytest.approx(5.2, abs=0.21)


def test_a_source_without_a_rate_takes_the_given_one_or_is_named(tmp_path, caplog):
    raw = write(tmp_path / "cam.mjpeg", greys(4), "mjpeg", pixels="yuvj420p")
    lacking = [raw, counting_images(tmp_path / "frames", range(4))]
    timed = counting_video(tmp_path / "a.mp4", 4, fps=20)

    assert [frame_edges(path, 10)[-1] for path in (*lacking, timed)] == pytest.approx([0.4, 0.4, 0.2])
    assert [read_video(path).fps for path in lacking] == [25, 25]
    say_assumed_rates([Segment(timed), Segment(raw, fps=10), Clip(torch.zeros(1, 3, 2, 2), 25)])
    assert not caplog.text
    say_assumed_rates(map(Segment, lacking))
    assert "cam.mjpeg and 1 more have no frame rate, so 25 fps is assumed" in caplog.text


def test_a_timeline_leaves_pauses_out(tmp_path, mds_model):
    take = tiny.sliding("right", 7).permute(0, 2, 3, 1).numpy()
    count = len(take)
    ms = [0] + [start + 40 * i for start in (1500, 4000) for i in range(count)]
    path = write(tmp_path / "a.mkv", np.concatenate([take[:1], take, take[::-1]]), stamps=ms)

    found = mds_model.timeline(path, window_s=0.3, smoothing_s=0.15)

    assert (found[0].start_s, found[-1].end_s) == pytest.approx((1.5, 4 + count / 25), abs=0.2)
    assert sum(one.end_s - one.start_s for one in found) == pytest.approx(2 * count / 25, abs=0.4)


@pytest.mark.parametrize("span", [(0, None), (7, 40)])
def test_leaving_unused_frames_undecoded_changes_no_used_one(tmp_path, span):
    texture = torch.randint(
        0, 256, (3, 32, 120), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )
    write_video(path := tmp_path / "a.mp4", torch.stack([texture[..., i : i + 48] for i in range(60)]), 90)
    video, preprocess, whole = Segment(path, *span), Preprocess(enlarge=False), read_video(path).frames

    seen = torch.stack(list(seen_frames(preprocess, video)))

    assert torch.equal(seen, whole[slice(*span, 3)])
    assert not torch.equal(torch.cat([piece.frames for piece in preprocess.pieces(video)]), whole)


def test_a_run_takes_a_handful_of_operator_calls(tmp_path):
    class Counting(TorchDispatchMode):
        calls = 0

        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            self.calls += 1
            return operator(*args, **kwargs or {})

    path = counting_video(tmp_path / "a.mp4", 64)
    for pieces in decode(path), [read_video(path)]:
        with Counting() as counting:
            runs = list(runs_of(pieces, [WHOLE], Preprocess(area_px=100), torch.device("cpu")))

        assert counting.calls <= 6 * len(runs) == 24
