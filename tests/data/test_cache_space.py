import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from action_mlp import Clip
from action_mlp._util import tensor_files
from action_mlp._util.files import write_text
from action_mlp.cache import filling
from action_mlp.cache.store import Cache
from action_mlp.cache.work import Work
from action_mlp.cli import main
from action_mlp.core.features import ClipInfo, FeatureSet
from action_mlp.core.stage import Stage
from tests import tiny

ROWS = FeatureSet(torch.arange(50), torch.ones(50, 2), {"a": torch.ones(50, 8).half()})
INFO = ClipInfo(50, 25.0, 4, 4)
A, B, C = (letter * 64 for letter in "abc")


def filled(folder):
    cache = Cache(folder)
    for age, key in enumerate((C, B, A)):
        cache.write_set(key, ROWS, INFO)
        os.utime(next(folder.rglob(f"{key}.*")), (1e9 - age, 1e9))
    return cache


def kept(cache):
    return sorted(path.stem for path in cache.folder.glob("features/*/*.safetensors"))


def fill(cache, clips):
    return filling.fill_cache(
        tiny.unfitted().extraction, clips, Work(cache=cache.folder, workers=1), torch.device("cpu")
    )


@given(st.floats(0, 0.999), st.integers(0, 7))
def test_a_changed_bit_anywhere_never_gives_other_rows(tmp_path_factory, where, bit):
    cache = Cache(tmp_path_factory.mktemp("cache"))
    cache.write_set(A, ROWS, INFO)
    (path,) = cache.folder.rglob("*.safetensors")
    data = bytearray(path.read_bytes())
    data[int(where * len(data))] ^= 1 << bit
    path.write_bytes(data)

    assert cache.read_set(A) is None


def test_a_fitted_stage_with_damaged_bytes_is_fitted_again(tmp_path):
    def learnt(value):
        stage = Stage()
        Cache(tmp_path).fit(A, stage, lambda: stage.register_buffer("value", torch.tensor(value)))
        return stage.value.item()

    assert (learnt(1), learnt(2)) == (1, 1)
    (path,) = tmp_path.rglob("*.safetensors")
    path.write_bytes(path.read_bytes()[:-1] + b"\1")
    assert learnt(3) == 3


def test_the_entry_unused_for_longest_goes_first_when_the_next_run_writes(tmp_path):
    cache = filled(tmp_path)
    cache.read_set(A)
    cache.space.set_limit(cache.space.trim().size_bytes * 0.9e-9)

    Cache(tmp_path).write_set("d" * 64, ROWS, INFO)

    assert kept(cache) == [A, C, "d" * 64]


def test_another_process_keeps_its_entries_until_it_is_killed(tmp_path):
    cache = filled(tmp_path)
    script = f"""
from pathlib import Path
from action_mlp.cache.space import CacheSpace
lease = CacheSpace(Path({str(tmp_path)!r})).lease([{B!r}])
input("leased\\n")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        cache.space.trim(0)
        assert kept(cache) == [B]
        other.kill()
    cache.space.trim(0)

    assert kept(cache) == []
    assert not list(tmp_path.glob("leases/*.*"))


def test_clearing_spares_a_live_source_and_files_that_are_not_entries(tmp_path, capsys):
    cache = filled(tmp_path)
    write_text(tmp_path / "features/aa/mine.safetensors", "")
    source = fill(cache, [Clip(tiny.sliding("down", 1), 25)]).source[:1]

    main(["cache", "--cache", str(tmp_path), "--clear"])
    assert len(source[0]["points"]) > 0
    assert "3 entries in use" in capsys.readouterr().out
    del source
    main(["cache", "--cache", str(tmp_path), "--clear", "--limit-gb", "7"])

    assert (kept(cache), cache.space.limit_gb) == (["mine"], 7)


def test_a_killed_runs_partial_file_goes_and_a_running_ones_stays(tmp_path):
    cache = filled(tmp_path)
    stale, growing = (tmp_path / "features/aa" / f".{digit * 32}.partial" for digit in "01")
    stale.touch()
    os.utime(stale, (stale.stat().st_mtime - 5,) * 2)
    lease = cache.space.lease([])
    growing.touch()

    cache.space.trim()

    assert (stale.exists(), growing.exists()) == (False, True)
    del lease


@pytest.mark.parametrize(("free_bytes", "entries"), [(1e6, 0), (100e6 + 100, 2)])
def test_too_little_space_is_refused_at_once_or_from_the_first_clips(
    tmp_path, monkeypatch, free_bytes, entries
):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free_bytes))
    monkeypatch.setattr(filling, "_CLIPS_BEFORE_FORECAST", 2)

    with pytest.raises(OSError, match=r"needs about .* MB free"):
        fill(Cache(tmp_path), [Clip(tiny.sliding("down", person), 25) for person in range(4)])

    assert len(kept(Cache(tmp_path))) == 2 * entries  # each with its backdrop


def test_a_cache_without_locks_is_named(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)

    with pytest.raises(OSError, match=rf"cache in {tmp_path} cannot be locked.*cache="):
        Cache(tmp_path).write_set(A, ROWS, INFO)


def test_an_entry_that_is_open_elsewhere_on_windows_is_neither_replaced_nor_removed(tmp_path, monkeypatch):
    def in_use(path, *_, **__):
        raise PermissionError(errno.EACCES, "in use", str(path))

    cache, unlink = filled(tmp_path), Path.unlink
    monkeypatch.setattr(Path, "replace", in_use)
    monkeypatch.setattr(
        Path, "unlink", lambda path, **how: (in_use if path.stem == A else unlink)(path, **how)
    )

    cache.write_set(A, ROWS, INFO)
    with pytest.raises(OSError, match="cannot be written"):
        cache.write_set("d" * 64, ROWS, INFO)

    assert (cache.space.trim(0).entries, kept(cache)) == (1, [A])


def test_what_is_read_as_on_windows_leaves_no_file_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(tensor_files, "_BACKEND", "pread")

    rows, _ = filled(tmp_path).read_set(A)

    assert torch.equal(rows.frame, ROWS.frame)
    assert not [
        part for part in psutil.Process().memory_maps() if A in part.path and str(tmp_path) in part.path
    ]


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_text(tmp_path / "table.csv", "old")
    monkeypatch.setattr(os, "fsync", full)

    with pytest.raises(OSError, match=r"table\.csv: cannot be written \(No space"):
        write_text(tmp_path / "table.csv", "new")

    assert list(map(Path.read_text, tmp_path.iterdir())) == ["old"]


def test_a_trim_spares_a_sketch_that_is_being_written(tmp_path, monkeypatch):
    cache, save = Cache(tmp_path), tensor_files.save_file

    def save_and_trim(*args, **kwargs):
        save(*args, **kwargs)
        cache.space.trim()  # as another thread does before its first write

    monkeypatch.setattr(tensor_files, "save_file", save_and_trim)

    sketches = filling.sketches_of([Clip(torch.zeros(3, 3, 16, 16, dtype=torch.uint8), 25)], cache)

    assert len(sketches[0].thumbnails) == 3
