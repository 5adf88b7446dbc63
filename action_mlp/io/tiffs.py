"""TIFF files, of which FFmpeg reads neither further pages nor floats."""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    IMAGEDESCRIPTION,
    IMAGELENGTH,
    IMAGEWIDTH,
    ImageFileDirectory_v2,
)

from action_mlp._util.errors import VideoError
from action_mlp.io.containers import require_size

TIFF_SUFFIXES = (".tif", ".tiff")

_KIND_TAG = 254  # its lowest bit marks a thumbnail
_BIG_TIFF = 43
_FAILURES = OSError, SyntaxError, ValueError, TypeError, EOFError, KeyError, struct.error, cv2.error


class Page(NamedTuple):
    number: int
    deep: bool  # more than Pillow holds: doubles, or colour of over 8 bits


def is_stack(path: Path) -> bool:
    """Whether it is a TIFF file of several pages, thumbnails aside."""
    if path.suffix.lower() in TIFF_SUFFIXES and path.is_file():
        with suppress(VideoError):
            return len(list(islice(pages_of(path), 2))) > 1
    return False


def pages_of(path: Path) -> Iterator[Page]:
    with _naming_errors(path), path.open("rb") as file:
        header, size, seen = file.read(16), path.stat().st_size, set()
        tags = ImageFileDirectory_v2(header if _BIG_TIFF in header[2:4] else header[:8])
        for number in count():
            if not tags.next or tags.next in seen:
                break
            if tags.next >= size:
                raise VideoError(path, f"is cut short: it ends before page {number + 1}")
            seen.add(tags.next)
            file.seek(tags.next)
            tags.load(file)
            if not number:
                declared = re.search(r"^images=(\d+)", str(tags.get(IMAGEDESCRIPTION)), re.MULTILINE)
            if not number or not tags.get(_KIND_TAG, 0) & 1:
                require_size(path, tags[IMAGEWIDTH], tags[IMAGELENGTH])
                bits = tags.get(BITSPERSAMPLE, (1,))
                yield Page(number, bits[0] > (8 if len(bits) > 1 else 32))
        if not number:
            raise VideoError(path, "has no frames")
        if declared and int(declared[1]) > number:  # as ImageJ writes stacks of over 4 GB
            raise VideoError(path, f"lists {number} of its {declared[1]} pages; save it as a BigTIFF")


def read_pages(path: Path) -> Iterator[np.ndarray | VideoError]:
    """Each page as ``(H, W)`` or ``(H, W, 3)`` RGB, with the values that it holds; or its error."""
    with ExitStack() as files:
        stack = None
        for page in pages_of(path):
            try:
                with _naming_errors(path):
                    if page.deep:
                        pixels = _deep_page(path, page.number)
                    else:
                        stack = stack or files.enter_context(Image.open(path))
                        stack.seek(page.number)
                        pixels = np.array(
                            stack if stack.mode.startswith(("I", "F")) else stack.convert("RGB")
                        )
                yield pixels
            except VideoError as error:
                yield error


def _deep_page(path: Path, number: int) -> np.ndarray:
    data = np.memmap(path, mode="r")  # OpenCV cannot open every name on Windows
    (pixels,) = cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, range=(number, number + 1))[1]
    return pixels[..., 2::-1] if pixels.ndim == 3 else pixels


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except VideoError:
        raise
    except _FAILURES as error:
        why = getattr(error, "strerror", None) or "it is damaged"
        raise VideoError(path, f"cannot be read as a TIFF ({why})") from error
