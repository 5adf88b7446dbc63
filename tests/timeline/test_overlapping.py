import csv
import json
from pathlib import Path

import numpy as np
import pytest

from action_mlp import ActionRecognizer, InputError
from action_mlp.cli import main
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.overlaps import behaviours_overlap, with_overlaps
from action_mlp.experiment.intervals import weighted_figures
from action_mlp.experiment.prediction_table import joined_labels, split_labels
from action_mlp.experiment.record import read_run
from tests import tiny
from tests.timeline import panels

DOWN, RIGHT, BOTH, REST = (3, "down"), (3, "right"), (4, "down", "right"), (2,)


def clips(*rows):
    return [LabelledClip(Segment(Path(name), start, stop), label) for name, label, start, stop in rows]


def test_loose_boundaries_and_a_single_slip_are_no_overlap():
    loose = [("a", "xy"[i % 2], 100 * i, 100 * i + 110) for i in range(6)]

    assert not behaviours_overlap(clips(*loose, ("a", "z", 20, 40)))
    assert behaviours_overlap(clips(*loose, ("a", "z", 20, 40), ("a", "z", 220, 240)))
    assert not behaviours_overlap(clips(*loose, ("a", "z", 20, 40), ("a", "z", 220, 240)), background="z")


def test_a_clip_shows_what_covers_half_of_it_and_repeated_rows_are_one_clip():
    rows = ("a", "sit", 0, 100), ("a", "eat", 10, 30), ("b", "sit", 0, None), ("b", "eat", 0, None)

    assert [clip.labels for clip in with_overlaps(clips(*rows))] == [["sit"], ["eat", "sit"], ["eat", "sit"]]


@pytest.mark.parametrize("labels", [[], ["a"], ['"b"\n', "a|b", "c"]])
def test_several_labels_share_a_cell(labels):
    assert split_labels(joined_labels(labels)) == labels


def test_fit_takes_a_list_of_labels_a_clip(tmp_path):
    sets = [["down"], ["right"], ["down", "right"]]
    videos = [panels.frames(person, (2, *labels)) for person in range(3) for labels in sets]
    tiny.unfitted("fast").fit(videos, 3 * sets, groups=np.arange(9) // 3, fps=12).save(tmp_path / "model")
    model = ActionRecognizer.load(tmp_path / "model")

    predictions = model.predict([panels.frames(7, (2, *labels)) for labels in [*sets, []]])

    assert [sorted(one.labels) for one in predictions] == [*sets, []]
    assert min(predictions[2].scores.values()) > 0.5
    assert panels.found(model, panels.frames(7, DOWN, BOTH, RIGHT)) == [("down", 0, 7), ("right", 3, 10)]
    assert [one.labels for one in model.fit(videos[:2], [["a"], ["b"]], fps=12).predict(videos[:1])] == [
        ["a"]
    ]


def test_an_encoder_of_one_class_at_a_time_is_refused():
    with pytest.raises(InputError, match="happen at once"):
        tiny.unfitted("midlevel").fit([tiny.sliding("down", 1, 17)] * 3, [["a", "b"], ["a"], ["b"]])


def test_a_run_notices_overlaps_and_scores_each_class(tmp_path):
    scripts = [
        [DOWN, BOTH, REST, RIGHT, REST, BOTH],
        [BOTH, RIGHT, REST, DOWN],
        [RIGHT, REST, DOWN, REST, BOTH],
    ]
    labels = panels.manifest(tmp_path, [*scripts, scripts[1][::-1]])

    run = read_run(panels.train(labels, tmp_path / "run", "protocol.folds=2"))
    main(["evaluate", str(run.folder), str(labels), "--out", str(tmp_path / "test")])

    table = list(csv.DictReader((run.folder / "predictions.csv").read_text().splitlines()))
    assert {row["label"] for row in table} == {"down", "right", "down|right"}
    assert "down|right" in {row["prediction"] for row in table}
    assert all(one["by_frame"]["f1"] > 0.85 for one in run.metrics["timelines"]["per_class"].values())
    once = weighted_figures(run.rows, np.zeros(len(run.rows), int), np.ones((1, 1)))
    assert {name: value[0] for name, value in once.items()} == pytest.approx(run.pooled)
    tested = json.loads((tmp_path / "test/metrics.json").read_text())
    assert tested["several_labels"]
    assert min(one["f1"] for one in tested["per_class"].values()) > 0.85
