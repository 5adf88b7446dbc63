"""The folder that a run or an evaluation leaves behind."""

import json
import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from action_mlp.data.clips import LabelledClip
from action_mlp.errors import InputError
from action_mlp.experiment.metrics import HEADLINE
from action_mlp.files import write_text
from action_mlp.prediction_table import prediction_csv
from action_mlp.recognizer import ActionRecognizer, Prediction

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MODEL, METRICS, PREDICTIONS, CONFIG = "model.safetensors", "metrics.json", "predictions.csv", "config.yaml"


@dataclass(frozen=True)
class Tested:
    clip: LabelledClip
    prediction: Prediction
    fold: str


class RunFolder:
    """Checked when made, before any work. Nothing in it changes until all results are ready."""

    def __init__(self, path: Path, *, overwrite: bool, how_to_overwrite: str) -> None:
        self.path, self.overwrite = path, overwrite
        if taken := self._taken():
            raise InputError(
                f"{path} already holds {taken}; choose another folder, or add {how_to_overwrite}"
            )
        path.mkdir(parents=True, exist_ok=True)

    def _taken(self) -> str | None:
        held = (name for name in (METRICS, MODEL, PREDICTIONS, CONFIG) if (self.path / name).exists())
        return None if self.overwrite else next(held, None)

    def _claim(self) -> None:
        """Step aside if another run has finished in this folder meanwhile."""
        if self._taken():
            beside = Path(f"{self.path.resolve()}_{uuid.uuid4().hex[:6]}")
            log.warning("Another run has written to %s, so this one goes to %s", self.path, beside)
            self.path = beside
        self.overwrite = True

    def write_training(self, model: ActionRecognizer | None, config_yaml: str) -> None:
        self._claim()
        (self.path / METRICS).unlink(missing_ok=True)  # it marks a finished run
        write_text(self.path / CONFIG, config_yaml)
        if model is None:
            (self.path / MODEL).unlink(missing_ok=True)  # an older model would pass for this run's
        else:
            model.save(self.path / MODEL)

    def write_results(
        self, tested: Sequence[Tested], classes: Sequence[str], metrics: dict[str, Any]
    ) -> None:
        self._claim()
        extra = {"label": [row.clip.label for row in tested], "fold": [row.fold for row in tested]}
        extra["group"] = [row.clip.group or "" for row in tested]
        paths, predictions = [row.clip.video for row in tested], [row.prediction for row in tested]
        write_text(self.path / PREDICTIONS, prediction_csv(paths, predictions, classes, extra))
        write_text(
            self.path / METRICS, json.dumps({"format_version": FORMAT_VERSION, **metrics}, indent=2) + "\n"
        )
        if tested:
            log.info("  ".join(f"{name} {metrics[name]:.1%}" for name in HEADLINE))
        log.info("Wrote %s", self.path)
