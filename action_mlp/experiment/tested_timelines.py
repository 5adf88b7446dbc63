"""Recordings' timelines beside their labels, and the figures that they add up to."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from action_mlp.timeline.labelling import LabelledSegment
from action_mlp.timeline.metrics import Comparison, Interval, timeline_metrics


@dataclass(frozen=True)
class TestedTimeline:
    path: str
    fold: str
    seconds: float  # the recording's length
    truth: list[LabelledSegment]
    found: list[LabelledSegment]
    scored: list[LabelledSegment]  # the spans whose labels are known
    fps: float | None = None  # if the recording was given a rate

    @property
    def comparison(self) -> Comparison:
        truth, found = (
            [Interval(str(one.label), one.start_frame, one.stop_frame) for one in side]
            for side in (self.truth, self.found)
        )
        return Comparison(truth, found, [range(one.start_frame, one.stop_frame) for one in self.scored])

    @staticmethod
    def from_fields(fields: dict[str, Any]) -> TestedTimeline:
        sides: dict[str, Any] = {
            side: [LabelledSegment(**one) for one in fields[side]] for side in ("truth", "found", "scored")
        }
        return TestedTimeline(**fields | sides)


def timelines_json(timelines: Sequence[TestedTimeline]) -> str:
    return json.dumps([asdict(one) for one in timelines])


def score_timelines(timelines: Sequence[TestedTimeline], *, several: bool) -> dict[str, Any]:
    """Pooled, by behaviour, and under ``per_recording``."""
    each = [timeline_metrics([one.comparison], several=several) for one in timelines]
    recordings = [
        {"path": one.path, **{name: value for name, value in figures.items() if name != "per_class"}}
        for one, figures in zip(timelines, each, strict=True)
    ]
    pooled = timeline_metrics([one.comparison for one in timelines], several=several)
    return pooled | {"several_labels": several, "per_recording": recordings}
