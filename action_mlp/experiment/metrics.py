"""Scoring predictions against labels. All figures are fractions."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from action_mlp.model.decision import Prediction

HEADLINE = ("accuracy", "mean_class_accuracy", "precision", "recall", "map")


def score(labels: Sequence[str | Sequence[str]], predictions: Sequence[Prediction]) -> dict[str, Any]:
    """The headline figures, as means over the classes among ``labels``, and ``per_class``.

    A clip is right with all its labels and no other. One that could not be scored counts as wrong, and
    ranks last for every class. A class that was never predicted has precision 0.
    """
    truth = [{own} if isinstance(own, str) else set(own) for own in labels]
    chosen = [set(p.labels) for p in predictions]
    per_class = {}
    for name in sorted(set().union(*truth)):
        actual, claimed = (np.array([name in own for own in side]) for side in (truth, chosen))
        hits = int((actual & claimed).sum())
        ranking = [
            -1e30 if p.label is None and p.chosen is None else p.scores.get(name, -1e30) for p in predictions
        ]
        per_class[name] = {
            "clips": int(actual.sum()),
            "precision": hits / max(int(claimed.sum()), 1),
            "recall": hits / int(actual.sum()),
            "f1": 2 * hits / int(actual.sum() + claimed.sum()),
            "ap": float(average_precision_score(actual, ranking)),
        }

    def mean(figure: str) -> float:
        return fmean(figures[figure] for figures in per_class.values())

    return {
        "accuracy": fmean(true == found for true, found in zip(truth, chosen, strict=True)),
        "mean_class_accuracy": mean("recall"),
        "precision": mean("precision"),
        "recall": mean("recall"),
        "map": mean("ap"),
        "per_class": per_class,
    }


def averaged(folds: Sequence[dict[str, Any]]) -> dict[str, float]:
    return {name: fmean(fold[name] for fold in folds) for name in HEADLINE}
