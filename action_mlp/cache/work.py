"""Where and how work is done, as opposed to what a model is."""

import os
from pathlib import Path

import torch
from joblib import cpu_count

from action_mlp._util.errors import InputError
from action_mlp.cache.store import Cache, default_cache_folder

_MAX_AUTO_WORKERS = 8  # each holds about 0.7 GiB
_DEVICE_BATCH = 32
_DEVICE_LANES = 2  # the host decodes one batch while the device works on another


class Work:
    """The cache folder, the number of workers (by default one a core), the seed and the batch size.

    ``batch_size`` clips share each operator call. Its default depends on the device.
    """

    def __init__(
        self,
        *,
        cache: str | os.PathLike[str] | None = None,
        workers: int | None = None,
        seed: int = 0,
        batch_size: int | None = None,
    ) -> None:
        if workers is not None and (not isinstance(workers, int) or workers < 0):
            raise InputError(f"workers must be a whole number, got {workers!r}")
        if not isinstance(seed, int) or not 0 <= seed < 2**32:
            raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, got {seed!r}")
        if cache == "":
            raise InputError("cache must name a folder, or be null for the default")
        self.cache = Cache(
            default_cache_folder() if cache is None else Path(str(cache)).expanduser().absolute()
        )
        self.workers: int = min(cpu_count(), _MAX_AUTO_WORKERS) if workers is None else max(workers, 1)
        self.seed = seed
        self.batch_size = _checked_batch_size(batch_size)

    def batch_size_on(self, device: torch.device, asked: int | None = None, *, on_cpu: int = 1) -> int:
        """Most stages gain nothing on a CPU from more than one clip, which stays in its cache."""
        default = on_cpu if device.type == "cpu" else _DEVICE_BATCH
        return _checked_batch_size(asked) or self.batch_size or default

    def lanes_on(self, device: torch.device) -> int:
        """How many batches are worked on at a time."""
        return self.workers if device.type == "cpu" else min(self.workers, _DEVICE_LANES)

    def limit(self, cpus: int) -> None:
        """Use no more workers than so many cores, of a machine that is shared."""
        self.workers = max(min(self.workers, cpus), 1)


def _checked_batch_size(size: int | None) -> int | None:
    if size is not None and (type(size) is not int or size < 1):
        raise InputError(f"batch_size must be a whole number above 0, got {size!r}")
    return size


def pick_device(name: str) -> torch.device:
    """``auto`` is a GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    present += ["mps"] * torch.backends.mps.is_available()
    if ("cuda:0" if name == "cuda" else name) not in present:
        raise InputError(f"device {name!r} is not available; choose auto, {', '.join(present)}")
    return torch.device(name)
