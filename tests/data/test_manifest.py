import csv
from datetime import time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from action_mlp._util.errors import InputError
from action_mlp._util.text import as_text
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats import list_files, tables
from action_mlp.data.formats.times import parse_seconds, parse_time
from action_mlp.data.groups import with_groups
from action_mlp.io.video import read_video
from tests.data.small_files import counting_images, counting_video, encode, frame_numbers, noise, read_labels

PLAIN = "path,label,group,start,end\nclips/a.mp4,sauté,ann,0.5,1.2\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds ``clips/a.mp4``: 20 frames at 10 a second."""
    folder = tmp_path_factory.mktemp("manifests")
    counting_video(folder / "clips/a.mp4")
    return folder


def read(folder, text, encoding="utf-8"):
    (folder / "list.csv").write_bytes(text.encode(encoding))
    return read_labels(folder / "list.csv")


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r").rstrip(),
        PLAIN.replace(",", "\t"),
        PLAIN.replace("0.5", "5.0E-01"),
        PLAIN.replace("é", "e\u0301\xa0"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("clips/", ".\\clips\\"),
        PLAIN + "path,label,group,start,end\n",
        'Kitchen, "day 1"\n\n' + PLAIN.replace("\n", ",,\n,,,\n\n"),
        "sep=;\nPath;LABEL;Group;Start time (s);End\nclips/a.mp4;sauté;ann;0,5;1,200\n",
        'end,label,notes,group,path,start\n0:00:01.2,sauté,"two\nlines, here",ann,clips/a.mp4,"00:00,5"\n',
        '"path", "label",group,start,end\n"clips/a.mp4", "sauté",ann,0.5,1.2\n',
        ",path,label,group,Start Frame,End Frame\n0,clips/a.mp4,sauté,ann,5.0,11\n",
    ],
)
def test_every_way_of_saving_gives_the_same_clip(folder, text):
    assert read(folder, text) == [LabelledClip(Segment(folder / "clips/a.mp4", 5, 12), "sauté", "ann")]


@pytest.mark.parametrize(
    ("interval", "frames"),
    [("0.3,0.6", [3, 4, 5]), (",0.2", [0, 1]), ("1.8,", [18, 19]), ("1.75,2.5", [18, 19])],
)
def test_an_interval_holds_the_frames_that_begin_in_it(folder, interval, frames):
    [clip] = read(folder, f"path,label,start,end\nclips/a.mp4,run,{interval}")

    assert frame_numbers(read_video(clip.video.path, clip.video.start, clip.video.stop)) == frames


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("Begin Time - ss.msec,End Time - ss.msec", "0.5,1.2"),
        ("Begin Time - hh:mm:ss.ms,Begin Time - msec,End Time - msec", "00:00.4,500,1200"),
        ("Begin Time - PAL,End Time - PAL", "00:00:00:12,00:00:01:05"),
        ("time_start,time_end", "0.5,1.2"),
        ("narration_timestamp,start_timestamp,stop_timestamp", "0:09,00:00:00.50,00:00:01.20"),
        ("Onset,Offset", "0.5,1.2"),
        ("onset,duration", "0.5,0.7"),
        ("From (sec),To (sec)", "0.5,1.2"),
        ("startTimeMs,Duration [ms]", "500,700"),
        ("begin,end", "500 ms,1.2 s"),
        ("start_ms,end_ms", "５００,1\xa0200"),
        ("start_min,end_min", "0.00833,0.02"),
        ("TC In,TC Out", "00:00:00:05,00:00:01:02"),
        ("first frame,last frame", "5,11"),
        ("frame_start,duration_frames", "5,7"),
        ("start,end,start_frame,stop_frame", "0.5,1.2,5,"),
        ("start,end,start_frame,stop_frame", "0.4,1.3,5,11"),
    ],
)
def test_the_usual_titles_of_times_give_the_same_frames(folder, titles, cells):
    [clip] = read(folder, f"Video,Behaviour,{titles}\nclips/a.mp4,run,{cells}")

    assert (clip.video.start, clip.video.stop) == (5, 12)


@pytest.mark.parametrize(
    ("timecode", "fps", "frame"),
    [("01:00:00:00", 30, 108000), ("01:00:00:00", 29.97, 108000), ("00:01:00;02", 29.97, 1800)],
)
def test_a_timecode_counts_frames_at_the_rates_of_television(timecode, fps, frame):
    assert parse_time(timecode, fps=fps) * fps == pytest.approx(frame, abs=0.2)


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("time", ["0.5", "1"]),
        ("start,offset", ["0,1", "1,2"]),
        ("Anfang,Ende", ["0,1", "1,2"]),
        ("alku,loppu", ["0,1", "1,2"]),
        ("when", ["0:01", "0:02"]),
        ("range", ["0-1", "1-2"]),
        ("start,end_of_action", ["0,1", "1,2"]),
    ],
)
def test_a_time_that_is_not_understood_stops_the_reading(folder, titles, cells):
    with pytest.raises(InputError, match=r"line 1: the column '\w+' looks like a time"):
        read(folder, f"path,label,{titles}\n" + "".join(f"clips/a.mp4,run,{row}\n" for row in cells))


def test_a_user_can_say_what_columns_hold(folder):
    (folder / "own.csv").write_text("Film,label,Art,Anfang,Ende,Uhr\nclips/a.mp4,x,run,500,1200,9:30")
    columns = {"path": "film", "label": "Art", "start_ms": "Anfang", "end_ms": "Ende", "ignore": ["Uhr"]}

    assert read_labels(folder / "own.csv", columns=columns) == [
        LabelledClip(Segment(folder / "clips/a.mp4", 5, 12), "run")
    ]
    with pytest.raises(InputError, match="a column cannot be 'lable'"):
        read_labels(folder / "own.csv", columns={"lable": "Art"})


@pytest.mark.parametrize("title", ["subject", "Person", "participant_id"])
def test_a_subject_is_the_group_unless_it_is_the_only_one(folder, title):
    def groups(other):
        return [c.group for c in read(folder, f"path,label,{title}\nclips/a.mp4,x,ann\nb.mp4,x,{other}")]

    assert (groups("bob"), groups("ann")) == (["ann", "bob"], [None, None])


def test_a_rate_counts_for_images_and_must_not_contradict_a_videos_frames(folder):
    counting_images(folder / "images", range(20))

    [clip] = read(folder, "path,label,start,end,fps\nimages,run,0.005,0.012,1000")

    assert clip.video == Segment(folder / "images", 5, 12, 1000)
    with pytest.raises(InputError, match="counted at 30 a second, but the video has 10"):
        read(folder, "path,label,start_frame,end_frame,fps\nclips/a.mp4,run,3,9,30")


def test_a_workbooks_cells_are_read_as_they_were_typed(folder):
    book = Workbook()
    for row in [
        ["Day 1"],
        [],
        ["path", "label", "start", "end"],
        ["clips/a.mp4", 3, 0.5, time(0, 0, 1, 200000)],
    ]:
        book.active.append(row)
    book.active.append(["clips/a.mp4", "run", timedelta(seconds=0.5), time(0, 1)])
    book.active["D5"].number_format = "h:mm"  # what Excel makes of 0:01
    book.create_sheet("notes").append(["nothing"])
    book.save(folder / "book.xlsx")

    assert [
        (clip.label, clip.video.start, clip.video.stop) for clip in read_labels(folder / "book.xlsx")
    ] == [
        ("3", 5, 12),
        ("run", 5, 10),
    ]


def test_a_workbook_that_is_damaged_or_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    Workbook().save(path := tmp_path / "book.xlsx")
    monkeypatch.setattr(tables, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="can unpack to at most"):
        read_labels(path)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match=r"book\.xlsx: is damaged"):
        read_labels(path)


def test_times_follow_a_variable_rate(folder):
    encode(folder / "uneven.mp4", noise(6), stamps=[0, 1, 2, 20, 30, 31])

    [clip] = read(folder, "path,label,start,end\nuneven.mp4,run,1,3.05")

    assert (clip.video.start, clip.video.stop) == (3, 5)


@pytest.mark.parametrize(
    ("splits", "tested"),
    [(["train", "Val", "TEST", ""], [2]), (["Training", "validation"], [1]), (["train"], [])],
)
def test_the_split_column_sets_clips_aside(folder, splits, tested):
    clips = read(folder, "path,label,split\n" + "".join(f"clips/a.mp4,run,{split}\n" for split in splits))

    assert [i for i, clip in enumerate(clips) if clip.test] == tested


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("clips/a.mp4", "label is empty"),
        (",run", "path is empty"),
        ("clips/a.mp4,run,dev", "split must be"),
        ("clips/a.mp4,run,,1.5,0.5", "not after start"),
        ("gone.mp4,run,,1,1", "not after start"),
        ("clips/a.mp4,run,,-1,1", "not a time"),
        ("clips/a.mp4,run,,nan,1", "not a time"),
        ("clips/a.mp4,run,,0,1:75", "not a time"),
        ('clips/a.mp4,run,,0,"1,250"', "ambiguous"),
        ("clips/a.mp4,run,,2,3", "start 2 is beyond the video, which lasts 2.00 s"),
        ("clips/a.mp4,run,,0,01:30:00", "end 5400 is beyond"),
        ("clips/a.mp4,run,,0.11,0.12", "no frame begins"),
        ("clips/a.mp4,run,,,,9,3", "before start_frame"),
        ("clips/a.mp4,run,,,,0,21", "which has 20 frames"),
        ("clips/a.mp4,run,,,,0,1.000", "not a frame number"),
        ("clips/a.mp4,run,,0.2,0.6,12,36", "start_frame 12 and the start, 0.2 s, disagree"),
        ("clips/a.mp4,run,,0,1,0,14", "end_frame 14 and the end, 1 s, disagree"),
        ("clips/a.mp4,run,,0,00:00:01:10", "more frames than the video's 10 a second"),
        ("clips/a.mp4,run,,0,5,1,5,1", "more cells"),
        ('clips/a.mp4,"run\nclips/a.mp4,sit', "quotation marks"),
        ('clips/a.mp4,"run', "quotation marks"),
        ("clips/a\0.mp4,run", "null character"),
    ],
)
def test_errors_give_the_line(folder, row, message):
    with pytest.raises(InputError, match=rf"list\.csv, line 5: .*{message}"):
        read(folder, f"A title\npath,label,split,start,end,start_frame,end_frame\n\nclips/a.mp4,run\n{row}\n")


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (PLAIN, "cp1252", "not UTF-8"),
        (PLAIN, "utf-16", "not UTF-8"),
        ("", "utf-8", "no header row"),
        ("clips/a.mp4,run", "utf-8", "no header row"),
        ("path,label", "utf-8", "lists no clips"),
        ("path,label,Label", "utf-8", "two label columns"),
        ("path,label\ngone.mp4,run", "utf-8", "none of the videos"),
    ],
)
def test_an_unusable_file_is_refused(folder, text, encoding, message):
    with pytest.raises(InputError, match=message):
        read(folder, text, encoding)


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(list_files.MAX_BYTES + 1)

    with pytest.raises(InputError, match="at most 64 MiB"):
        read_labels(tmp_path / "huge.csv")


def test_a_video_is_no_manifest(folder):
    with pytest.raises(InputError, match="expected a folder of class folders"):
        read_labels(folder / "clips/a.mp4")


def test_a_missing_video_stays_in_the_list(folder):
    clips = read(folder, f"path,label,start,end\ngone.mp4,run,1,2\n{folder}/clips/a.mp4,sit")

    assert [clip.video.path for clip in clips] == [folder / "gone.mp4", folder / "clips/a.mp4"]


def test_a_group_is_the_same_in_any_letter_case(folder):
    clips = read(
        folder, "path,label,group\n" + "".join(f"clips/a.mp4,run,{g}\n" for g in ("Ann", "ANN", "", "b"))
    )

    assert [clip.group for clip in clips] == ["Ann", "Ann", None, "b"]
    assert "1 clips have no group" in with_groups(clips, None)[1]


def test_likely_slips_are_pointed_out(folder, caplog):
    read(folder, "path,label,place\nclips/a.mp4,run,ann\nclips/a.mp4,Run,bob")

    assert "ignoring the columns place" in caplog.text
    assert "'run' and 'Run' are nearly the same" in caplog.text


@given(
    labels=st.lists(
        st.text("ab é,;|\"'#=", min_size=1).map(list_files.tidy_name).filter(bool), min_size=1, max_size=4
    ),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_label_survives_a_csv_writer(folder, labels, delimiter, quoting):
    with (folder / "written.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([("path", "label"), *(("clips/a.mp4", as_text(label)) for label in labels)])

    assert [clip.label for clip in read_labels(folder / "written.csv")] == labels


@given(
    spans=st.lists(st.lists(st.integers(0, 19), min_size=2, max_size=2, unique=True).map(sorted), min_size=1),
    columns=st.permutations(range(4)),
    delimiter=st.sampled_from(",;\t"),
    spelling=st.sampled_from(["{0}.{1}", '"{0},{1}"', "0:0{0}.{1}", "0:00:0{0}.{1}00"]),
    before=st.sampled_from(["", "\ufeff", "A title\n\n"]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_mixture_of_habits_gives_the_same_frames(
    folder, spans, columns, delimiter, spelling, before, end
):
    rows = [["clips/a.mp4", "run", *(spelling.format(*divmod(at, 10)) for at in span)] for span in spans]
    lines = [delimiter.join(row[i] for i in columns) for row in [["Path", "LABEL", "start", "End"], *rows]]

    clips = read(folder, before + end.join(lines))

    assert [[clip.video.start, clip.video.stop] for clip in clips] == spans


@given(
    header=st.sampled_from(
        ["", "path,label,start,end\n", "path;label;split;start_frame\n", "clips/a.mp4 0\n"]
    ),
    words=st.lists(
        st.sampled_from(["clips/a.mp4", "run", "test", "1", "1e99", "x" * 300, *',;"\n\0 :.-/\\'])
    ),
)
def test_any_text_gives_clips_or_one_line_that_names_the_file(folder, header, words):
    try:
        outcome = {type(clip) for clip in read(folder, header + "".join(words))}
    except InputError as error:
        outcome = [line.startswith(str(folder / "list.csv")) for line in str(error).splitlines()]

    assert outcome in ({LabelledClip}, [True])


@given(st.integers(0, 10**7))
def test_the_three_spellings_of_a_time_agree(milliseconds):
    minutes, seconds = divmod(milliseconds / 1000, 60)
    minutes = int(minutes)
    spellings = [
        f"{milliseconds / 1000}",
        f"{minutes}:{seconds:06.3f}",
        f"{minutes // 60}:{minutes % 60:02}:{seconds:06.3f}",
    ]

    assert list(map(parse_seconds, spellings)) == pytest.approx([milliseconds / 1000] * 3)
