"""Predictions as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence

from action_mlp.data.source import Label
from action_mlp.recognizer import Prediction

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_OWN_COLUMNS = ("path", "prediction", "label", "fold", "note")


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
    score_columns = [f"score:{name}" if name in _OWN_COLUMNS else _as_text(name) for name in classes]
    table.writerow(["path", "prediction", *score_columns, *extra, "note"])
    for i, (path, prediction) in enumerate(zip(paths, predictions, strict=True)):
        scores = [f"{prediction.scores[name]:.6f}" if name in prediction.scores else "" for name in classes]
        more = [_as_text(column[i]) for column in extra.values()]
        table.writerow(
            [_as_text(path), _as_text(prediction.label), *scores, *more, _as_text(prediction.reason)]
        )
    return text.getvalue()


def _as_text(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
