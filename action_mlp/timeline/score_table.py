"""Scores over time as CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from action_mlp._util.tables import csv_text
from action_mlp._util.text import as_text
from action_mlp.core.clips import Label
from action_mlp.timeline.labelling import TimedScores


def scores_csv(
    recordings: Mapping[Path, Sequence[TimedScores]], classes: Sequence[Label], *, regions: bool = False
) -> str:
    """A row for each step, and a column for each class."""
    own = ("path", *["region"] * regions, "start", "end")
    names = [f"score:{name}" if name in own else as_text(name) for name in classes]
    rows = (
        {"path": path, "region": step.region, "start": float(step.start_s), "end": float(step.end_s)}
        | dict(zip(names, step.scores.values(), strict=True))
        for path, steps in recordings.items()
        for step in steps
    )
    return csv_text([*own, *names], rows)
