"""Predictions as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence

from action_mlp._util.text import as_text
from action_mlp.core.clips import Label
from action_mlp.model.decision import Prediction

_OWN_COLUMNS = ("path", "prediction", "label", "fold", "group", "note")


def prediction_csv(
    paths: Sequence[object],
    predictions: Sequence[Prediction],
    classes: Sequence[Label],
    extra: Mapping[str, Sequence[object]] | None = None,
) -> str:
    """The columns ``path``, ``prediction``, a score for each class, those of ``extra``, and ``note``."""
    extra = extra or {}
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    score_columns = [f"score:{name}" if name in _OWN_COLUMNS else as_text(name) for name in classes]
    table.writerow(["path", "prediction", *score_columns, *extra, "note"])
    for i, (path, prediction) in enumerate(zip(paths, predictions, strict=True)):
        known = prediction.scores if prediction.readable else {}
        scores = [f"{known[name]:.6f}" if name in known else "" for name in classes]
        label = prediction.label if prediction.chosen is None else joined_labels(prediction.labels)
        more = [as_text(column[i]) for column in extra.values()]
        table.writerow([as_text(path), as_text(label), *scores, *more, as_text(prediction.reason)])
    return text.getvalue()


def joined_labels(labels: Sequence[Label]) -> str:
    """Several labels in one cell, in order, with ``|`` between them. A name that holds one is quoted."""
    text = io.StringIO()
    csv.writer(text, delimiter="|").writerow(sorted(map(str, labels)))
    return text.getvalue().removesuffix("\r\n")


def split_labels(cell: str) -> list[str]:
    return next(csv.reader([cell], delimiter="|"))
