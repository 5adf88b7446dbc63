"""The model file: safetensors with a JSON header. Reading one runs no code from it."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from action_mlp.classify.base import Classifier
from action_mlp.data.source import Label
from action_mlp.encode.base import Encoder
from action_mlp.errors import InputError
from action_mlp.extraction import Extraction
from action_mlp.fingerprint import digest, tensors_digest
from action_mlp.stage_table import describe, rebuild
from action_mlp.tensor_files import UnreadableError, read_tensors, write_tensors

FORMAT_VERSION = 1
_STAGES = ("extraction", "encoder", "classifier")


@dataclass(frozen=True)
class StoredModel:
    extraction: Extraction
    encoder: Encoder
    classifier: Classifier
    classes: list[Label]
    fps: float | None


def write_model(path: Path, model: StoredModel) -> None:
    stages = {name: getattr(model, name) for name in _STAGES}
    tensors = {
        f"{name}.{key}": value for name, stage in stages.items() for key, value in stage.learnt().items()
    }
    content = {"stages": describe(stages), "classes": model.classes, "fps": model.fps}
    checksum = digest(content, tensors_digest(tensors))
    write_tensors(path, tensors, {"format_version": FORMAT_VERSION, "checksum": checksum, "model": content})


def read_model(path: Path, trusted_modules: Collection[str] = ()) -> StoredModel:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    try:
        return _read(path, trusted_modules)
    except (UnreadableError, InputError) as error:
        raise InputError(f"{path}: cannot be loaded as a model: {error}") from error
    except (KeyError, TypeError, AttributeError, ImportError) as error:
        raise InputError(
            f"{path}: cannot be loaded as a model: its description is faulty ({error!r})"
        ) from error


def _read(path: Path, trusted_modules: Collection[str]) -> StoredModel:
    tensors, header = read_tensors(path)
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"it has format {header['format_version']}, from a newer action_mlp; upgrade to read it"
        )
    content = header["model"]
    if digest(content, tensors_digest(tensors)) != header["checksum"]:
        raise InputError("it is damaged: its checksum does not match")
    stages: dict[str, Any] = rebuild(content["stages"], trusted_modules)
    for key, tensor in tensors.items():
        name, _, inner = key.partition(".")
        stages[name].restore({inner: tensor.clone()})  # so that the file may be replaced while in use
    return StoredModel(**stages, classes=content["classes"], fps=content["fps"])
