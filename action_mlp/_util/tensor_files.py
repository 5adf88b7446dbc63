"""Tensors with a JSON header in one safetensors file: the form of models and cache entries."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from action_mlp._util.files import replacing

MAX_HEADER_BYTES = 8 << 20

_HEADER_KEY = "action_mlp"
_BACKEND = "pread" if os.name == "nt" else "mmap"  # Windows neither replaces nor removes a mapped file


class UnreadableError(Exception):
    """The file is missing, damaged or not one of ours."""


def write_tensors(path: Path, tensors: Mapping[str, Tensor], header: Any, *, durable: bool = True) -> None:
    own = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # Safetensors refuses tensors that share memory. Copying all would double a large model's.
    users = Counter(tensor.untyped_storage().data_ptr() for tensor in own.values())
    own |= {name: t.clone() for name, t in own.items() if users[t.untyped_storage().data_ptr()] > 1}
    with replacing(path, durable=durable) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # safetensors would leave the file readable by its owner alone
        try:
            save_file(own, partial, metadata={_HEADER_KEY: json.dumps(header)})
        except SafetensorError as error:
            raise OSError(f"{path}: cannot be written ({error})") from error
        partial.chmod(mode)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors, which are mapped and not yet read except on Windows, and the header."""
    try:
        with path.open("rb") as start:
            if int.from_bytes(start.read(8), "little") > MAX_HEADER_BYTES:
                raise UnreadableError(
                    f"it is no safetensors file, or its header is over {MAX_HEADER_BYTES >> 20} MiB"
                )
        with safe_open(path, "pt", backend=_BACKEND) as file:
            metadata = file.metadata() or {}
            if _HEADER_KEY not in metadata:
                raise UnreadableError("it was not written by action_mlp")
            return {name: file.get_tensor(name) for name in file.offset_keys()}, json.loads(
                metadata[_HEADER_KEY]
            )
    except (OSError, SafetensorError, ValueError, RuntimeError) as error:
        raise UnreadableError(str(error)) from error
