"""A run's results: what each fold gave, and the metrics that they add up to."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from action_mlp.core.clips import Label, Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.experiment.metrics import HEADLINE, averaged, score
from action_mlp.experiment.tested_timelines import TestedTimeline, score_timelines
from action_mlp.model.decision import Prediction


@dataclass(frozen=True)
class Tested:
    clip: LabelledClip
    prediction: Prediction
    fold: str
    scene_label: str | None = None  # what the scene alone suggests

    @staticmethod
    def of(clip: LabelledClip, prediction: Prediction, fold: str, scene_label: Label | None = None) -> Tested:
        """A declined clip is scored by its best class, and keeps the reason as a note."""
        scores: dict[Label, float] = {str(name): value for name, value in prediction.scores.items()}
        chosen = None if prediction.chosen is None else [str(name) for name in prediction.chosen]
        if chosen is not None:
            label: Label | None = chosen[0] if chosen else None
        else:
            label = max(scores, key=scores.__getitem__) if prediction.declined else prediction.label
        named = replace(prediction, label=None if label is None else str(label), scores=scores, chosen=chosen)
        return Tested(clip, named, fold, None if scene_label is None else str(scene_label))


def score_rows(rows: Sequence[Tested]) -> dict[str, Any]:
    return score([row.clip.labels for row in rows], [row.prediction for row in rows])


@dataclass(frozen=True)
class Results:
    tested: list[Tested]
    classes: list[str]
    train_sizes: dict[str, int]  # by the name of each fold that was run
    averages_folds: bool
    facts: dict[str, Any]  # the rest of the metrics
    timelines: Sequence[TestedTimeline] = ()

    def metrics(self) -> dict[str, Any]:
        per_fold = []
        for fold, size in self.train_sizes.items():
            rows = [row for row in self.tested if row.fold == fold]
            figures = {name: value for name, value in score_rows(rows).items() if name in HEADLINE}
            per_fold.append({"fold": fold, "train": size, "test": len(rows), **figures})
        metrics = score_rows(self.tested) if self.tested else dict.fromkeys(HEADLINE)
        if self.averages_folds:
            metrics |= {"pooled": {name: metrics[name] for name in HEADLINE}, **averaged(per_fold)}
        metrics["several_labels"] = any(row.clip.others is not None for row in self.tested)
        metrics["declined"] = _share([row.prediction.declined for row in self.tested])
        metrics["scene_only_accuracy"] = _share(
            [
                row.scene_label == row.clip.label
                for row in self.tested
                if row.scene_label is not None and row.clip.others is None
            ]
        )
        if self.timelines:
            metrics["timelines"] = score_timelines(self.timelines, several=bool(metrics["several_labels"]))
        return metrics | {"per_fold": per_fold} | self.facts

    def to_json(self) -> str:
        """Exact, unlike the table of predictions, whose scores are rounded."""
        rows = {name: [asdict(row) for row in getattr(self, name)] for name in ("tested", "timelines")}
        return json.dumps(vars(self) | rows, default=str)

    @staticmethod
    def from_json(text: str) -> Results:
        fields = json.loads(text)
        fields["timelines"] = [TestedTimeline.from_fields(one) for one in fields.get("timelines", ())]
        return Results(**fields | {"tested": [_tested(**row) for row in fields["tested"]]})


def _share(cases: Sequence[bool]) -> float | None:
    return fmean(cases) if cases else None


def _tested(clip: dict[str, Any], prediction: dict[str, Any], **rest: Any) -> Tested:
    video = Segment(**clip["video"] | {"path": Path(clip["video"]["path"])})
    paths: dict[str, Any] = {"video": video, "copy_of": clip["copy_of"] and Path(clip["copy_of"])}
    return Tested(LabelledClip(**clip | paths), Prediction(**prediction), **rest)
