"""A run's headline figures with their intervals, and tables for the terminal."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from action_mlp.experiment.intervals import CONFIDENCE, Bounds, bootstrap, intervals
from action_mlp.experiment.record import Run
from action_mlp.experiment.scene_only import nears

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
    interval: Bounds | None
    fold_mean: float | None  # where that is the official figure


@dataclass(frozen=True)
class Summary:
    figures: list[Figure]  # none if nothing was tested
    method: str  # a sentence on how the intervals were made
    notes: Sequence[str] = ()
    warning: str | None = None
    timelines: str | None = None  # a sentence on their figures

    @staticmethod
    def of(run: Run) -> Summary:
        if not len(run.rows):
            untested = "" if "timelines" in run.metrics else "No clips were tested, so there are no scores."
            return Summary([], untested, timelines=_timelines(run))
        drawn = bootstrap(run.rows)
        found, averaged = intervals(run.rows, drawn), "pooled" in run.metrics
        figures = [
            Figure(title, run.pooled[name] or 0.0, found[name], run.metrics[name] if averaged else None)
            for name, title in TITLES.items()
        ]
        method = f"{CONFIDENCE:.0%} intervals by bootstrap over {drawn.units:,} {drawn.unit}"
        if drawn.units < 2:
            method = f"an interval needs at least two {drawn.unit}"
        return Summary(
            figures,
            f"{len(run.rows):,} test clips; {method}.",
            list(_notes(run)),
            _warning(run),
            _timelines(run),
        )

    def text(self) -> str:
        rows = [
            [f.title, percent(f.value), span(f.interval)]
            + ([] if f.fold_mean is None else [f"mean over folds {percent(f.fold_mean)}"])
            for f in self.figures
        ]
        return "\n".join(
            filter(None, [*text_table(rows), self.method, *self.notes, self.warning, self.timelines])
        )


def _notes(run: Run) -> Iterator[str]:
    if run.rows.several:
        yield "Behaviours overlap, so accuracy counts a clip only with all its labels and no other."
    if declined := run.metrics.get("declined"):
        yield (
            f"The model would decline {declined:.1%} of them as unlike its training clips; "
            "the figures count their best class."
        )
    if (scene_only := run.metrics.get("scene_only_accuracy")) is not None:
        yield f"From what does not move, {scene_only:.1%} of them can be labelled rightly."


def _timelines(run: Run) -> str | None:
    if not (scores := run.metrics.get("timelines")):
        return None
    loose, half = (percent(scores["by_overlap"][overlap]["f1"]) for overlap in ("0.1", "0.5"))
    return (
        f"Timelines: frame accuracy {percent(scores['frame_accuracy'])}; bout F1 {loose} at a tenth's "
        f"overlap and {half} at half; {scores['found_segments']} bouts found, "
        f"{scores['true_segments']} labelled."
    )


def _warning(run: Run) -> str | None:
    scene_only = run.metrics.get("scene_only_accuracy")
    if scene_only is None or not nears(scene_only, run.pooled["accuracy"] or 0, run.rows.label.tolist()):
        return None
    return (
        "The scene alone tells the classes apart nearly as well as the model does, so the model may have "
        "learnt the places and not the actions, and may fail elsewhere. Film every action in each place, "
        "with the same light and camera position, and test in a place that was not trained on."
    )


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def span(interval: Bounds | None, sign: str = "") -> str:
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
