"""Writing each clip's descriptors or encoded vectors as a NumPy archive, with an index."""

import csv
import io
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp._util.files import replacing, write_text
from action_mlp._util.text import as_text
from action_mlp._util.threads import map_threads
from action_mlp.cache.filling import fill_cache
from action_mlp.cache.targets import warn_of
from action_mlp.core.clips import Segment
from action_mlp.core.features import Features
from action_mlp.data.clip_module import ClipDataModule
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.layouts import find_videos
from action_mlp.data.modules import FolderDataModule
from action_mlp.extract.time_scale import in_context
from action_mlp.io.video import VIDEO_SUFFIXES
from action_mlp.model.stage_table import describe
from action_mlp.recognizer import ActionRecognizer

log = logging.getLogger(__name__)

INDEX, STAGES, ARRAYS = "index.csv", "stages.json", "arrays"
_COLUMNS = (
    "file",
    "path",
    "label",
    "group",
    "test",
    "frame_count",
    "frame_step",
    "fps",
    "height",
    "width",
    "note",
)
_DIGITS = 6


def require_room(folder: Path, *, overwrite: bool) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file; choose a folder")
    held = next((name for name in (INDEX, STAGES, ARRAYS) if (folder / name).exists()), None)
    if held and not overwrite:
        raise InputError(f"{folder} already holds {held}; choose another folder, or add --overwrite")


def clips_of(data: ClipDataModule) -> list[LabelledClip]:
    """The data set's clips. One video, or videos that lie in no class's folder, get an empty label."""
    if type(data) is FolderDataModule and data.test_root is None:
        if data.root.is_file() and data.root.suffix.lower() in VIDEO_SUFFIXES:
            return [LabelledClip(Segment(data.root), "")]
        videos = find_videos(data.root) if data.root.is_dir() else []
        if videos and all(path.parent == data.root for path in videos):
            return [LabelledClip(Segment(path), "") for path in videos]
    data.setup()
    return data.clips


def export(model: ActionRecognizer, clips: Sequence[LabelledClip], folder: Path, *, encoded: bool) -> None:
    """One clip a worker is in memory at a time. The index comes last, and so marks a finished export."""
    videos = [clip.video for clip in clips]
    filled = fill_cache(model.extraction, videos, model.work, model.device)
    readable, source = [i for i in range(len(clips)) if i not in filled.broken], filled.source
    if not readable:
        raise InputError("none of the videos could be read")
    problems = [model.chain.obstacle(clip.problem) for clip in source.clips]
    warn_of([videos[i] for i in readable], problems)
    if encoded:
        source = model.encodable(source)
    for old in (folder / INDEX, *(folder / ARRAYS).glob(f"{'[0-9]' * _DIGITS}.npz")):
        old.unlink(missing_ok=True)

    def write(at: int) -> dict[str, Any]:
        clip = source.clips[at]
        step = model.extraction.preprocess.frame_step(clip.info.fps)
        row = {**asdict(clip.info), "frame_step": step, "note": problems[at]}
        if encoded and problems[at]:
            return row
        features, name = source[at], f"{ARRAYS}/{readable[at]:0{_DIGITS}}.npz"
        tensors = _vectors(model, features) if encoded else _descriptors(features)
        arrays: dict[str, Any] = {key: values.cpu().numpy() for key, values in tensors.items()}
        if not encoded:
            clock = model.extraction.preprocess.clock_of(in_context(model.extraction, videos[readable[at]]))
            arrays["times_s"] = np.array([clock.seconds(frame) for frame in range(clip.info.frame_count)])
        with replacing(folder / name) as partial, partial.open("wb") as file:
            (np.savez_compressed if encoded else np.savez)(file, **arrays)  # vectors are often mostly zeros
        return {**row, "file": name}

    rows = dict(zip(readable, map_threads(write, range(len(source)), model.work.workers), strict=True))
    text = io.StringIO()
    table = csv.DictWriter(text, _COLUMNS, lineterminator="\n", extrasaction="ignore")
    table.writeheader()
    for i, clip in enumerate(clips):
        row = rows.get(i) or {"note": filled.broken[i]}
        row |= {"path": clip.video, "label": clip.label, "group": clip.group, "test": int(clip.test)}
        table.writerow({name: as_text(value) for name, value in row.items()})
    stages = {"extraction": model.extraction} | ({"encoder": model.encoder} if encoded else {})
    write_text(folder / STAGES, json.dumps(describe(stages), indent=2) + "\n")
    write_text(folder / INDEX, text.getvalue())
    log.info("Wrote %d of %d clips to %s", sum("file" in row for row in rows.values()), len(clips), folder)


def _descriptors(features: Features) -> dict[str, Tensor]:
    return {
        f"{name}/{key}": values
        for name, rows in features.sets.items()
        for key, values in {"frame": rows.frame, "xy": rows.xy, **rows.channels, **rows.columns}.items()
    }


def _vectors(model: ActionRecognizer, features: Features) -> dict[str, Tensor]:
    return {block.name: block.values.to_dense() for block in model.chain.encode([features]).blocks}
