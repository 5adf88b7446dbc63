"""What follows a finished run: the summary, the report and the logger."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from action_mlp._util.files import write_text
from action_mlp.experiment.loggers import MetricsLog
from action_mlp.experiment.record import read_run
from action_mlp.experiment.run_folder import REPORT
from action_mlp.experiment.summary import Summary
from action_mlp.experiment.trained import Trained
from action_mlp.visualize.report import report_html

log = logging.getLogger(__name__)


def present(folder: Path, *, trained: Trained | None = None, logger: MetricsLog | None = None) -> None:
    """The results are safe in ``folder`` by now, so a failure here is only a warning."""
    with _optional(REPORT):
        run = read_run(folder)
        summary = Summary.of(run)
        log.info("%s", summary.text())
        with _optional("the logger's files"):
            (logger or MetricsLog()).write(run)
        write_text(folder / REPORT, report_html(run, summary, trained))
        log.info("Report: %s", folder / REPORT)


@contextmanager
def _optional(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("The results are saved, but not %s: %r", what, error)
