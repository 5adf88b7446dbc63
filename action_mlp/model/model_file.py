"""The model file: safetensors with a JSON header. Reading one runs no code from it."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp._util.own_modules import find_modules_in
from action_mlp._util.tensor_files import UnreadableError, read_tensors, write_tensors
from action_mlp.classify.base import Classifier
from action_mlp.classify.one_each import OneEach
from action_mlp.core.clips import Label
from action_mlp.encode.base import Encoder
from action_mlp.extract.extraction import Extraction
from action_mlp.model.chain import Chain
from action_mlp.model.decision import Decision
from action_mlp.model.fingerprint import digest, tensors_digest
from action_mlp.model.stage_table import describe, is_built_in, rebuild
from action_mlp.model.timeline_settings import TimelineSettings
from action_mlp.model.trained_timeline import TrainedTimeline

FORMAT_VERSION = 2  # 1 had no decision, and gets the plain one
MAX_MODEL_BYTES = 8 << 30

_STAGES = {"extraction": Extraction, "encoder": Encoder, "classifier": Classifier, "decision": Decision}
_STAGES |= {"timeline": TrainedTimeline}  # only after training on intervals


@dataclass(frozen=True)
class StoredModel:
    chain: Chain
    classes: list[Label]
    fps: float | None
    timeline: TimelineSettings
    trained_on: list[str]


def write_model(path: Path, model: StoredModel) -> None:
    stages = {name: stage for name in _STAGES if (stage := getattr(model.chain, name)) is not None}
    tensors = {
        f"{name}.{key}": value for name, stage in stages.items() for key, value in stage.learnt().items()
    }
    content = {"stages": describe(stages), "classes": model.classes, "fps": model.fps}
    content |= {"timeline": asdict(model.timeline), "trained_on": model.trained_on}
    checksum = digest(content, tensors_digest(tensors))
    write_tensors(path, tensors, {"format_version": FORMAT_VERSION, "checksum": checksum, "model": content})


def read_model(path: Path, trusted_modules: Collection[str] = ()) -> StoredModel:
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    if trusted_modules:
        find_modules_in(Path.cwd())
    try:
        return _read(path, trusted_modules)
    except (UnreadableError, InputError) as error:
        raise InputError(f"{path}: cannot be loaded as a model: {error}") from error
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path}: needs the module {error.name!r}: install it, or add it to PYTHONPATH"
        ) from error
    except Exception as error:  # a constructor may raise anything at settings that it never wrote
        raise InputError(
            f"{path}: cannot be loaded as a model: its description is faulty ({error!r})"
        ) from error


def _read(path: Path, trusted_modules: Collection[str]) -> StoredModel:
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"it is larger than {MAX_MODEL_BYTES >> 30} GiB")
    tensors, header = read_tensors(path)
    if "format_version" not in header:
        raise InputError("it holds no model")
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"it has format {header['format_version']}, from a newer action_mlp; upgrade to read it"
        )
    content = header["model"]
    if digest(content, tensors_digest(tensors)) != header["checksum"]:
        raise InputError("it is damaged: its checksum does not match")
    stages: dict[str, Any] = rebuild(content["stages"], trusted_modules)
    for name, stage in stages.items():
        if not isinstance(stage, _STAGES[name]):
            raise InputError(f"its {name} is a stage of another kind")
    model = StoredModel(
        Chain(**stages),
        classes=content["classes"],
        fps=content["fps"],
        timeline=TimelineSettings(**content["timeline"]),
        trained_on=[str(mark) for mark in content["trained_on"]],
    )
    for key, tensor in tensors.items():
        if tensor.is_floating_point() and tensor.numel() and not all(map(math.isfinite, tensor.aminmax())):
            raise InputError(f"its array {key} holds values that are no numbers")
        name, _, inner = key.partition(".")
        stages[name].restore({inner: tensor.clone()})  # so that the file may be replaced while in use
    _require_sound(model)
    model.chain.class_count = len(model.classes)
    return model


def _require_sound(model: StoredModel) -> None:
    """Anyone can compute a checksum, so what it covers is checked too."""
    classes = model.classes
    if not isinstance(classes, list) or not all(isinstance(name, str | int) for name in classes):
        raise InputError("its classes are not a list of names")
    if len(set(classes)) < max(len(classes), 2):
        raise InputError("its classes are repeated, or fewer than two")
    model.timeline.require_known_background(classes)
    if model.fps is not None and not 0 < model.fps < math.inf:
        raise InputError(f"its frame rate is {model.fps}")
    _require_logits(model.chain.classifier, model.chain.decision.still, len(classes))
    if timeline := model.chain.timeline:
        timeline.require_sound(len(classes))
        _require_logits(timeline.classifier, timeline.still, len(timeline.choices))


def _require_logits(classifier: Classifier, still: Tensor | None, count: int) -> None:
    """Of ``count`` classes."""
    if still is not None and (still.shape != (count,) or still.dtype != torch.bool):
        raise InputError("its still classes do not fit its classes")
    if isinstance(classifier, OneEach):
        for member in classifier.members:
            _require_logits(member, None, 2)
        sizes = {len(classifier.members), len(classifier.thresholds)}
    else:
        sizes = {len(getattr(classifier, "bias", ())) if is_built_in(type(classifier)) else count}
    if wrong := sizes - {count}:
        raise InputError(f"it names {count} classes, but its classifier has {wrong.pop()}")
