"""Sharing the extraction between processes and nodes through Lightning's DDP. They only fill the cache."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import torch
from joblib import cpu_count
from lightning import Fabric
from lightning.fabric.strategies import DDPStrategy
from torch import distributed
from torch.multiprocessing import ProcessExitedException

from action_mlp._util.console import reporting
from action_mlp._util.errors import InputError, require_positive
from action_mlp.cache.filling import fill_cache
from action_mlp.core.clips import Segment
from action_mlp.recognizer import ActionRecognizer

_SLOWEST_SHARD = timedelta(days=30)  # a process that dies is noticed at once, by its closed connection


@dataclass(frozen=True)
class Ranks:
    devices: int = 1  # processes on each node; with GPUs, each takes one
    nodes: int = 1

    def __post_init__(self) -> None:
        require_positive(devices=self.devices, nodes=self.nodes)

    def fill(self, model: ActionRecognizer, videos: Sequence[Segment]) -> int | None:
        """Returns how many clips the ranks extracted, or ``None`` if this is not the first of them."""
        if self.devices * self.nodes == 1:
            return 0
        if model.device.type == "cuda" and self.devices > torch.cuda.device_count():
            raise InputError(f"devices={self.devices}, but there are {torch.cuda.device_count()} GPUs")
        fabric = self._fabric(model, DDPStrategy(process_group_backend="gloo"))  # no tensors travel
        assert isinstance(fabric.strategy, DDPStrategy)
        assert fabric.strategy.cluster_environment is not None
        if not fabric.strategy.cluster_environment.creates_processes_externally:  # as Slurm and torchrun do
            fabric = self._fabric(model, DDPStrategy(process_group_backend="gloo", start_method="spawn"))
        cpus = int(os.environ.get("SLURM_CPUS_PER_TASK") or cpu_count() // self.devices)
        workers = max(min(model.work.workers, cpus), 1)
        try:
            extracted: int | None = fabric.launch(partial(_fill_shard, model, videos, workers))
        except ProcessExitedException as error:
            raise OSError(
                f"extraction failed in process {error.error_index}; finished clips are kept"
            ) from error
        return extracted

    def _fabric(self, model: ActionRecognizer, strategy: DDPStrategy) -> Fabric:
        return Fabric(
            accelerator=model.device.type, strategy=strategy, devices=self.devices, num_nodes=self.nodes
        )


def _fill_shard(
    model: ActionRecognizer, videos: Sequence[Segment], workers: int, fabric: Fabric
) -> int | None:
    # By recording, so that each is read by one process alone.
    paths = set(sorted({video.path for video in videos})[fabric.global_rank :: fabric.world_size])
    shard = [video for video in videos if video.path in paths]
    model.work.limit(workers)
    patient = distributed.new_group(timeout=_SLOWEST_SHARD)  # Lightning's own group gives up after 30 minutes
    assert isinstance(patient, distributed.ProcessGroup)
    with reporting():
        extraction = model.extraction.to(fabric.device)
        filled = fill_cache(extraction, shard, model.work, fabric.device)
        extracted = torch.tensor(filled.extracted)
        try:
            distributed.all_reduce(extracted, group=patient)
        except RuntimeError as error:
            raise OSError("another extracting process has ended early; finished clips are kept") from error
    distributed.destroy_process_group()
    return int(extracted) if fabric.is_global_zero else None
