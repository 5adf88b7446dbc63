"""Live streams and regions, on a square that slides and rests."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
import torch
from openpyxl import Workbook

from action_mlp import InputError, write_video
from action_mlp.cli import main
from action_mlp.io import backlog, live, streams
from action_mlp.io.backlog import Backlog
from action_mlp.timeline import live as live_timeline
from action_mlp.timeline.region_table import read_regions
from tests import tiny
from tests.data.small_files import frame_numbers
from tests.io.media import greys, write

REST = 50


def recording(move, before=REST, after=REST):
    take = tiny.sliding(move, 2)
    return torch.cat([take[:1].expand(before, -1, -1, -1), take, take[-1:].expand(after, -1, -1, -1)])


FRAMES = torch.cat([recording("down"), recording("right")])
CAGES = torch.cat([recording("down"), recording("right", 10, 90)], dim=3)
BOXES = {"left": (0, 0, 88, 72), "right": (0.5, 0, 1, 1)}


@pytest.fixture(scope="module")
def model(tiny_folder):
    return tiny.fitted(tiny_folder, "fast", "preprocess.fps=25")


@pytest.fixture(scope="module")
def stored(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("live") / "model.safetensors")
    return str(path)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time passes only when a test says so, so that a busy machine drops no frames."""
    now = SimpleNamespace(s=0.0)
    monkeypatch.setattr(backlog, "time", SimpleNamespace(monotonic=lambda: now.s, thread_time=lambda: 0.0))
    return now


def bouts(found):
    return [(one.label, one.start_s, one.end_s) for one in found if one.end_s is not None]


def pictures(frames):
    return frames.permute(0, 2, 3, 1).numpy()


def test_each_bout_is_reported_soon_after_it_starts_and_as_offline(model):
    given = []
    frames = (given.append(frame) or frame for frame in FRAMES)

    told = [(event, len(given) / 25) for event in model.stream(frames, fps=25)]

    assert [(event.label, event.end_s is None) for event, _ in told] == [
        (label, starts) for label in ("down", "right") for starts in (True, False)
    ]
    assert bouts(event for event, _ in told) == bouts(model.timeline(FRAMES))
    assert (
        max(now - (event.end_s or event.start_s) for event, now in told)
        < model.timeline_settings.window_s + 1
    )


def test_arrays_and_floats_give_the_events_of_tensors(model):
    frames = recording("down", 10, 10)

    assert (
        list(model.stream(pictures(frames))) == list(model.stream(frames / 255)) == list(model.stream(frames))
    )
    assert list(model.stream([])) == []


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([FRAMES[0], FRAMES[0, :, 1:]], "frame 1 has the shape"),
        (["a"], "a frame must be"),
        (3, "an iterable"),
    ],
)
def test_frames_that_cannot_be_a_stream_are_refused(model, frames, message):
    with pytest.raises(InputError, match=message):
        list(model.stream(frames))


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError("the camera is gone")])
def test_an_interrupted_stream_ends_its_open_bout(model, failure):
    def frames():
        yield from recording("down", 10, 0)
        raise failure

    events = []
    with pytest.raises(type(failure)):
        events.extend(model.stream(frames()))

    assert [(event.label, event.end_s) for event in events] == [("down", None), ("down", pytest.approx(1.16))]


def test_ctrl_c_in_the_middle_of_the_work_ends_the_open_bout_too(model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    stream = model.stream(torch.cat([tiny.sliding("down", 2)] * 6))
    start = next(stream)
    monkeypatch.setattr(model.extraction.by_name["tracks"], "steps", interrupt)

    end = next(stream)

    assert (end.label, end.start_s) == (start.label, start.start_s)
    assert end.end_s > start.start_s
    with pytest.raises(KeyboardInterrupt):
        next(stream)


def test_a_bout_may_outlast_what_the_clock_remembers(model, monkeypatch):
    frames = torch.cat([tiny.sliding("down", 2)] * 10)
    whole = list(model.stream(frames))
    monkeypatch.setattr(live_timeline, "_REMEMBERED", 64)

    assert list(model.stream(frames)) == whole


@pytest.mark.parametrize(("work_s", "share"), [(0.03, 1), (0.08, 0.5), (0.4, 0.1)])
def test_a_slow_reader_drops_frames_and_its_delay_does_not_grow(clock, work_s, share):
    def camera():
        for number in range(5000):
            clock.s = max(clock.s, number / 25)
            yield FRAMES[0]

    source, behind = live.live_pictures(camera(), 25, None)
    delays = []
    for picture in source:
        delays.append(clock.s - picture.times_s[0])
        clock.s += work_s

    assert max(delays) <= 1 + 1e-6
    assert (len(delays) + behind.dropped, len(delays) / 5000) == (5000, pytest.approx(share, abs=0.03))


def test_a_source_that_stalls_is_no_reason_to_drop(clock):
    def gaps():
        for number in range(20):
            clock.s += 2
            yield number, 0.04

    behind = Backlog(drops=True)
    for _ in behind.watch(gaps()):
        assert not behind.dropping
        clock.s += 0.5


def test_times_stay_true_after_frames_are_dropped(model, caplog):
    def frames():
        for number, frame in enumerate(FRAMES):
            if number == 5:
                stream._backlog.behind_s += 1.2
            yield frame

    stream = model.stream(frames())
    events = list(stream)

    assert stream.dropped == events[0].dropped == pytest.approx(29, abs=1)
    assert [event.start_s for event in events[::2]] == pytest.approx([2, 6.76], abs=0.3)
    assert f"Dropped {stream.dropped} frames" in caplog.text


def piped(video, tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe")
    threading.Thread(target=lambda: fifo.write_bytes(video.read_bytes()), daemon=True).start()
    return fifo


needs_fifo = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


@needs_fifo
def test_the_delay_does_not_grow_even_if_decoding_alone_is_too_slow(tmp_path, clock, monkeypatch):
    frames = greys(30)[[i % 30 for i in range(600)]]
    video = write(tmp_path / "a.mkv", frames, change=lambda stream: setattr(stream.cctx, "gop_size", 10))
    monkeypatch.setattr(streams.Decoder, "note_damage", lambda *_: setattr(clock, "s", clock.s + 0.1))
    source, behind = live.live_pictures(piped(video, tmp_path), None, None)

    shown = [(*frame_numbers(one), round(25 * one.times_s[0]), clock.s) for one in source]

    assert all(level == number % 30 and now - number / 25 < 1.2 for level, number, now in shown)
    assert (shown[-1][1] > 400, len(shown) + behind.dropped) == (True, 600)


@needs_fifo
@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [("a.mkv", "h264", "yuv420p"), ("a.ts", "h264", "yuv420p"), ("a.mjpeg", "mjpeg", "yuvj420p")],
)
def test_the_command_prints_a_json_line_for_each_event(stored, tmp_path, capsys, name, codec, pixels):
    video = write(tmp_path / name, pictures(recording("down")), codec, pixels=pixels)

    main(["predict", stored, str(piped(video, tmp_path)), "--live", "--no-decline"])

    printed = capsys.readouterr()
    start, end = map(json.loads, printed.out.splitlines())
    assert (start["event"], start["label"], start["end_s"], end["event"]) == ("start", "down", None, "end")
    assert (end["start_s"], end["end_s"], end["dropped"]) == pytest.approx((2, 2.76, 0), abs=0.3)
    assert ("25 fps is assumed" in printed.err) == (codec == "mjpeg")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_on_a_pipe_that_has_gone_quiet_ends_the_open_bout(stored, tmp_path):
    frames = pictures(torch.cat([tiny.sliding("down", 2)] * 6))
    video = write(tmp_path / "a.nut", frames)
    program = (
        "import signal; from action_mlp.cli import main; from action_mlp.io import backlog; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "  # a shell may have had it ignored
        "backlog.time = type('Still', (), dict(monotonic=float, thread_time=float)); main()"
    )
    command = [sys.executable, "-c", program, "predict", stored]
    with subprocess.Popen(
        [*command, "-", "--live"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(video.read_bytes())
        process.stdin.flush()
        start = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        ends = [json.loads(line) for line in process.stdout]

    assert (ends[0]["event"], ends[0]["start_s"], process.returncode) == ("end", start["start_s"], 130)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.mp4", "b.mp4", "--live"], "one source"),
        (["-", "--live", "--output", "a.csv"], "prints its events"),
        (["-"], "add --live"),
        (["missing", "--live"], "missing: cannot be read"),
        (["a.mp4", "--regions", "a.csv"], "--timeline or --live"),
    ],
)
def test_a_command_that_cannot_work_says_why(stored, words, message):
    with pytest.raises(SystemExit, match=message):
        main(["predict", stored, *words])


def test_each_region_gets_the_timeline_of_its_own_picture(model):
    found = model.timeline(CAGES, regions=BOXES)

    assert [(one.region, one.label) for one in found] == [("right", "right"), ("left", "down")]
    assert bouts(found) == bouts(model.timeline(CAGES[..., 88:])) + bouts(model.timeline(CAGES[..., :88]))
    assert [event.region for event in model.stream(CAGES, regions=BOXES)] == ["right"] * 2 + ["left"] * 2


def test_a_region_takes_the_place_of_the_crop_that_was_trained_on(model, monkeypatch):
    expected = model.timeline(CAGES, regions=BOXES)
    monkeypatch.setattr(model.extraction.preprocess, "crop", [0, 0, 0.5, 1])

    assert model.timeline(CAGES, regions=BOXES) == expected
    assert model.extraction.preprocess.crop == [0, 0, 0.5, 1]


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        ({"a": (0, 0, 200, 72)}, "'a' reaches beyond the frame, which is 176x72"),
        ({"a": (5, 0, 5, 9)}, "left <"),
    ],
)
def test_a_region_that_cannot_be_is_named(model, regions, message):
    with pytest.raises(InputError, match=message):
        model.timeline(CAGES, regions=regions)


def test_the_command_labels_regions_in_one_decode(stored, tmp_path, capsys, monkeypatch):
    write_video(video := tmp_path / "a.mp4", CAGES, 25)
    (table := tmp_path / "cages.csv").write_text("name,x,y,width,height\n=a,0,0,88,72\nb,88,0,88,72\n")
    readers, begin = [], streams.StreamReader.__init__
    monkeypatch.setattr(streams.StreamReader, "__init__", lambda *args: readers.append(1) or begin(*args))

    main(["predict", stored, str(video), "--timeline", "--no-decline", "--regions", str(table)])

    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert [(row["region"], row["label"]) for row in rows] == [("b", "right"), ("'=a", "down")]
    assert len(readers) == 1


@pytest.mark.parametrize(
    "text",
    [
        "region,left,top,right,bottom\ncage 1,10,20,40.5,60\n",
        "\ufeffOur cages\r\n\r\nName;X (px);Y (px);Width;Height;Note\r\ncage 1;10;20;30,5;40;old\r\n",
        " \tLabel\tX\tY\tBX\tBY\tWidth\tHeight\n1\tcage 1\t25\t40\t10\t20\t30.5\t40\n",
        "cage,x1,y1,x2,y2\ncage 1,10,20,40.5,60\n",
        "roi,x0,y0,x1,y1\ncage 1,10,20,40.5,60\n",
        None,
    ],
)
def test_a_table_of_regions_is_read_as_people_save_it(tmp_path, text):
    table, video = tmp_path / ("a.csv" if text else "a.xlsx"), tmp_path / "a.mp4"
    if text:
        table.write_text(text, "utf-8", newline="")
    else:
        book = Workbook()
        for row in ("region", "left", "top", "right", "bottom"), ("cage 1", 10, 20, 40.5, 60):
            book.active.append(row)
        book.save(table)

    assert read_regions(table, [video]) == {video: {"cage 1": (10, 20, 40.5, 60)}}


def test_a_row_may_be_for_one_video(tmp_path):
    (table := tmp_path / "a.csv").write_text("path,region,x,y,w,h\n,a,0,0,9,9\nday2.mp4,a,1,1,9,9\n")
    first, second = tmp_path / "day1.mp4", tmp_path / "more/day2.mp4"

    assert read_regions(table, [first, second]) == {first: {"a": (0, 0, 9, 9)}, second: {"a": (1, 1, 10, 10)}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("region,x,y\na,1,2\n", "found no rows under a header"),
        ("region,x,y,w,h\na,0,0,9,9\na,1,1,9,9\n", "line 3: there are two regions 'a'"),
        ("region,x,y,w,h\na,0,0,wide,9\n", "line 2: width is 'wide'"),
        ("region,x,y,w,h\na,0,0,nan,9\n", "line 2: the region 'a' must be"),
        ("path,region,x,y,w,h\nb.mp4,a,0,0,9,9\n", "has no region for"),
    ],
)
def test_a_faulty_table_of_regions_gets_its_line(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)

    with pytest.raises(InputError, match=message):
        read_regions(tmp_path / "a.csv", [tmp_path / "a.mp4"])
