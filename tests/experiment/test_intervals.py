import numpy as np
import pytest

from action_mlp.experiment.intervals import bootstrap, intervals, weighted_figures
from action_mlp.experiment.metrics import score
from action_mlp.model.decision import Prediction
from tests.experiment.run_tables import right_where, write_run


def test_a_resample_scores_like_its_clips_written_out(tmp_path):
    rng = np.random.default_rng(0)
    names = ["=a", "label", "-1", "跳"]
    labels, unit = rng.choice(names, 40).tolist(), rng.integers(0, 12, 40)
    scores = [dict(zip(names, rng.integers(0, 4, 4).tolist(), strict=True)) for _ in labels]  # with ties
    scores[3] = None
    del scores[5]["跳"]
    weights = rng.integers(0, 3, (12, 5))

    found = weighted_figures(write_run(tmp_path / "run", labels, scores).rows, unit, weights)

    predictions = [Prediction(own and max(own, key=own.get), own or {}) for own in scores]
    for draw, weight in enumerate(weights.T):
        clips = np.repeat(np.arange(40), weight[unit])
        expected = score([labels[i] for i in clips], [predictions[i] for i in clips])
        assert {name: found[name][draw] for name in found} == pytest.approx(
            {n: expected[n] for n in found}, abs=1e-5
        )


def test_clips_that_fail_together_widen_the_interval(tmp_path):
    labels, people = ["a", "b"] * 100, [i // 20 for i in range(200)]
    scores = right_where(labels, [person < 7 for person in people])

    apart, together = (
        write_run(tmp_path / name, labels, scores, groups=groups).rows
        for name, groups in (("a", None), ("b", people))
    )

    assert intervals(apart, bootstrap(apart))["accuracy"] == pytest.approx((0.636, 0.764), abs=0.015)
    low, high = intervals(together, bootstrap(together))["accuracy"]
    assert low <= 0.4
    assert high >= 0.9


def test_no_mistakes_is_not_certainty_and_one_group_gives_no_interval(tmp_path):
    labels = ["a", "b"] * 10
    scores = right_where(labels, [1] * 20)
    perfect = write_run(tmp_path / "a", labels, scores).rows
    alone = write_run(tmp_path / "b", labels, scores, groups=["x"] * 20).rows

    found = intervals(perfect, bootstrap(perfect))

    assert found["accuracy"] == pytest.approx((20 / (20 + 1.96**2), 1), abs=1e-3)
    assert found["map"] is None
    assert not any(intervals(alone, bootstrap(alone)).values())
