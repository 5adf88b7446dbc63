"""Handing a run's metrics to a Lightning logger."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from lightning.pytorch.loggers import CSVLogger, Logger

from action_mlp._util.errors import InputError
from action_mlp.experiment.metrics import HEADLINE
from action_mlp.experiment.record import Run
from action_mlp.experiment.settings import flat_settings


class MetricsLog:
    """``make`` is given ``save_dir`` and returns the logger. It is tried at once, before any long work."""

    def __init__(self, make: Callable[..., Logger] | None = None) -> None:
        self.make = make or partial(CSVLogger, name="logs")
        try:
            self.make(save_dir=Path())  # a logger writes nothing until it is used
        except (ImportError, TypeError) as error:
            raise InputError(f"the logger cannot be used: {' '.join(str(error).split())}") from error

    def write(self, run: Run) -> None:
        """Each fold is a step, and the whole run's figures are one more."""
        logger = self.make(save_dir=run.folder)
        logger.log_hyperparams(flat_settings(run.config))
        folds = run.metrics.get("per_fold", [])
        for step, fold in enumerate(folds):
            logger.log_metrics({f"fold/{name}": fold[name] for name in HEADLINE}, step)
        figures = {name: run.metrics[name] for name in HEADLINE if run.metrics[name] is not None}
        seconds = {f"seconds/{stage}": value for stage, value in run.metrics.get("seconds", {}).items()}
        logger.log_metrics(figures | seconds, len(folds))
        logger.finalize("success")
