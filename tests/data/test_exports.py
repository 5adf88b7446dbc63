"""The exports of labelling tools. Stand-in videos have 10 frames a second, unless they say otherwise."""

import csv
import json

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from openpyxl import Workbook

from action_mlp import InputError
from action_mlp.cli import main
from action_mlp.io.video import write_video
from tests.data.small_files import counting_video, place, read_labels

LABELS = st.sampled_from(["run", "sauté", "sit, rest", "1", "a & <b>"])
# Bouts that follow each other in a recording of 100 frames: (label, first frame, stop frame).
BOUTS = st.lists(st.integers(0, 99), min_size=2, max_size=8, unique=True).flatmap(
    lambda at: st.tuples(
        *(st.tuples(LABELS, st.just(a), st.just(b)) for a, b in zip(*[iter(sorted(at))] * 2, strict=False))
    )
)
SAVINGS = st.sampled_from(["\t", ",", ";", "xlsx"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """``videos/day 1`` holds ``a.mp4``, of 100 frames, and its parts ``b.mp4`` (40) and ``c.mp4`` (60)."""
    folder = tmp_path_factory.mktemp("exports")
    for name, frames in ("a", 100), ("b", 40), ("c", 60):
        counting_video(folder / f"videos/day 1/{name}.mp4", frames)
    return folder


def saved(path, rows, how="\t"):
    """As the tool or Excel does: with semicolons come decimal commas."""
    if how == "xlsx":
        book = Workbook()
        for row in rows:
            book.active.append(list(row))
        book.save(path := path.with_suffix(".xlsx"))
        return path
    mark = "," if how == ";" else "."
    cells = [
        [str(cell).replace(".", mark) if isinstance(cell, float) else cell for cell in row] for row in rows
    ]
    with path.open("w", encoding="utf-8" if how == "\t" else "utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=how).writerows(cells)
    return path


def intervals(folder, *paths, **settings):
    clips = read_labels(*paths, videos=folder / "videos", **settings)
    return [(clip.video.path.stem, clip.label, clip.video.start, clip.video.stop) for clip in clips]


def in_a(bouts):
    return [("a", *bout) for bout in bouts]


def in_parts(bouts):
    parts = []
    for label, start, stop in bouts:
        parts += [("b", label, start, stop if stop < 40 else None)] if start < 40 else []
        parts += [("c", label, max(start - 40, 0), stop - 40)] if stop > 40 else []
    return parts


def boris_rows(layout, bouts, offset=0.0):
    def media(frame):
        return "D:\\study\\b.mp4" if frame < 40 else "D:\\study\\c.mp4"

    source = ["obs", "player #1:D:/study/b.mp4;D:/study/c.mp4|player #2:x.mp4", offset, "4.000;6.000|9.000"]
    titles = ["Observation id", "Source", "Time offset (s)", "Media duration (s)", "Subject", "Behavior"]
    events = [
        (label, kind, at) for label, *span in bouts for kind, at in zip(("START", "STOP"), span, strict=True)
    ]
    if layout == "new aggregated":
        rows = [[*source, "", label, "STATE", a / 10 + offset, b / 10 + offset] for label, a, b in bouts]
        return [[*titles, "Behavior type", "Start (s)", "Stop (s)"], *rows]
    if layout == "new tabular":
        rows = [[*source, "", label, kind, at / 10 + offset, media(at)] for label, kind, at in events]
        return [[*titles, "Behavior type", "Time", "Media file name"], *rows]
    if layout == "old tabular":
        above = [["Observation id", "obs"], [], ["Player #1", media(0)], ["Player #1", media(40)]]
        above += [["Player #2", "x.mp4"], ["Time offset (s)", offset], []]
        rows = [[at / 10 + offset, media(at), 10.0, "", label, kind] for label, kind, at in events]
        return [*above, ["Time", "Media file path", "Total length", "Subject", "Behavior", "Status"], *rows]
    rows = [["obs", media(a), 10.0, label, "STATE", a / 10, b / 10] for label, a, b in bouts]
    return [
        [
            "Observation id",
            "Media file",
            "Total length",
            "Behavior",
            "Behavior type",
            "Start (s)",
            "Stop (s)",
        ],
        *rows,
    ]


@given(
    BOUTS,
    st.sampled_from(["new aggregated", "new tabular", "old tabular"]),
    st.sampled_from([0.0, -2.5, 60.0]),
    SAVINGS,
)
def test_boris_times_run_on_across_files(folder, bouts, layout, offset, how):
    assert intervals(folder, saved(folder / "boris.tsv", boris_rows(layout, bouts, offset), how)) == in_parts(
        bouts
    )


@pytest.mark.parametrize("bouts", [[("x", 5, 45), ("y", 70, 80)], [("y", 70, 80)], [("x", 5, 9)]])
def test_the_older_aggregated_layout_is_placed_by_the_videos_lengths(folder, bouts):
    assert intervals(folder, saved(folder / "boris.tsv", boris_rows("old aggregated", bouts))) == in_parts(
        bouts
    )


def test_a_file_that_could_lie_anywhere_in_its_observation_is_refused(folder):
    with pytest.raises(InputError, match="line 2: the observation is 4 s longer than the videos"):
        intervals(folder, saved(folder / "boris.tsv", boris_rows("old aggregated", [("x", 45, 50)])))


def events(folder, *rows):
    header = "Time,Media file path,Subject,Behavior,Behavioral category,Modifier 1,Status".split(",")  # noqa: SIM905
    return saved(folder / "events.tsv", [header, *([at, "a.mp4", *rest.split(",")] for at, rest in rows)])


def test_starts_pair_with_their_own_subjects_stops_and_points_are_widened(folder):
    path = events(
        folder,
        (0.2, "ann,peck,food,,POINT"),
        (1, "ann,run,move,,START"),
        (2, "bob,run,move,,START"),
        (3, "ann,run,move,,START"),
        (3, "ann,run,move,,STOP"),
        (4, "bob,run,move,,STOP"),
        (5, "ann,run,move,,STOP"),
        (7, ",hop,move,,POINT"),
    )

    everything = [("peck", 0, 7), ("run", 10, 30), ("run", 20, 40), ("run", 30, 50), ("hop", 65, 75)]
    assert intervals(folder, path) == in_a(everything)
    assert intervals(folder, path, subjects="bob") == in_a([("run", 20, 40)])
    assert intervals(folder, path, tiers="food", point_s=0.2) == in_a([("peck", 1, 3)])
    assert {row[1] for row in intervals(folder, path, merge={"go": ["run", "hop"]}, labels="go")} == {"go"}
    assert {row[1] for row in intervals(folder, path, columns={"label": "Behavioral category"})} == {
        "food",
        "move",
    }
    with pytest.raises(InputError, match="no row has the subject 'anne'; there are: ann, "):
        intervals(folder, path, subjects="anne")


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ("START START STOP", "line 2: this START has no STOP"),
        ("START STOP STOP", "line 4: this STOP has no START"),
        ("START STOP BEGIN", "line 4: an event must be"),
    ],
)
def test_an_unpaired_event_is_named(folder, kinds, message):
    with pytest.raises(InputError, match=message):
        intervals(folder, events(folder, *((i, f",run,,,{kind}") for i, kind in enumerate(kinds.split()))))


def eaf(path, slots, tiers, origin=0):
    times = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{i}"' + ("/>" if ms is None else f' TIME_VALUE="{ms}"/>')
        for i, ms in enumerate(slots)
    )
    body = "".join(f'<TIER TIER_ID="{name}">{"".join(parts)}</TIER>' for name, parts in tiers.items())
    path.write_text(
        '<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/b.wav" />'
        f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/my%20films/A.MP4" TIME_ORIGIN="{origin}"/>'
        f"</HEADER><TIME_ORDER>{times}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>",
        encoding="utf-8",
    )
    return path


def note(name, label, slot=None, links=""):
    kind = "REF_ANNOTATION" if slot is None else "ALIGNABLE_ANNOTATION"
    links = links or f'TIME_SLOT_REF1="t{slot}" TIME_SLOT_REF2="t{slot + 1}"'
    value = f"<ANNOTATION_VALUE><![CDATA[{label}]]></ANNOTATION_VALUE>"
    return f'<ANNOTATION><{kind} ANNOTATION_ID="{name}" {links}>{value}</{kind}></ANNOTATION>'


@given(BOUTS, st.floats(0, 1))
def test_elan_times_count_from_the_videos_origin(folder, bouts, share):
    origin = round(100 * bouts[0][1] * share)
    slots = [100 * frame - origin for _, *span in bouts for frame in span]
    tier = [note(f"a{i}", label, 2 * i) for i, (label, *_) in enumerate(bouts)]

    assert intervals(folder, eaf(folder / "one.eaf", slots, {"act": tier}, origin)) == in_a(bouts)


def test_dependent_tiers_take_their_parents_times(folder):
    tiers = {
        "chew": [note("a1", "", links='TIME_SLOT_REF1="t0" TIME_SLOT_REF2="t2"', slot=0)],
        "timed": [note("a2", "x", 0), note("a3", "y", 1)],
        "same": [note("a4", "z", links='ANNOTATION_REF="a3"')],
        "parts": [
            note("a6", "q", links='ANNOTATION_REF="a4" PREVIOUS_ANNOTATION="a5"'),
            note("a5", "p", links='ANNOTATION_REF="a4"'),
        ],
    }
    path = eaf(folder / "one.eaf", [1000, None, 5000], tiers)

    assert intervals(folder, path) == in_a(
        [("chew", 10, 50), ("x", 10, 30), ("y", 30, 50), ("z", 30, 50), ("q", 40, 50), ("p", 30, 40)]
    )
    assert intervals(folder, path, tiers="same", columns={"label": "tier"}) == in_a([("same", 30, 50)])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "<ANNOTATION_DOCUMENT>",
            '<!DOCTYPE a [<!ENTITY e "x">]><ANNOTATION_DOCUMENT>',
            "DOCTYPE or entities",
        ),
        ("</TIER>", "", "not well-formed XML .*line 1"),
        ('"1000"', '"1.0"', "time slot t0: '1.0' is not a whole number"),
        ('REF2="t1"', 'REF2="t9"', "annotation a1 of the tier act: its time slot t9 is missing"),
        ('"2000"', '"20000"', "annotation a1 of the tier act: end 20 is beyond the video"),
    ],
)
def test_a_malformed_elan_file_gets_its_element(folder, old, new, message):
    path = eaf(folder / "one.eaf", [1000, 2000], {"act": [note("a1", "x", 0)]})
    path.write_text(path.read_text().replace(old, new))

    with pytest.raises(InputError, match=message):
        intervals(folder, path)


FORMATS = {
    "hh:mm:ss.ms": lambda frame: f"00:00:{frame / 10:06.3f}",
    "ss.msec": lambda frame: frame / 10,
    "msec": lambda frame: 100 * frame,
}


@given(
    BOUTS,
    st.sets(st.sampled_from(list(FORMATS)), min_size=1),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    SAVINGS,
)
def test_elans_export_is_read_with_any_of_its_options(folder, bouts, formats, titled, duration, media, how):
    # Without titles, the label "1" after a bout of about a second cannot be told from its duration.
    like_duration = any(label == "1" and abs(b - a - 10) <= 1 for label, a, b in bouts)
    assume(titled or duration or len(formats) > 1 or not like_duration)
    formats = [name for name in FORMATS if name in formats]
    times = ["Begin Time", "End Time", "Duration"][: 2 + duration]
    rows = [["#file:///D:/my films/a.mp4 -- offset: 0, duration: 00:00:10.000 / 10.000 / 10000"], []] * media
    rows += [[*(f"{time} - {name}" for time in times for name in formats), "other", "act"]] * titled
    for label, a, b in bouts:
        cells = [FORMATS[name](frame) for frame in (a, b, b - a)[: len(times)] for name in formats]
        rows.append([*cells, "", label] if titled else ["act", "", *cells, label])
    path = saved(folder / ("export.txt" if media else "a.txt"), rows, how)

    assert intervals(folder, path, tiers="act") == in_a(bouts)


@pytest.mark.parametrize("how", ["\t", ",", ";"])
@pytest.mark.parametrize("label", ["1", "step 2"])
def test_an_elan_export_whose_first_label_ends_in_a_number_is_no_plain_list(folder, label, how):
    path = saved(folder / "a.txt", [["act", "", "00:00:01.000", "00:00:02.500", label]], how)

    assert intervals(folder, path) == [("a", label, 10, 25)]


def test_an_export_of_several_elan_files_names_them_and_a_bad_line_is_named(folder):
    rows = [["act", "ann", 1.0, 2.5, 1.5, "x", f"{name}.eaf"] for name in "bc"]

    assert intervals(folder, saved(folder / "all.txt", rows)) == [("b", "x", 10, 25), ("c", "x", 10, 25)]
    for at, bad in (2, ["act", "ann", 1.0, 2.5, 9.0, "x"]), (0, ["act", "ann", "?", 2.5, 1.5, "x"]):
        with pytest.raises(InputError, match=f"line {at + 1}: expected ELAN's tier"):
            intervals(folder, saved(folder / "all.txt", [*rows[:at], bad, *rows[at:]]))


def studio(folder, form, bouts, rate=20, address="/data/upload/3/0a1b2c3d-a.mp4"):
    values = [
        {"ranges": [{"start": a * rate // 10 + 1, "end": b * rate // 10}], "timelinelabels": [label]}
        for label, a, b in bouts
    ]
    done = {"result": [{"type": "timelinelabels", "from_name": "act", "value": value} for value in values]}
    project = {"label_config": '<View><Video name="v" value="$film" frameRate="$rate"/></View>'}
    content = {
        "export": [
            {"data": {"video": address}, "annotations": [done, {"was_cancelled": True, "result": []}]}
        ],
        "min": [{"video": address, "fps": rate, "act": values}],
        "webhook": {
            "annotation": done,
            "project": project,
            "task": {"data": {"film": address, "rate": rate}},
        },
    }
    (folder / "studio.json").write_text(json.dumps(content[form]))
    return folder / "studio.json"


@given(
    BOUTS,
    st.sampled_from(["export", "min", "webhook"]),
    st.sampled_from([10, 30]),
    st.sampled_from(
        ["/data/upload/3/0a1b2c3d-a.mp4", "/data/local-files/?d=day%201/a.mp4", "s3://films/a.mp4?x=1"]
    ),
)
def test_label_studio_counts_frames_from_one_at_its_own_rate(folder, bouts, form, rate, address):
    path = studio(folder, form, bouts, rate, address)

    assert intervals(folder, path, label_fps=rate if form == "export" else None) == in_a(bouts)


def test_label_studios_rate_is_not_guessed_and_a_bad_task_is_named(folder):
    path = studio(folder, "export", [("x", 1, 5)])
    with pytest.raises(InputError, match=r"task 1: .*--label-fps 24"):
        intervals(folder, path)
    path.write_text(path.read_text().replace('"ranges"', '"spans"'))
    with pytest.raises(InputError, match="task 1: expected a task of Label Studio"):
        intervals(folder, path, label_fps=20)


def test_videos_of_one_name_are_told_apart_by_their_folders_or_refused(tmp_path):
    place(tmp_path / "videos", ["mon/cam.mp4", "tue/cam.mp4", "tue/dog.mp4"])

    def found(*names):
        path = saved(tmp_path / "list.tsv", [["path", "label"], *([name, "x"] for name in names)])
        return [clip.video.path.parent.name for clip in read_labels(path, videos=tmp_path / "videos")]

    assert found("E:\\Tue\\cam.mp4", "/home/ann/mon/cam.mp4", "dog") == ["tue", "mon", "tue"]
    assert found("tue/cam.mp4", "mon/dog.mp4") == ["tue", "mon"]  # missing, and not another folder's
    assert found(
        "videos/mon/cam.mp4", str(place(tmp_path, ["new/cam.mp4"]) / "new/cam.mp4"), "new/cam.mp4"
    ) == ["mon", "new", "new"]
    with pytest.raises(InputError, match=r"line 2: cam\.mp4 may be .*mon.* or .*tue"):
        found("E:/wed/cam.mp4")
    with pytest.raises(InputError, match=r"line 3: .* would both be"):
        found("E:/wed/dog.mp4", "E:/thu/dog.mp4")


def test_check_shows_what_was_understood_of_several_files(folder, capsys):
    first = events(folder, (1, "ann,trot,,,START"), (3, "ann,trot,,,STOP"), (7, "bob,hop,,,POINT"))
    second = eaf(
        folder / "one.eaf", [2000, 5000], {"act": [note("a1", "sit", 0)], "sex": [note("a2", "f", 0)]}
    )

    flags = [
        "--tiers",
        "act",
        "--merge",
        "run=trot,hop",
        "--fully-labelled",
        "--videos",
        str(folder / "videos"),
    ]
    main(["check", str(first), str(second), *flags, "workers=1"])

    text = " ".join(capsys.readouterr().out.replace(f"{folder}/", "").split())
    for expected in [
        "events.tsv: BORIS events, 2 rows on 1 videos Subjects: ann (1), bob (1) Labels: hop (1), trot (1)",
        "Point events, which become short intervals: 1",
        "line 2: run, from 1 s to 3 s of videos/day 1/a.mp4",
        "one.eaf: ELAN file, 2 rows on 1 videos Tiers: act (1), sex (1)",
        "Chosen: 1 rows; the other 1 are left out",
        "recording 3 1 all videos/day 1/a.mp4",
        "in 3 classes",
    ]:
        assert expected in text


BORIS_TABULAR = [("s", 17, 39), ("s", 50, 81), ("s", 92, 123), ("s", 193, 231)]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Five frames a second, under the names that the real files give."""
    folder = tmp_path_factory.mktemp("stand_ins")
    for name, seconds in (
        ("video_test_25fps_180s.mp4", 180),
        ("video_test_25fps_360s.mp4", 360),
        ("long.mp4", 440),
    ):
        write_video(folder / "videos" / name, torch.zeros(5 * seconds, 3, 2, 2, dtype=torch.uint8), 5)
    names = [
        "Video11.mp4",
        "opossum_snow_short.mp4",
        "P01_11.MP4",
        "0wR5jVB-WPk.mp4",
        "3caPS4FHFF8_000036_000046.mp4",
    ]
    place(
        folder / "videos",
        [*names, "16.01.17_Example GAps coding2_Play_KU_CLB_R1.mp4"],
        folder / "videos/long.mp4",
    )
    return folder


@pytest.mark.parametrize(
    ("name", "count", "expected"),
    [
        ("boris_aggregated_1.tsv", 18, {0: ("s", 9, 41), 3: ("p", 162, 167), 6: ("s", 239, 368)}),
        ("boris_tabular_1.csv", 4, dict(enumerate(BORIS_TABULAR))),
        ("boris_tabular.xlsx", 4, dict(enumerate(BORIS_TABULAR))),
        ("boris_tabular_2.csv", 3, {0: ("behavior1", 27, 49), 1: ("behavior2", 56, 59)}),
        ("elan_1.eaf", 71, {2: ("CLB", 1, 16)}),
        ("labelstudio_timeline_1.json", 2, {0: ("Car", 0, 2), 1: ("croquet_ball", 1, 3)}),
        ("epic_1.csv", 12, {0: ("take", 0, 10), 3: ("wash", 1637, 1660)}),
        ("kinetics_1.csv", 12, {0: ("abseiling", 2085, 2135), 1: ("abseiling", 0, None)}),
    ],
)
def test_the_real_exports_give_their_intervals(real_data, stand_ins, name, count, expected):
    path = real_data / "annotations/tools" / name

    found = intervals(stand_ins, path)

    assert (len(found), {i: found[i][1:] for i in expected}) == (count, expected)
    if path.suffix in (".csv", ".tsv"):
        rows = list(
            csv.reader(path.read_text().splitlines(), delimiter="," if path.suffix == ".csv" else "\t")
        )
        typed = [
            [float(cell) if cell.replace(".", "", 1).isdecimal() and "." in cell else cell for cell in row]
            for row in rows
        ]
        for how in ";", "xlsx":
            assert intervals(stand_ins, saved(stand_ins / name, typed, how)) == found
