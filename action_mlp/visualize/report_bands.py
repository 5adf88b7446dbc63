"""Timelines as coloured bands: what the report's template draws."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass

from action_mlp.experiment.record import Run
from action_mlp.experiment.tested_timelines import TestedTimeline
from action_mlp.timeline.labelling import LabelledSegment

MAX_RECORDINGS = 40

# Okabe and Ito's colours, which colour-blind readers can tell apart, and then Tol's.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"]
_COLOURS += ["#332288", "#882255", "#999933", "#44aa99"]
_GOLDEN_TURN = 0.381966


@dataclass(frozen=True)
class Band:
    """A recording's labels above its predictions."""

    name: str  # of its one behaviour, where behaviours overlap
    truth: Sequence[LabelledSegment]
    found: Sequence[LabelledSegment]


@dataclass(frozen=True)
class Drawn:
    timeline: TestedTimeline
    accuracy: float | None
    bands: list[Band]


def colours_of(timelines: Sequence[TestedTimeline]) -> dict[str, str]:
    labels = sorted({str(one.label) for timeline in timelines for one in (*timeline.truth, *timeline.found)})
    return {label: _colour(i) for i, label in enumerate(labels)}


def drawn(run: Run) -> list[Drawn]:
    """In the order of their names. Of too many, the least accurate."""
    if not (timelines := run.timelines):
        return []
    scores = run.metrics["timelines"]
    accuracies, several = [one["frame_accuracy"] for one in scores["per_recording"]], scores["several_labels"]
    worst = sorted(zip(timelines, accuracies, strict=True), key=lambda pair: pair[1] or 0)[:MAX_RECORDINGS]
    worst.sort(key=lambda pair: pair[0].path)
    return [Drawn(timeline, accuracy, _bands(timeline, several)) for timeline, accuracy in worst]


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{rest:04.1f}"


def _bands(timeline: TestedTimeline, several: bool) -> list[Band]:
    sides = timeline.truth, timeline.found
    if not several:
        return [Band("", *sides)]
    return [
        Band(label, *([one for one in side if str(one.label) == label] for side in sides))
        for label in colours_of([timeline])
    ]


def _colour(index: int) -> str:
    if index < len(_COLOURS):
        return _COLOURS[index]
    levels = colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, 0.35 + 0.15 * (index % 3), 0.6)
    return "#" + bytes(round(255 * level) for level in levels).hex()
