"""Writing files whole or not at all."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_NAMES = (f".{'?' * 32}.partial", ".tmp??????")  # what a kill can leave: ours, and safetensors'

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write to, which becomes ``path`` in one step if all goes well.

    A ``durable`` file reaches the disk first, so that a power cut cannot leave half of it either.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == str(partial):
            raise OSError(f"{path}: cannot be written ({error.strerror})") from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """For a folder that nobody else is writing to."""
    for path in [path for name in PARTIAL_NAMES for path in folder.glob(name)]:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
