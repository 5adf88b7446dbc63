import csv
import io
import json
from itertools import pairwise, product, starmap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from action_mlp.timeline.formats import segments_csv, segments_vtt
from action_mlp.timeline.labelling import LabelledSegment
from action_mlp.timeline.metrics import Comparison, Interval, timeline_metrics
from action_mlp.timeline.smoothing import Moves, Smoother
from action_mlp.visualize.presenting import present


@given(st.integers(0, 999), st.floats(0, 2))
def test_smoothing_finds_the_best_of_all_labellings(seed, cost):
    gains, smoother = np.random.default_rng(seed).random((6, 3)), Smoother(Moves.at_cost(cost))

    def worth(labels):
        return gains[range(6), labels].sum() - cost * sum(a != b for a, b in pairwise(labels))

    for row in gains:
        smoother.add(row)

    labels = smoother.decide(2) + smoother.decide(4)
    assert worth(labels) == pytest.approx(max(map(worth, product(range(3), repeat=6))))


@given(st.integers(0, 999))
def test_smoothing_follows_phases_and_the_gains_of_each_change(seed):
    rng = np.random.default_rng(seed)
    gains, moves = 3 * rng.random((5, 2)), Moves(*(-rng.random((2, n)) for n in (2, 1, 1)), phases=2)
    smoother = Smoother(moves)

    def move(before, after):
        if before[1] == 1 and after[1] == 0:
            return moves.change[before[0], after[0]]
        own = moves.stay if before == after else moves.advance
        return own[before[0], 0] if before[0] == after[0] else -np.inf

    def worth(states):
        return gains[range(5), [choice for choice, _ in states]].sum() + sum(starmap(move, pairwise(states)))

    for row in gains:
        smoother.add(row)

    best = max(product(product(range(2), repeat=2), repeat=5), key=worth)
    assert smoother.decide(5) == [choice for choice, _ in best]


def metrics(truth, found, frames=range(100)):
    return timeline_metrics(
        [Comparison([Interval(*t) for t in truth], [Interval(*f) for f in found], frames)]
    )


def test_frames_and_segments_are_counted():
    truth = [("a", 0, 20), ("b", 40, 80)]
    found = [("a", 0, 10), ("b", 40, 55), ("b", 60, 75), ("a", 90, 100)]

    result = metrics(truth, found)

    assert result["frame_accuracy"] == 0.7
    assert result["labelled_frame_accuracy"] == 40 / 60
    assert result["by_overlap"]["0.5"] == {"precision": 1 / 4, "recall": 1 / 2, "f1": 1 / 3}
    assert result["by_overlap"]["0.25"]["precision"] == 2 / 4  # b is matched only once
    assert metrics(truth, found, range(40, 55))["frame_accuracy"] == 1


def test_touching_intervals_are_one_and_either_of_two_overlapping_ones_is_right():
    result = metrics([("a", 0, 30), ("a", 30, 100), ("b", 50, 100)], [("a", 0, 60), ("b", 60, 100)])

    assert (result["frame_accuracy"], result["segment_f1"], result["true_segments"]) == (1, 1, 2)
    assert metrics([], [])["segment_f1"] is None


def test_where_labels_overlap_each_class_is_scored_and_a_frame_needs_them_all():
    truth, found = (
        [Interval("a", 0, 100), Interval("b", 50, 100)],
        [Interval("a", 0, 60), Interval("b", 50, 100)],
    )

    result = timeline_metrics([Comparison(truth, found, [range(20), range(40, 100)])], several=True)

    assert (result["frames"], result["frame_accuracy"], result["true_segments"]) == (80, 0.5, 3)
    assert result["per_class"]["a"]["by_frame"] == {"precision": 1, "recall": 0.5, "f1": 2 / 3}
    assert result["per_class"]["b"]["segment_f1"] == 1


def test_names_stay_text_in_both_formats():
    segments = [LabelledSegment("=a & <b> -->\n\nc", 59.9996, 3723.5, 0.5, 0, 1)]

    table = list(csv.reader(io.StringIO(segments_csv({Path("@x.mp4"): segments}))))

    assert table[1:] == [["'@x.mp4", "'=a & <b> -->\n\nc", "60.000", "3723.500", "0.500"]]
    assert segments_vtt(segments) == "WEBVTT\n\n00:01:00.000 --> 01:02:03.500\n=a &amp; &lt;b&gt; --&gt; c\n"


def test_an_evaluation_without_bands_or_classes_gets_a_report(tmp_path):
    """As version 0.1 wrote them."""
    figures = {
        name: value
        for name, value in metrics([("a", 0, 50)], []).items()
        if name not in ("per_class", "by_frame")
    }
    (tmp_path / "metrics.json").write_text(json.dumps(figures | {"per_recording": [], "format_version": 1}))

    present(tmp_path)

    assert "Frame accuracy<b>50.0%</b>" in (tmp_path / "report.html").read_text("utf-8")
