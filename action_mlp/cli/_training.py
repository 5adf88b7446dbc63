"""The Hydra entry point, and the training run that it shares with the command line."""

import sys
from argparse import Action, ArgumentParser
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from action_mlp._util.console import reporting
from action_mlp._util.errors import require_positive
from action_mlp._util.threads import library_threads
from action_mlp.config.builder import build, build_data, find_own_modules, plain
from action_mlp.config.overrides import PLACING, check_used
from action_mlp.config.pipelines import CONF
from action_mlp.config.quoting import as_meant
from action_mlp.config.setting_types import require_type
from action_mlp.experiment.loggers import MetricsLog
from action_mlp.experiment.ranks import Ranks
from action_mlp.experiment.run import run_experiment
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.model.fingerprint import digest
from action_mlp.recognizer import ActionRecognizer
from action_mlp.visualize.presenting import present

_TYPES: dict[str, Any] = {
    "overwrite": bool,
    "refit": bool,
    "share_codebook": bool,
    "devices": int,
    "nodes": int,
}
_TYPES |= {"timelines": bool | None}
_COUNTS_OR_NULL = ("fold", "job_cpus")
# They say where and in what pieces the work is done, so a run may be resumed or merged across them.
_PLACEMENT = ("out", "overwrite", "fold", *PLACING)


def train(config: DictConfig, out: Path, *, in_sweep: bool = False) -> dict[str, Any] | None:
    """Do the run that a composed config describes. Returns its metrics, in the process that writes them.

    A sweep's job that has the same run in its folder already is done, so that a sweep can be resumed.
    """
    for name, kind in (_TYPES | dict.fromkeys(_COUNTS_OR_NULL, int | None)).items():
        require_type(name, config[name], kind)
    model, protocol, logger = (
        ActionRecognizer.from_config(config),
        build(config.protocol),
        MetricsLog(build(config.logger)),
    )
    if config.job_cpus is not None:
        require_positive(job_cpus=config.job_cpus)
        model.work.limit(config.job_cpus)
    data = build_data(config, model.work)
    config.out = out
    settings = plain(config)
    command = digest({name: value for name, value in settings.items() if name not in _PLACEMENT})
    folder = RunFolder(
        out,
        overwrite=config.overwrite,
        how_to_overwrite="overwrite=true",
        command=command,
        keeps_finished=in_sweep,
    )
    with library_threads(config.job_cpus) if config.job_cpus else nullcontext():
        return run_experiment(
            model,
            data,
            protocol,
            folder,
            refit=config.refit,
            share_codebook=config.share_codebook,
            timelines=config.timelines,
            only_fold=config.fold,
            present=partial(present, logger=logger),
            ranks=Ranks(config.devices, config.nodes),
            config_yaml=yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
        )


def main() -> None:
    """``python train.py``."""
    sweep = any(word in ("-m", "--multirun") or word.upper() == "HYDRA.MODE=MULTIRUN" for word in sys.argv)
    with reporting():
        sys.argv[1:] = [as_meant(word, sweep=sweep) for word in sys.argv[1:]]
    # Hydra 1.3 gives argparse a help that is no string, which argparse refuses.
    with patch.object(ArgumentParser, "_check_help", _help_as_text):
        _job()


def _help_as_text(_: ArgumentParser, action: Action) -> None:
    action.help = action.help and str(action.help)


@hydra.main(version_base="1.3", config_path=CONF, config_name="config")
def _job(config: DictConfig) -> float | None:
    """Returns the mean class accuracy, for Hydra's sweepers to maximise."""
    job = HydraConfig.get()
    in_sweep = job.mode == RunMode.MULTIRUN
    find_own_modules(job)
    out = Path(job.runtime.output_dir)
    try:
        with reporting():
            check_used(config, job.overrides.task)
            metrics = train(config, out, in_sweep=in_sweep)
    except SystemExit as failure:
        if in_sweep and isinstance(failure.code, str):  # the other jobs go on, and Hydra reports this one
            raise CompactHydraException(failure.code) from None
        raise
    finally:
        with suppress(OSError):  # Hydra made the folder before the run, which may have put nothing in it
            if not out.samefile(job.runtime.cwd):
                out.rmdir()
    return None if metrics is None else metrics["mean_class_accuracy"]
