"""Joining folds that were run apart into one run."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from action_mlp._util.errors import InputError
from action_mlp._util.files import replacing
from action_mlp.experiment.results import Results
from action_mlp.experiment.run_folder import CONFIG, FOLD, METRICS, MODEL, RunFolder


def merge(
    folders: Sequence[Path],
    out: Path,
    *,
    overwrite: bool = False,
    present: Callable[[Path], None] | None = None,
) -> dict[str, Any]:
    """Write to ``out`` the run whose folds are ``folders`` or their subfolders. Returns its metrics."""
    parts = _in_order({job: _read(job) for folder in folders for job in _jobs(folder)})
    if any(out.resolve() == job.resolve() for job in parts):
        raise InputError(f"{out} holds one of the folds; choose another folder with --out")
    first, results = next(iter(parts.items()))
    config = yaml.safe_load((first / CONFIG).read_text("utf-8")) | {"out": str(out), "fold": None}
    seconds: Counter[str] = Counter()
    for part in parts.values():
        seconds.update(part.facts["seconds"])
    extracted = sum(part.facts["clips"]["extracted"] for part in parts.values())
    clips = results.facts["clips"] | {"extracted": extracted}
    merged = replace(
        results,
        tested=[row for part in parts.values() for row in part.tested],
        timelines=[one for part in parts.values() for one in part.timelines],
        train_sizes={fold: size for part in parts.values() for fold, size in part.train_sizes.items()},
        facts=results.facts | {"fold": None, "seconds": dict(seconds), "clips": clips},
    )

    def copy_model(path: Path) -> None:
        with replacing(path) as partial:
            shutil.copyfile(first / MODEL, partial)

    command = results.facts["fingerprint"]
    return RunFolder(out, overwrite=overwrite, how_to_overwrite="--overwrite", command=command).write(
        merged,
        config_yaml=yaml.safe_dump(config, sort_keys=False, allow_unicode=True),
        save_model=copy_model if config["refit"] else None,
        then=present,
    )


def _jobs(folder: Path) -> list[Path]:
    candidates = (
        [folder] if (folder / FOLD).exists() else sorted(path.parent for path in folder.glob(f"*/{FOLD}"))
    )
    finished = [job for job in candidates if (job / METRICS).exists()]
    if not finished:
        raise InputError(f"{folder}: found no finished run of a single fold (one made with fold=N)")
    return finished


def _read(job: Path) -> Results:
    try:
        return Results.from_json((job / FOLD).read_text("utf-8"))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{job / FOLD}: is damaged; run that fold again with overwrite=true") from error


def _in_order(parts: dict[Path, Results]) -> dict[Path, Results]:
    """Refuses anything but each fold of one run, once."""
    first, reference = next(iter(parts.items()))
    jobs: dict[int, Path] = {}
    for job, part in parts.items():
        if part.facts["fingerprint"] != reference.facts["fingerprint"]:
            raise InputError(
                f"{first} and {job} differ in their settings, clips or folds: they are not one run"
            )
        index = part.facts["fold"]["index"]
        if jobs.setdefault(index, job) != job:
            raise InputError(f"{jobs[index]} and {job} both hold fold={index}")
    count = reference.facts["fold"]["count"]
    if missing := [str(index) for index in range(count) if index not in jobs]:
        raise InputError(f"the run has {count} folds, but fold={','.join(missing)} is missing or unfinished")
    return {jobs[index]: parts[jobs[index]] for index in range(count)}
