import csv
import io

import pytest

from action_mlp import Prediction
from action_mlp.experiment.metrics import score
from action_mlp.experiment.prediction_table import prediction_csv


def guess(label, a):
    return Prediction(label, {"a": a, "b": 1 - a})


def test_average_precision_is_not_interpolated():
    figures = score(list("abab"), [guess("a", a) for a in (0.9, 0.8, 0.7, 0.6)])

    assert figures["per_class"]["a"]["ap"] == pytest.approx(0.8333, abs=1e-4)
    assert figures["per_class"]["b"]["precision"] == 0


def test_classes_weigh_alike_and_a_clip_without_a_prediction_is_wrong_and_ranks_last():
    figures = score(list("aaab"), [guess("a", 0.9), guess("b", 0.4), guess(None, 0.5), guess("b", 0.1)])

    assert figures["accuracy"] == 0.5
    assert figures["mean_class_accuracy"] == figures["recall"] == pytest.approx((1 / 3 + 1) / 2)
    assert figures["precision"] == 0.75
    assert figures["map"] == pytest.approx(((1 + 1 + 3 / 4) / 3 + 1) / 2)


def test_a_class_that_the_model_lacks_scores_zero_recall():
    assert score(["a", "c"], [guess("a", 0.9)] * 2)["per_class"]["c"]["recall"] == 0


def test_names_stay_text_and_columns_stay_apart():
    classes = ["=1+1", 'a, "b"', "path"]
    prediction = Prediction("=1+1", dict(zip(classes, [1.0, -1.0, 0.0], strict=True)))

    (row,) = csv.DictReader(io.StringIO(prediction_csv(["@x.mp4"], [prediction], classes)))

    assert row == {
        "path": "'@x.mp4",
        "prediction": "'=1+1",
        "'=1+1": "1.000000",
        'a, "b"': "-1.000000",
        "score:path": "0.000000",
        "note": "",
    }
