"""The cache of feature sets and fitted stages. Entries are written whole and never changed."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import Tensor

from action_mlp.features import ClipInfo, FeatureSet
from action_mlp.stage import Stage
from action_mlp.tensor_files import UnreadableError, read_tensors, write_tensors


def default_cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "action_mlp")


@dataclass(frozen=True)
class Cache:
    folder: Path

    def read_set(self, key: str) -> tuple[FeatureSet, ClipInfo] | None:
        """An entry, or ``None`` if it is missing or damaged."""
        try:
            tensors, header = read_tensors(self._path("features", key))
        except UnreadableError:
            return None
        channels = {name: tensors[f"channel/{name}"] for name in header["channels"]}
        columns = {name: tensors[f"column/{name}"] for name in header["columns"]}
        return FeatureSet(tensors["frame"], tensors["xy"], channels, columns), ClipInfo(**header["info"])

    def require_set(self, key: str) -> tuple[FeatureSet, ClipInfo]:
        entry = self.read_set(key)
        if entry is None:
            raise OSError(f"the cache in {self.folder} lost an entry while it was in use; run again")
        return entry

    def write_set(self, key: str, rows: FeatureSet, info: ClipInfo) -> None:
        tensors = {"frame": rows.frame, "xy": rows.xy}
        tensors |= _prefixed("channel", rows.channels) | _prefixed("column", rows.columns)
        header = {"info": asdict(info), "channels": list(rows.channels), "columns": list(rows.columns)}
        write_tensors(self._path("features", key), tensors, header)

    def fit(self, key: str, stage: Stage, fit: Callable[[], None]) -> None:
        """Give ``stage`` what it learnt under this key before, or else call ``fit`` and keep that."""
        path = self._path("fitted", key)
        try:
            stage.restore(read_tensors(path)[0])
        except UnreadableError:
            inner = set(stage.learnt())  # of stages inside it, which have entries of their own
            fit()
            write_tensors(
                path, {name: value for name, value in stage.learnt().items() if name not in inner}, {}
            )

    def _path(self, kind: str, key: str) -> Path:
        return self.folder / kind / key[:2] / f"{key}.safetensors"


def _prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": values for name, values in tensors.items()}
