"""Digests that change whenever a result could."""

import errno
import functools
import hashlib
import inspect
import json
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from action_mlp._util.errors import VideoError
from action_mlp.core.stage import Stage
from action_mlp.io.image_folders import frame_files
from action_mlp.model.stage_table import describe, is_built_in


def digest(*parts: Any) -> str:
    """Of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """Of a file's bytes, or of the frames of a folder of numbered images. Names do not count."""
    if path.is_dir():
        try:
            return digest([file_digest(file) for file in frame_files(path)])
        except VideoError as error:  # one kind of error for whatever cannot be opened
            raise OSError(errno.EISDIR, f"it {error.cause}", str(path)) from error
    if not path.is_file() and path.exists():  # a pipe or a device may never end
        raise OSError(errno.EINVAL, "it is not a regular file", str(path))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tensors_digest(tensors: Mapping[str, Tensor]) -> str:
    def of(tensor: Tensor) -> tuple[str, list[int], str]:
        data = tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
        return str(tensor.dtype), list(tensor.shape), hashlib.sha256(data.data).hexdigest()

    return digest({name: of(tensor) for name, tensor in tensors.items()})


def recipe_digest(stage: Stage) -> str:
    """Of the settings and the code of a stage and of those inside it."""
    return digest(describe(stage), [_code(type(part)) for part in stage.modules() if isinstance(part, Stage)])


def stage_digest(stage: Stage) -> str:
    """Of a stage's recipe and of all that it has learnt."""
    return digest(recipe_digest(stage), tensors_digest(stage.state_dict()))


def _code(kind: type[Stage]) -> object:
    if is_built_in(kind):
        return kind.version
    bases: list[Any] = [base for base in kind.__mro__ if issubclass(base, Stage)]
    return kind.version, [_source(base) for base in bases]


@functools.cache
def _source(kind: type) -> str:
    try:
        return inspect.getsource(sys.modules[kind.__module__])
    except KeyError, OSError, TypeError:  # typed into a notebook: reused only while this class lives
        return uuid.uuid4().hex
