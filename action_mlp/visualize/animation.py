"""Writing pictures to an MP4 or a GIF as they come."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image


def write_animation(
    path: Path, kind: str, pictures: Iterable[Image.Image], size: tuple[int, int], fps: float
) -> None:
    """``kind`` is ``mp4`` or ``gif``, whatever the path's suffix."""
    gif = kind == "gif"
    with path.open("wb") as file, av.open(file, "w", kind) as container:
        rate, options = (
            Fraction(fps).limit_denominator(1001),
            {} if gif else {"crf": "20", "preset": "veryfast"},
        )
        stream = container.add_stream("gif" if gif else "h264", rate, options)
        (stream.cctx.width, stream.cctx.height), stream.cctx.pix_fmt = size, "pal8" if gif else "yuv420p"
        for index, picture in enumerate(pictures):
            frame = _paletted(picture) if gif else av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _paletted(picture: Image.Image) -> av.VideoFrame:
    """Each frame gets its own colours: one palette for all would take a second pass."""
    indexed = picture.quantize(256, Image.Quantize.FASTOCTREE)
    colours = np.reshape(indexed.getpalette() or [], (-1, 3))
    argb = np.full((256, 4), 255, np.uint8)
    argb[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(indexed), argb), "pal8")
