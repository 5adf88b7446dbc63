"""Predictions as CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from action_mlp.data.list_files import printable
from action_mlp.data.source import Label
from action_mlp.recognizer import Prediction

_FORMULA = re.compile(r"(?!-\d+\Z)(\s*[=+@-]|\t)")  # a negative class number is none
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
        more = [as_text(column[i]) for column in extra.values()]
        table.writerow([as_text(path), as_text(prediction.label), *scores, *more, as_text(prediction.reason)])
    return text.getvalue()


def as_text(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    text = "" if value is None else printable(str(value))
    text = text.replace("\r", "\\r")  # csv would leave it unquoted, and it would start a row
    return f"'{text}" if _FORMULA.match(text) else text
