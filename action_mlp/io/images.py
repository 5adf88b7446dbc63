"""Reading a folder of numbered images, or the pages of a TIFF stack, as a video."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from action_mlp._util.errors import VideoError
from action_mlp.core.clips import Picture
from action_mlp.io.containers import LARGEST, opened
from action_mlp.io.damage import noting_damage
from action_mlp.io.display import Display, as_rgb, scaling_for
from action_mlp.io.image_folders import frame_files
from action_mlp.io.streams import Decoder
from action_mlp.io.tiffs import TIFF_SUFFIXES, is_stack, pages_of, read_pages

Read = Callable[
    [], np.ndarray | VideoError
]  # an image with the values that it holds, or what is wrong with it


def holds_images(path: Path) -> bool:
    """Whether :class:`ImageReader` is the one to read it."""
    return os.path.isdir(path) or path.suffix.lower() in TIFF_SUFFIXES  # noqa: PTH112  # Path's raises on long names


class ImageReader:
    """Images as pictures at one rate, all of the first one's size. A damaged one repeats the one before."""

    def __init__(self, path: Path, fps: float) -> None:
        self.path, self.fps = path, fps
        self.files = frame_files(path) if os.path.isdir(path) else None  # noqa: PTH112
        self.count = len(self.files or list(pages_of(path)))

    def times_s(self) -> list[float]:
        return [i / self.fps for i in range(self.count)]

    def pictures(self) -> Iterator[Picture]:
        if (first := next(self._readable(), None)) is None:
            raise self._refusal(self.files[0] if self.files else self.path)
        latest = first
        deep = (image for image in self._readable() if image.dtype != np.uint8)
        scaling = None if first.dtype == np.uint8 else scaling_for(deep)

        def pixels(read: Read, time_s: float) -> np.ndarray:
            nonlocal latest
            if isinstance(found := read(), VideoError):
                damage.add(time_s, lost=True)
                if damage.too_much(self.count):
                    raise self._refusal(found.path)
            image = latest = latest if isinstance(found, VideoError) else found
            if image.dtype != np.uint8:
                image = (scaling or scaling_for([image]))(image)
            if image.shape[:2] != first.shape[:2]:
                image = cv2.resize(image, first.shape[1::-1], interpolation=cv2.INTER_AREA)
            return as_rgb(image)

        with noting_damage(self.path) as damage:
            for read, time_s in zip(self._reads(), self.times_s(), strict=True):
                yield Picture(partial(pixels, read, time_s), self.fps, time_s)

    def _reads(self) -> Iterator[Read]:
        """A file is not even opened until it is asked for. Pages are only quick to read in turn."""
        if self.files:
            return (partial(self._read_file, file) for file in self.files)
        return (partial(lambda page: page, page) for page in read_pages(self.path))

    def _readable(self) -> Iterator[np.ndarray]:
        return (image for read in self._reads() if isinstance(image := read(), np.ndarray))

    def _read_file(self, file: Path) -> np.ndarray | VideoError:
        if is_stack(file):
            raise VideoError(self.path, f"holds TIFF stacks, such as {file.name}; each is a video of its own")
        try:
            if file.suffix.lower() in TIFF_SUFFIXES:
                return next(read_pages(file))
            with opened(file) as stream:
                stream.cctx.options["err_detect"] = "explode"  # else a cut image is padded
                decoder = Decoder(stream, None)
                shown = (
                    Display(file, stream, frame)(frame) for frame, _ in decoder.frames(decoder.packets())
                )
                return next(shown, VideoError(file, "is no image"))
        except VideoError as error:
            return error

    def _refusal(self, file: object) -> VideoError:
        cause = f"its image {Path(str(file)).name} is damaged, or is larger than {LARGEST}"
        return VideoError(self.path, cause if self.files else "is damaged: many of its pages cannot be read")
