"""Before a parallel sweep's jobs start: the extraction that they share, and dividing the cores."""

import logging
from collections import defaultdict

import torch
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from joblib import cpu_count, effective_n_jobs
from omegaconf import DictConfig, OmegaConf, read_write

from action_mlp._util.console import reporting

log = logging.getLogger(__name__)

# Their entries stay in the cache until the sweep ends. Not on the callback, which is sent to the jobs.
_in_use: list[object] = []


class SharedWork(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: object) -> None:
        if config.hydra.launcher._target_.endswith(".BasicLauncher"):
            return  # one job at a time: each has all cores, and finds what the earlier ones extracted
        with reporting():
            jobs = _jobs(config)
            if config.job_cpus is None:
                with read_write(config.hydra):
                    config.hydra.overrides.task.append(
                        f"job_cpus={job_cpus(config.hydra.launcher, len(jobs))}"
                    )
            _extract_shared([job for job in jobs if _runs_as_here(job, config.hydra.launcher)])

    def on_multirun_end(self, config: DictConfig, **kwargs: object) -> None:
        _in_use.clear()


def job_cpus(launcher: DictConfig, jobs: int) -> int:
    """The cores that each of so many jobs may use; 0 jobs means that their number is not known."""
    if cpus := launcher.get("cpus_per_task"):
        return int(cpus)
    if launcher._target_.endswith(".SlurmLauncher"):
        return 1  # what Slurm gives unless asked for more
    at_once = jobs or cpu_count()
    if "n_jobs" in launcher:
        at_once = min(at_once, effective_n_jobs(launcher.n_jobs))
    return max(int(cpu_count() // at_once), 1)


def _jobs(config: DictConfig) -> list[DictConfig]:
    """The jobs' configs; none for a sweeper that chooses them as it goes."""
    sweeper, loader = config.hydra.sweeper, GlobalHydra.instance().config_loader()
    if not sweeper._target_.endswith(".BasicSweeper"):
        return []
    words = [f"{key}={value}" for key, value in (sweeper.params or {}).items()]
    words += map(str, OmegaConf.to_container(config.hydra.overrides.task) or ())
    (batch,) = BasicSweeper.split_arguments(OverridesParser.create(loader).parse_overrides(words), None)
    return [loader.load_sweep_config(config, overrides) for overrides in batch]


def _runs_as_here(job: DictConfig, launcher: DictConfig) -> bool:
    """A login node without a GPU cannot make the features of a job that will have one."""
    asked = (
        launcher.get("gpus_per_node") or launcher.get("gpus_per_task") or "gpu" in str(launcher.get("gres"))
    )
    on_gpu = asked if job.device == "auto" else str(job.device).startswith("cuda")
    return not on_gpu or torch.cuda.is_available()


def _extract_shared(jobs: list[DictConfig]) -> None:
    """Extraction that only one job needs is left to that job."""
    from action_mlp.cache.filling import fill_cache
    from action_mlp.config.builder import build_data, find_own_modules, plain
    from action_mlp.data.clips import examples
    from action_mlp.extract.time_scale import choose_time_scale
    from action_mlp.model.fingerprint import digest
    from action_mlp.recognizer import ActionRecognizer

    alike = defaultdict(list)
    for job in jobs:
        alike[digest(plain(job.extraction), plain(job.data), job.cache, job.device)].append(job)
    for job, *others in alike.values():
        if others:
            log.info("Extracting once for %d jobs", 1 + len(others))
            find_own_modules(job.hydra)
            model = ActionRecognizer.from_config(job)
            data = build_data(job, model.work)
            data.setup()
            choose_time_scale(model.extraction, examples(data.clips))
            videos, work = [clip.video for clip in data.clips], model.work
            _in_use.append(fill_cache(model.extraction, videos, work, model.device))
