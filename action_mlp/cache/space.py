"""The cache's disk space: its limit, which entries running processes need, and removing the others."""

import math
import os
import time
import uuid
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from action_mlp._util.errors import InputError
from action_mlp._util.files import PARTIAL_NAMES, remove_partials, write_text

DEFAULT_LIMIT_GB = 50.0
KINDS = ("features", "fitted", "sketches")

_ENTRY_NAME = "[0-9a-f]" * 64 + ".safetensors"  # the folder may hold other files, which are not ours
_LONGEST_WRITE_S = 3600


class Lease:
    """Keeps entries from eviction until it is garbage, or its process ends in any way.

    It is a list of keys on disk, beside a lock that the operating system frees with the process.
    """

    def __init__(self, path: Path, keys: Iterable[str]) -> None:
        lock = FileLock(path, thread_local=False)
        lock.acquire()
        weakref.finalize(self, _end_lease, lock)
        write_text(path.with_suffix(".keys"), "\n".join(keys), durable=False)


def _end_lease(lock: BaseFileLock) -> None:
    path = Path(lock.lock_file)
    path.with_suffix(".keys").unlink(missing_ok=True)
    lock.release()
    path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Usage:
    entries: int
    size_bytes: int


@dataclass(frozen=True)
class CacheSpace:
    folder: Path

    @property
    def limit_gb(self) -> float:
        """Kept in the folder, so that all who share the cache agree on it."""
        path = self.folder / "limit_gb"
        try:
            return _checked_limit(float(path.read_text("utf-8")))
        except FileNotFoundError:
            return DEFAULT_LIMIT_GB
        except ValueError as error:
            raise InputError(f"{path}: must hold a number of GB, 0 or more") from error

    def set_limit(self, gb: float) -> None:
        write_text(self.folder / "limit_gb", f"{_checked_limit(gb)}\n")

    def lease(self, keys: Iterable[str]) -> Lease:
        """The entries need not exist yet."""
        with self._exclusive():
            return Lease(self.folder / "leases" / f"{uuid.uuid4().hex}.lease", keys)

    def trim(self, limit_gb: float | None = None) -> Usage:
        """Remove what killed runs left, and the longest unused entries over the limit. Returns the rest."""
        limit = 1e9 * (self.limit_gb if limit_gb is None else limit_gb)
        with self._exclusive():
            in_use, since = self._leased()
            for name in PARTIAL_NAMES:
                for path, status in self._files(name).items():
                    if status.st_mtime < max(since, time.time() - _LONGEST_WRITE_S):  # writers hold leases
                        path.unlink(missing_ok=True)
            entries = self._files(_ENTRY_NAME)
            size = sum(status.st_size for status in entries.values())
            for path in sorted(entries, key=lambda path: entries[path].st_atime):
                if size > limit and path.stem not in in_use:
                    with suppress(PermissionError):  # another user's or, on Windows, open somewhere
                        path.unlink(missing_ok=True)
                        size -= entries.pop(path).st_size
        return Usage(len(entries), size)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Within it, no other lease begins, and all that exist are of running processes."""
        (self.folder / "leases").mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / "leases" / "lock").acquire()
        except (OSError, NotImplementedError) as error:
            raise OSError(
                f"the cache in {self.folder} cannot be locked ({error}); "
                "set cache= to a folder of yours on a disk with file locks, such as a local one"
            ) from error
        with held:
            self._end_dead_leases()
            yield

    def _end_dead_leases(self) -> None:
        for path in (self.folder / "leases").glob("*.lease"):
            with suppress(Timeout, PermissionError):  # it is held, or is another user's and cannot be tried
                lock = FileLock(path)
                lock.acquire(blocking=False)
                _end_lease(lock)
        remove_partials(self.folder / "leases")

    def _leased(self) -> tuple[set[str], float]:
        """The keys in use, and when the oldest lease began."""
        keys: set[str] = set()
        since = time.time()
        for listing in (self.folder / "leases").glob("*.keys"):
            with suppress(FileNotFoundError):
                keys.update(listing.read_text("utf-8").split())
                since = min(since, listing.stat().st_mtime)
        return keys, since

    def _files(self, name: str) -> dict[Path, os.stat_result]:
        found = {}
        for path in (path for kind in KINDS for path in (self.folder / kind).glob(f"??/{name}")):
            with suppress(FileNotFoundError):
                found[path] = path.stat()
        return found


def _checked_limit(gb: float) -> float:
    if math.isnan(gb) or gb < 0:
        raise InputError(f"the cache's limit must be 0 GB or more, got {gb}")
    return gb
