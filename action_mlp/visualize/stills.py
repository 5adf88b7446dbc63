"""A few frames of a video as small pictures for a page."""

import base64
import io
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from action_mlp.io.video import decode

log = logging.getLogger(__name__)


MAX_SECONDS = 10.0  # of decoding; only long or large recordings take that long


@contextmanager
def dispensable(video: object) -> Iterator[None]:
    """Whatever goes wrong with a picture, the page is made without it."""
    try:
        yield
    except Exception as error:
        log.warning("The report has no picture of %s: %s", video, getattr(error, "cause", error))


def pictures_of[Key](
    wanted: Mapping[Key, tuple[Path, int]], make: Callable[[Key, Tensor], Image.Image]
) -> dict[Key, Image.Image]:
    """Make a picture of each wanted ``(3, H, W)`` frame that can be read in time. A file is decoded once."""
    by_file: dict[Path, dict[int, list[Key]]] = defaultdict(lambda: defaultdict(list))
    for key, (path, index) in wanted.items():
        by_file[path][index].append(key)
    pictures: dict[Key, Image.Image] = {}
    deadline = time.monotonic() + MAX_SECONDS
    for path, keys in by_file.items():
        with dispensable(path):
            for index, piece in zip(range(max(keys) + 1), decode(path), strict=False):
                if time.monotonic() > deadline:
                    log.warning("The report lacks some pictures: their videos take too long to decode")
                    return pictures
                pictures |= {key: make(key, piece.frames[0]) for key in keys.get(index, ())}
    return pictures


def to_image(rgb: Tensor) -> Image.Image:
    """From ``(3, H, W)`` uint8."""
    return Image.fromarray(rgb.permute(1, 2, 0).cpu().numpy())


def strip_uri(tiles: list[Image.Image]) -> str:
    """Pictures of one size, side by side, as a JPEG inside a URI."""
    data = io.BytesIO()
    Image.fromarray(np.hstack([np.asarray(tile) for tile in tiles])).save(
        data, "JPEG", quality=75, optimize=True
    )
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
