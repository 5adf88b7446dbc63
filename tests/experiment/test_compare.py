import csv

import pytest
from PIL import Image

from action_mlp.cli import main
from action_mlp.config.builder import compose_config, plain
from action_mlp.experiment.compare import compare
from action_mlp.experiment.settings import differing
from tests.experiment.run_tables import right_where, write_run

LABELS, PEOPLE = ["a", "b"] * 50, [i // 10 for i in range(100)]


def run(folder, lost=0, **more):
    """Person p gets p + 1 - lost of ten clips right."""
    right = [i % 10 <= i // 10 - lost for i in range(100)]
    return write_run(folder, LABELS, right_where(LABELS, right), **{"groups": PEOPLE} | more)


def test_pairing_finds_a_gap_that_separate_intervals_hide(tmp_path):
    best, other = (e.scores["accuracy"] for e in compare([run(tmp_path / "a", 2), run(tmp_path / "b")]))

    assert (best.value, other.value, other.difference) == pytest.approx((0.55, 0.36, -0.19))
    assert other.interval[1] > best.interval[0]
    assert -0.2001 < other.paired_interval[0] < other.paired_interval[1] < -0.1


@pytest.mark.parametrize(
    ("folder", "change", "what"),
    [("elsewhere/b", {}, "clips"), ("b", {"folds": PEOPLE}, "folds"), ("b", {"groups": None}, "groups")],
)
def test_runs_tested_otherwise_are_not_paired(tmp_path, folder, change, what):
    other = compare([run(tmp_path / "a"), run(tmp_path / folder, 2, **change)])[1]

    assert other.pairing == f"not paired: other {what}"
    assert (other.scores["accuracy"].difference, other.scores["map"].paired_interval) == (None, None)


@pytest.mark.parametrize(
    ("pipeline", "change", "expected"),
    [
        ("mds", "masks.noisy_fraction=0.5", {"masks.noisy_fraction": ["1.0", "0.5"]}),
        ("mds", "codebook=category", {"codebook": ["ComponentCodebook", "CategoryCodebook"]}),
        ("trajectories", "region=masks", {"region": ["-", "BaseMasks"]}),
        ("trajectories", "codebook.words=7", {"codebook.words": ["4000", "7"]}),
    ],
)
def test_only_the_setting_that_was_changed_is_listed(pipeline, change, expected):
    changes = (["out=a"], ["out=b", "workers=3", change])

    assert differing([plain(compose_config([f"pipeline={pipeline}", *own])) for own in changes]) == expected


def test_a_sweep_gives_text_csv_and_a_plot(tmp_path, capsys):
    run(tmp_path / "0", 2, config={"name": "=跳 $x^$"})
    run(tmp_path / "1", config={"name": "plain"}, extracted=0)
    write_run(tmp_path / "2", [], [])
    (tmp_path / "3").mkdir()

    main(["compare", str(tmp_path), "--output", str(tmp_path / "t.csv"), "--plot", str(tmp_path / "t.png")])

    out, err = capsys.readouterr()
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text("utf-8").splitlines()))
    assert [(r["name"], r["accuracy"], r["pairing"], r["cached"], r["fit_seconds"]) for r in rows] == [
        ("plain", "0.55", "best", "True", "3.0"),
        ("'=跳 $x^$", "0.36", "paired", "False", "3.0"),
        ("", "", "nothing tested", "False", "3.0"),
    ]
    assert "-19.0 [" in out
    assert "came from the cache" in out
    assert "has not finished" in err
    with Image.open(tmp_path / "t.png") as plot:
        assert plot.format == "PNG"


@pytest.mark.parametrize("damaged", ["metrics.json", "predictions.csv"])
def test_a_damaged_run_is_named(tmp_path, damaged):
    (run(tmp_path / "a").folder / damaged).write_text("{")

    with pytest.raises(SystemExit, match="a: cannot be read as a run"):
        main(["compare", str(tmp_path)])
