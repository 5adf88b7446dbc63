"""A run's headline figures with their intervals, and tables for the terminal."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from action_mlp.experiment.intervals import CONFIDENCE, Interval, bootstrap, intervals
from action_mlp.experiment.record import Run

# Mean recall is left out: it is the mean class accuracy.
TITLES = {
    "accuracy": "Accuracy",
    "mean_class_accuracy": "Mean class accuracy",
    "precision": "Precision",
    "map": "mAP",
}


@dataclass(frozen=True)
class Figure:
    title: str
    value: float  # over all tested clips
    interval: Interval | None
    fold_mean: float | None  # where that is the official figure


@dataclass(frozen=True)
class Summary:
    figures: list[Figure]  # none if nothing was tested
    method: str  # a sentence on how the intervals were made

    @staticmethod
    def of(run: Run) -> "Summary":
        if not len(run.rows):
            return Summary([], "No clips were tested, so there are no scores.")
        drawn = bootstrap(run.rows)
        found, averaged = intervals(run.rows, drawn), "pooled" in run.metrics
        figures = [
            Figure(title, run.pooled[name] or 0.0, found[name], run.metrics[name] if averaged else None)
            for name, title in TITLES.items()
        ]
        method = f"{CONFIDENCE:.0%} intervals by bootstrap over {drawn.units:,} {drawn.unit}"
        if drawn.units < 2:
            method = f"an interval needs at least two {drawn.unit}"
        return Summary(figures, f"{len(run.rows):,} test clips; {method}.")

    def text(self) -> str:
        rows = [
            [f.title, percent(f.value), span(f.interval)]
            + ([] if f.fold_mean is None else [f"mean over folds {percent(f.fold_mean)}"])
            for f in self.figures
        ]
        return "\n".join([*text_table(rows), self.method])


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def span(interval: Interval | None, sign: str = "") -> str:
    """In points. With ``sign="+"`` both ends show theirs."""
    return "" if interval is None else f"[{100 * interval[0]:{sign}.1f}, {100 * interval[1]:{sign}.1f}]"


def text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines whose columns line up."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
