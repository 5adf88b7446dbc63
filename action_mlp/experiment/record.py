"""Reading a finished run folder back."""

import csv
import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from action_mlp._util.errors import InputError
from action_mlp._util.text import from_text
from action_mlp.core.clips import Segment
from action_mlp.experiment.metrics import HEADLINE
from action_mlp.experiment.prediction_table import split_labels
from action_mlp.experiment.run_folder import CONFIG, METRICS, PREDICTIONS, TIMELINES
from action_mlp.experiment.tested_timelines import TestedTimeline


@dataclass(frozen=True)
class Rows:
    """The tested clips. All but ``classes`` have one entry a clip; what is missing is empty text."""

    classes: list[str]  # the columns of ``scores``
    scores: np.ndarray  # (N, classes), NaN where the fold did not know the class
    path: np.ndarray
    label: np.ndarray
    prediction: np.ndarray
    fold: np.ndarray
    group: np.ndarray
    note: np.ndarray
    several: bool = False  # whether a label or a prediction may list several classes

    def __len__(self) -> int:
        return len(self.path)

    @cached_property
    def files(self) -> list[str]:
        """The paths, alike whether a run was given them relative or absolute."""
        return [str(Path(path).resolve()) for path in self.path.tolist()]

    def members(self, column: np.ndarray) -> dict[str, np.ndarray]:
        """For each class in ``label`` or ``prediction``, whether each clip has it."""
        found: dict[str, np.ndarray] = {}
        for cell in filter(None, np.unique(column).tolist()):
            for name in split_labels(cell) if self.several else [cell]:
                found[name] = found.get(name, False) | (column == cell)
        return found

    def video(self, row: int) -> Segment:
        text = str(self.path[row])
        if part := re.fullmatch(r"(.*)\[(\d+):(\d*)\]", text):
            return Segment(Path(part[1]), int(part[2]), int(part[3]) if part[3] else None)
        return Segment(Path(text))


@dataclass(frozen=True)
class Run:
    folder: Path
    metrics: dict[str, Any]
    rows: Rows
    config_yaml: str  # empty for an evaluation
    config: dict[str, Any]

    @property
    def pooled(self) -> dict[str, float | None]:
        """The headline figures over all tested clips, even where the protocol averages its folds."""
        return {name: self.metrics.get("pooled", self.metrics)[name] for name in HEADLINE}

    @cached_property
    def timelines(self) -> list[TestedTimeline]:
        """In the order of the metrics' ``per_recording``."""
        path = self.folder / TIMELINES
        stored = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
        return [TestedTimeline.from_fields(one) for one in stored]


def read_run(folder: Path) -> Run:
    if not (folder / METRICS).is_file():
        raise InputError(f"{folder}: is no finished run, as it has no {METRICS}")
    try:
        metrics = json.loads((folder / METRICS).read_text(encoding="utf-8"))
        text = (folder / CONFIG).read_text(encoding="utf-8") if (folder / CONFIG).exists() else ""
        if "frame_accuracy" in metrics:  # an evaluation of timelines, which tests no clips
            metrics = dict.fromkeys(HEADLINE) | metrics | {"timelines": metrics}
            return Run(folder, metrics, Rows([], np.zeros((0, 0)), *np.zeros((6, 0), str)), "", {})
        if missing := [name for name in HEADLINE if name not in metrics]:
            raise ValueError(f"{METRICS} lacks {missing[0]}")
        rows = replace(_read_rows(folder / PREDICTIONS), several=bool(metrics.get("several_labels")))
        return Run(folder, metrics, rows, text, dict(yaml.safe_load(text) or {}))
    except (ValueError, TypeError, csv.Error, yaml.YAMLError) as error:
        raise InputError(f"{folder}: cannot be read as a run ({' '.join(str(error).split())})") from error


def _read_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    if "label" not in header or any(len(line) != len(header) for line in lines):
        raise ValueError(f"{path.name} is incomplete")
    scored = slice(2, header.index("label"))

    def column(name: str) -> np.ndarray:
        at = header.index(name) if name in header else None
        return np.array(["" if at is None else from_text(line[at]) for line in lines], dtype=str)

    shadowed = {f"score:{name}": name for name in header}
    classes = [shadowed.get(name) or from_text(name) for name in header[scored]]
    scores = np.array([[float(cell or "nan") for cell in line[scored]] for line in lines])
    texts: list[Any] = [column(name) for name in ("path", "label", "prediction", "fold", "group", "note")]
    return Rows(classes, scores.reshape(len(lines), len(classes)), *texts)
