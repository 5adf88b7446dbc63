import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from action_mlp import InputError
from action_mlp.cli import main
from action_mlp.timeline import summarize
from tests.data.small_files import counting_video

FIGURES = ("bouts", "total_s", "mean_s", "share", "latency_s")


def table(folder, *rows, titles="path,label,start,end"):
    (folder / "segments.csv").write_text("\n".join([titles, *rows]), encoding="utf-8")
    return folder / "segments.csv"


def figures(budget):
    return [tuple(row[name] for name in FIGURES) for row in budget.rows]


def test_the_command_gives_each_recordings_figures_with_zeros_for_what_did_not_happen(tmp_path, capsys):
    counting_video(tmp_path / "a.mp4", 100)
    counting_video(tmp_path / "b.mp4", 50)
    path = table(
        tmp_path, "a.mp4,run,1,2", "a.mp4,run,5,8", "a.mp4,run,6,7", "a.mp4,'=$x^{$,4,6", "b.mp4,run,4,"
    )

    main(["summarize", str(path), "--plot", str(tmp_path / "budget.png")])

    assert capsys.readouterr().out.replace(f"{tmp_path}/", "").splitlines() == [
        "path,label,bouts,total_s,mean_s,share,latency_s",
        "a.mp4,'=$x^{$,1,2.0000,2.0000,0.2000,4.0000",
        "a.mp4,run,2,4.0000,2.0000,0.4000,1.0000",
        "b.mp4,'=$x^{$,0,0.0000,,0.0000,",
        "b.mp4,run,1,1.0000,1.0000,0.2000,4.0000",
    ]
    assert (tmp_path / "budget.png").read_bytes().startswith(b"\x89PNG")


def test_a_bout_counts_in_the_bin_where_it_starts_and_its_time_where_it_is_spent(tmp_path):
    budget = summarize(table(tmp_path, "a.mp4,run,8,22", "a.mp4,run,24,24"), bin_s=10, duration_s=25)

    assert figures(budget) == [(1, 2, 14, 0.2, 8), (0, 10, None, 1, None), (1, 2, 0, 0.4, 4)]
    assert [(row["bin_start_s"], row["bin_end_s"]) for row in budget.rows] == [(0, 10), (10, 20), (20, 25)]


def test_a_share_of_an_unknown_length_is_left_empty(tmp_path, caplog):
    path = table(tmp_path, "a.mp4,run,8,12")

    assert figures(summarize(path)) == [(1, 4, 4, None, 8)]
    assert [row["share"] for row in summarize(path, bin_s=10).rows] == [0.2, None]
    assert "give --videos or --duration" in caplog.text


def test_only_reviewed_time_counts_where_some_is_marked(tmp_path):
    path = table(tmp_path, "a.mp4,reviewed,10,30", "a.mp4,run,25,35", "a.mp4,run,1,2")

    assert figures(summarize(path)) == [(1, 5, 5, 0.25, 15)]


def test_regions_are_counted_apart_and_a_choice_of_labels_keeps_all_of_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(tmp_path, "a.mp4,left,run,0,2", "a.mp4,right,background,1,4", titles="path,region,label,start,end")

    main(["summarize", "segments.csv", "--labels", "run", "--duration", "4", "--output", "out/budget.json"])

    rows = json.loads((tmp_path / "out/budget.json").read_text())
    assert [(row["path"], row["region"], row["share"]) for row in rows] == [
        ("../a.mp4", "left", 0.5),
        ("../a.mp4", "right", 0),
    ]


def test_two_codings_of_a_video_and_two_videos_of_a_name_are_kept_apart(tmp_path):
    rows = [
        f"{name},player #1:D:/{day}/a.mp4,10,run,STATE,0,{i}"
        for i, (name, day) in enumerate(["Am", "Bm", "Ct"], 1)
    ]
    titles = "Observation id,Source,Media duration (s),Behavior,Behavior type,Start (s),Stop (s)"

    found = summarize(table(tmp_path, *rows, titles=titles)).rows

    assert [(row["path"].parent.name, row["observation"], row["share"]) for row in found] == [
        ("m", "A", 0.1),
        ("m", "B", 0.2),
        ("t", "C", 0.3),
    ]


def test_tables_in_different_folders_mean_the_same_recording(tmp_path):
    counting_video(tmp_path / "a.mp4", 100)
    (tmp_path / "out").mkdir()

    [row] = summarize([table(tmp_path / "out", "../a.mp4,run,1,2"), table(tmp_path, "a.mp4,run,5,8")]).rows

    assert (row["path"], row["bouts"]) == (tmp_path / "a.mp4", 2)


@given(
    st.lists(st.lists(st.integers(0, 60), min_size=2, max_size=2, unique=True).map(sorted), min_size=1),
    st.integers(1, 70),
)
def test_bins_hold_the_seconds_that_a_count_of_them_gives(tmp_path_factory, spans, bin_s):
    path = table(tmp_path_factory.mktemp("bins"), *(f"a.mp4,run,{a},{b}" for a, b in spans))
    busy = [any(a <= second < b for a, b in spans) for second in range(60)]

    rows, [whole] = summarize(path, bin_s=bin_s, duration_s=60).rows, summarize(path, duration_s=60).rows

    assert [row["total_s"] for row in rows] == [sum(busy[at : at + bin_s]) for at in range(0, 60, bin_s)]
    assert sum(row["bouts"] for row in rows) == whole["bouts"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bin_s": 0}, "above 0"),
        ({"bin_s": 1e-6}, "over 1,000,000 rows"),
        ({"labels": "rnu"}, "there are: run"),
    ],
)
def test_a_senseless_request_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        summarize(table(tmp_path, "a.mp4,run,8,12"), **settings)


def test_a_real_observation_of_boris_is_summed_whole_without_its_videos(real_data, capsys):
    main(["summarize", str(real_data / "annotations/tools/boris_aggregated_1.tsv")])

    rows = {
        (row["subject"], row["label"]): row for row in csv.DictReader(io.StringIO(capsys.readouterr().out))
    }
    assert [float(rows["subject1", "s"][name]) for name in FIGURES] == pytest.approx(
        [2, 23.775, 11.8875, 23.775 / 539.92, 266.165], abs=1e-4
    )
    assert (rows["", "p"]["bouts"], rows["", "p"]["total_s"], rows["", "p"]["path"]) == (
        "6",
        "0.0000",
        "observation #2",
    )
