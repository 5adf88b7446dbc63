"""The cache of feature sets, sketches and fitted stages. Entries are written whole, with a checksum."""

from __future__ import annotations  # so that `inspect` needs none of the late imports

import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from xxhash import xxh3_64

from action_mlp._util.tensor_files import UnreadableError, read_tensors, write_tensors
from action_mlp.core.features import ClipInfo, FeatureSet, Tracks
from action_mlp.core.stage import Stage

if TYPE_CHECKING:
    from action_mlp.cache.space import CacheSpace

_LAYOUT = 3  # of an entry; one of another layout fails its checksum, and is made again
_BYTES_BETWEEN_TRIMS = 1 << 30  # a trim visits every entry


def default_cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "action_mlp")


@dataclass
class Cache:
    folder: Path
    _untrimmed_bytes: int = field(default=_BYTES_BETWEEN_TRIMS, init=False, repr=False, compare=False)

    @property
    def space(self) -> CacheSpace:
        from action_mlp.cache.space import CacheSpace  # predicting needs no locks

        return CacheSpace(self.folder)

    def read_set(self, key: str) -> tuple[FeatureSet, ClipInfo] | None:
        """An entry, or ``None`` if it is missing or damaged."""
        if (entry := self.read("features", key)) is None:
            return None
        tensors, header = entry
        channels = {name: tensors[f"channel/{name}"] for name in header["channels"]}
        columns = {name: tensors[f"column/{name}"] for name in header["columns"]}
        kind = Tracks if header["tracks"] else FeatureSet
        return kind(tensors["frame"], tensors["xy"], channels, columns), ClipInfo(**header["info"])

    def require_set(self, key: str) -> tuple[FeatureSet, ClipInfo]:
        entry = self.read_set(key)
        if entry is None:
            raise OSError(f"the cache in {self.folder} lost an entry while it was in use; run again")
        return entry

    def write_set(self, key: str, rows: FeatureSet, info: ClipInfo) -> int:
        """Returns the bytes written."""
        tensors = {"frame": rows.frame, "xy": rows.xy}
        tensors |= _prefixed("channel", rows.channels) | _prefixed("column", rows.columns)
        header = {"info": asdict(info), "channels": list(rows.channels), "columns": list(rows.columns)}
        return self.write("features", key, tensors, header | {"tracks": isinstance(rows, Tracks)})

    def fit(self, key: str, stage: Stage, fit: Callable[[], None]) -> None:
        """Give ``stage`` what it learnt under this key before, or else call ``fit`` and keep that."""
        if entry := self.read("fitted", key):
            stage.restore(entry[0])
            return
        inner = set(stage.learnt())  # of stages inside it, which have entries of their own
        fit()
        self.write("fitted", key, {k: value for k, value in stage.learnt().items() if k not in inner}, {})

    def read(self, kind: str, key: str) -> tuple[dict[str, Tensor], Any] | None:
        path = self._path(kind, key)
        try:
            tensors, header = read_tensors(path)
        except UnreadableError:
            return None
        if not isinstance(header, dict) or header.pop("checksum", None) != _checksum(key, tensors, header):
            return None
        with suppress(OSError):  # eviction goes by access time, which many disks do not keep themselves
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
        return tensors, header

    def write(self, kind: str, key: str, tensors: Mapping[str, Tensor], header: dict[str, Any]) -> int:
        if self._untrimmed_bytes >= _BYTES_BETWEEN_TRIMS:  # so also before the first write
            self._untrimmed_bytes = 0
            self.space.trim()
        checked = header | {"checksum": _checksum(key, tensors, header)}
        try:
            write_tensors(self._path(kind, key), tensors, checked, durable=False)
        except OSError:
            if self.read(kind, key) is None:  # else another run made it, and on Windows may have it open
                raise
        size = sum(tensor.nbytes for tensor in tensors.values())
        self._untrimmed_bytes += size
        return size

    def _path(self, kind: str, key: str) -> Path:
        return self.folder / kind / key[:2] / f"{key}.safetensors"


def _checksum(key: str, tensors: Mapping[str, Tensor], header: Any) -> int:
    """A hash that is fast enough to check at every read."""
    names = sorted(tensors)
    layout = [(name, str(tensors[name].dtype), tensors[name].shape) for name in names]
    checksum = xxh3_64(json.dumps([_LAYOUT, key, layout, header]).encode())
    for name in names:
        if tensors[name].numel():
            flat = tensors[name].detach().cpu().contiguous().as_strided([tensors[name].numel()], [1])
            checksum.update(flat.view(torch.uint8).numpy().data)
    return checksum.intdigest()


def _prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": values for name, values in tensors.items()}
