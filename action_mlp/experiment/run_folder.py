"""The folder that a run or an evaluation leaves behind."""

import json
import logging
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from action_mlp._util.errors import InputError
from action_mlp._util.files import remove_partials, replacing_together, write_text
from action_mlp.experiment.prediction_table import joined_labels, prediction_csv
from action_mlp.experiment.results import Results
from action_mlp.experiment.tested_timelines import TestedTimeline, timelines_json
from action_mlp.timeline.formats import segments_csv
from action_mlp.timeline.labelling import LabelledSegment

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MODEL, METRICS, PREDICTIONS, CONFIG = "model.safetensors", "metrics.json", "predictions.csv", "config.yaml"
FOLD, REPORT, SEGMENTS, TIMELINES = "fold.json", "report.html", "segments.csv", "timelines.json"

_UNFINISHED = ".unfinished"  # holds the command whose files are being written
_LOCK = ".action_mlp.lock"


class RunFolder:
    """Checked when made, before any work. It is not made, nor changed, until all results are written.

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
        nearest = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(
                f"{path}: cannot hold the results, as {nearest} is no folder that you can write to"
            )
        if not (keeps_finished and self._taken() == METRICS):
            self._require_free()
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
        labels = [
            row.clip.label if row.clip.others is None else joined_labels(row.clip.labels) for row in tested
        ]
        extra = {"label": labels, "fold": [row.fold for row in tested]}
        extra["group"] = [row.clip.group or "" for row in tested]
        paths = [replace(row.clip.video, path=row.clip.video.path.absolute()) for row in tested]
        predictions = [row.prediction for row in tested]
        with self._writing(metrics, () if config_yaml is None else (CONFIG, MODEL), then) as staged:
            if config_yaml is not None:
                write_text(staged / CONFIG, config_yaml)
                if save_model:
                    save_model(staged / MODEL)
            if results.timelines:
                _write_timelines(staged, results.timelines)
            if metrics.get("fold"):
                write_text(staged / FOLD, results.to_json())
            write_text(staged / PREDICTIONS, prediction_csv(paths, predictions, results.classes, extra))
        return metrics

    def write_timelines(
        self,
        metrics: dict[str, Any],
        timelines: Sequence[TestedTimeline],
        then: Callable[[Path], None] | None = None,
    ) -> None:
        """Write an evaluation of timelines."""
        with self._writing(metrics, (), then) as staged:
            _write_timelines(staged, timelines)

    @contextmanager
    def _writing(
        self, metrics: dict[str, Any], of_training: tuple[str, ...], then: Callable[[Path], None] | None
    ) -> Iterator[Path]:
        """Yields where to write. Older files that get no successor go too: they would pass for new ones."""
        with self._claimed():
            if (self.path / _UNFINISHED).exists():
                remove_partials(self.path)
            names = (_UNFINISHED, *of_training, FOLD, REPORT, SEGMENTS, TIMELINES, PREDICTIONS, METRICS)
            with replacing_together(self.path, names) as staged:
                yield staged
                write_text(staged / _UNFINISHED, self.command)
                text = json.dumps({"format_version": FORMAT_VERSION, **metrics}, indent=2)
                write_text(staged / METRICS, text + "\n")
            if then:
                then(self.path)
            (self.path / _UNFINISHED).unlink()
        log.info("Wrote %s", self.path)

    def _taken(self) -> str | None:
        """The file that may not be replaced, if any."""
        if self.overwrite:
            return None
        with suppress(FileNotFoundError):
            if (self.path / _UNFINISHED).read_text("utf-8") == self.command:
                return None
        held = (
            name
            for name in (METRICS, MODEL, PREDICTIONS, CONFIG, FOLD, REPORT, SEGMENTS, TIMELINES)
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
        lock, new = self.path / _LOCK, not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with ExitStack() as held:
                with suppress(OSError, NotImplementedError):  # a disk without locks must not cost the results
                    held.enter_context(FileLock(lock))
                if self._taken():
                    beside = Path(f"{self.path.resolve()}_{uuid.uuid4().hex[:6]}")
                    log.warning("Another run has written to %s, so this one goes to %s", self.path, beside)
                    self.path, new = beside, True
                yield
        finally:
            with suppress(OSError):
                lock.unlink(missing_ok=True)
                if new:
                    self.path.rmdir()  # if nothing could be written


def _write_timelines(folder: Path, timelines: Sequence[TestedTimeline]) -> None:
    found: dict[Path, list[LabelledSegment]] = {}
    for one in timelines:  # a recording that holds several groups is tested in several folds
        found.setdefault(Path(one.path).absolute(), []).extend(one.found)
    rates = {Path(one.path).absolute(): one.fps for one in timelines if one.fps}
    write_text(folder / SEGMENTS, segments_csv(found, rates=rates))
    write_text(folder / TIMELINES, timelines_json(timelines))
