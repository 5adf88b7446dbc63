import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats import list_files
from action_mlp.data.formats.intervals import parse_seconds
from action_mlp.data.formats.manifest import read_manifest
from action_mlp.data.groups import with_groups
from action_mlp.io.video import read_video
from tests.data.small_files import counting_video, encode, frame_numbers, noise

PLAIN = "path,label,group,start,end\nclips/a.mp4,sauté,ann,0.5,1.2\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds ``clips/a.mp4``: 20 frames at 10 a second."""
    folder = tmp_path_factory.mktemp("manifests")
    counting_video(folder / "clips/a.mp4")
    return folder


def read(folder, text, encoding="utf-8"):
    (folder / "list.csv").write_bytes(text.encode(encoding))
    return read_manifest(folder / "list.csv")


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
        ("clips/a.mp4,run,,0,01:30:00", "end 01:30:00 is beyond"),
        ("clips/a.mp4,run,,0.11,0.12", "no frame begins"),
        ("clips/a.mp4,run,,,,9,3", "before start_frame"),
        ("clips/a.mp4,run,,,,0,21", "which has 20 frames"),
        ("clips/a.mp4,run,,,,0,1.000", "not a frame number"),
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
        read_manifest(tmp_path / "huge.csv")


def test_a_video_is_no_manifest(folder):
    with pytest.raises(InputError, match="expected a folder of class folders"):
        read_manifest(folder / "clips/a.mp4")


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
    read(folder, "path,label,person\nclips/a.mp4,run,ann\nclips/a.mp4,Run,bob")

    assert "ignoring the columns person" in caplog.text
    assert "'run' and 'Run' differ only in case" in caplog.text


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
        writer.writerows([("path", "label"), *(("clips/a.mp4", label) for label in labels)])

    assert [clip.label for clip in read_manifest(folder / "written.csv")] == labels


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
