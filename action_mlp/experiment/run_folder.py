"""The folder that a run or an evaluation leaves behind."""

import json
import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from action_mlp._util.errors import InputError
from action_mlp._util.files import remove_partials, write_text
from action_mlp.experiment.prediction_table import prediction_csv
from action_mlp.experiment.results import Results

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MODEL, METRICS, PREDICTIONS, CONFIG = "model.safetensors", "metrics.json", "predictions.csv", "config.yaml"
FOLD, REPORT, SEGMENTS = "fold.json", "report.html", "segments.csv"

_UNFINISHED = ".unfinished"  # holds the command whose files are being written
_LOCK = ".action_mlp.lock"


class RunFolder:
    """Checked when made, before any work. Nothing in it changes until all results are ready.

    Args:
        command: Stands for what was asked. A command may replace the files that it left when killed.
        keeps_finished: Do not refuse a finished run before :meth:`finished` has compared it.
    """

    def __init__(
        self,
        path: Path,
        *,
        overwrite: bool,
        how_to_overwrite: str,
        command: str = "",
        keeps_finished: bool = False,
    ) -> None:
        self.path, self.overwrite, self.command = path, overwrite, command
        self.how_to_overwrite = how_to_overwrite
        if not (keeps_finished and self._taken() == METRICS):
            self._require_free()
        path.mkdir(parents=True, exist_ok=True)
        self._finished_before = self._taken() == METRICS

    def finished(self, identity: dict[str, Any]) -> dict[str, Any] | None:
        """The metrics that were here at the start, if they hold ``identity``. Other ones are refused."""
        if not self._finished_before:
            return None
        with suppress(ValueError):
            metrics: dict[str, Any] = json.loads((self.path / METRICS).read_text("utf-8"))
            if all(metrics.get(name) == value for name, value in identity.items()):
                log.info("%s is finished already", self.path)
                return metrics
        self._require_free()
        return None

    def write(
        self,
        results: Results,
        *,
        config_yaml: str | None = None,
        save_model: Callable[[Path], None] | None = None,
        then: Callable[[Path], None] | None = None,
    ) -> dict[str, Any]:
        """Write a training run or, without a config, an evaluation. Returns the metrics.

        ``then`` adds to the folder once the results are in it. Until it returns, the run is unfinished.
        """
        metrics, tested = results.metrics(), results.tested
        with self._claimed():
            if config_yaml is not None:
                write_text(self.path / CONFIG, config_yaml)
                if save_model:
                    save_model(self.path / MODEL)
                else:
                    (self.path / MODEL).unlink(missing_ok=True)  # an older model would pass for this run's
            if metrics.get("fold"):
                write_text(self.path / FOLD, results.to_json())
            else:
                (self.path / FOLD).unlink(missing_ok=True)
            extra = {"label": [row.clip.label for row in tested], "fold": [row.fold for row in tested]}
            extra["group"] = [row.clip.group or "" for row in tested]
            paths, predictions = [row.clip.video for row in tested], [row.prediction for row in tested]
            write_text(self.path / PREDICTIONS, prediction_csv(paths, predictions, results.classes, extra))
            self._write_metrics(metrics)
            if then:
                then(self.path)
        log.info("Wrote %s", self.path)
        return metrics

    def write_timelines(self, metrics: dict[str, Any], segments_csv: str) -> None:
        """Write an evaluation of timelines."""
        with self._claimed():
            for name in (PREDICTIONS, FOLD, REPORT):  # older ones would pass for this evaluation's
                (self.path / name).unlink(missing_ok=True)
            write_text(self.path / SEGMENTS, segments_csv)
            self._write_metrics(metrics)
        log.info("Wrote %s", self.path)

    def _write_metrics(self, metrics: dict[str, Any]) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION, **metrics}, indent=2)
        write_text(self.path / METRICS, text + "\n")

    def _taken(self) -> str | None:
        """The file that may not be replaced, if any."""
        if self.overwrite:
            return None
        with suppress(FileNotFoundError):
            if (self.path / _UNFINISHED).read_text("utf-8") == self.command:
                return None
        held = (
            name
            for name in (METRICS, MODEL, PREDICTIONS, CONFIG, FOLD, REPORT, SEGMENTS)
            if (self.path / name).exists()
        )
        return next(held, None)

    def _require_free(self) -> None:
        if taken := self._taken():
            raise InputError(
                f"{self.path} already holds {taken}; choose another folder, or add {self.how_to_overwrite}"
            )

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        """Have the folder alone; or one beside it, if another run has written here meanwhile."""
        lock = self.path / _LOCK
        with FileLock(lock):
            if self._taken():
                beside = Path(f"{self.path.resolve()}_{uuid.uuid4().hex[:6]}")
                log.warning("Another run has written to %s, so this one goes to %s", self.path, beside)
                self.path = beside
            if (self.path / _UNFINISHED).exists():
                remove_partials(self.path)
            write_text(self.path / _UNFINISHED, self.command)
            (self.path / METRICS).unlink(missing_ok=True)  # it marks complete results
            yield
            (self.path / _UNFINISHED).unlink()
        lock.unlink(missing_ok=True)
