"""Writing files whole or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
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


@contextmanager
def replacing_together(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a folder to write to. If all goes well its files take the place of ``names``, or else none does.

    The last name is the first to go and the last to come, so it is there only beside a whole set.
    Nobody else may be writing to ``folder``.
    """
    staged = folder / ".writing"
    shutil.rmtree(staged, ignore_errors=True)  # a kill left it
    (staged / "old").mkdir(parents=True)
    moves: list[tuple[Path, Path]] = []
    try:
        yield staged
        moves += [(folder / name, staged / "old" / name) for name in names[::-1] if (folder / name).is_file()]
        moves += [(staged / name, folder / name) for name in names if (staged / name).exists()]
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in moves[::-1]:
            if target.exists() and not source.exists():
                target.replace(source)
        shutil.rmtree(staged, ignore_errors=True)  # not if the old files could not be put back
        raise
    shutil.rmtree(staged, ignore_errors=True)


def remove_partials(folder: Path) -> None:
    """For a folder that nobody else is writing to."""
    for path in [path for name in PARTIAL_NAMES for path in folder.glob(name)]:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
