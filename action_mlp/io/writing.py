"""Writing pictures to a video or a GIF as they come."""

import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from action_mlp._util.errors import InputError, require_positive

# One thread and no mbtree, or the encoder's output varies from run to run.
_H264 = {"crf": "18", "preset": "veryfast", "threads": "1", "x264-params": "mbtree=0"}


def write_video(path: str | os.PathLike[str], frames: Tensor, fps: float) -> None:
    """Write ``(T, 3, H, W)`` uint8 RGB frames as H.264 in the container that the suffix names, or as a GIF.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_video(f"{folder}/black.mp4", torch.zeros(10, 3, 48, 64, dtype=torch.uint8), fps=25)
    """
    if frames.ndim != 4 or frames.shape[1] != 3 or frames.dtype != torch.uint8 or not frames.numel():
        raise InputError(f"frames must be (T, 3, H, W) uint8, got {tuple(frames.shape)} {frames.dtype}")
    require_positive(fps=fps)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_pictures(Path(path), frames.permute(0, 2, 3, 1).cpu().numpy(), fps)


def write_pictures(path: Path, pictures: Iterable[np.ndarray], fps: float, kind: str | None = None) -> None:
    """Write ``(H, W, 3)`` uint8 pictures. ``kind``, such as ``mp4`` or ``gif``, overrules the suffix."""
    with av.open(str(path.absolute()), "w", kind) as container:
        gif, rate = container.format.name == "gif", Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("gif", rate) if gif else container.add_stream("h264", rate, dict(_H264))
        for index, pixels in enumerate(pictures):
            if not index:
                height, width = stream.cctx.height, stream.cctx.width = pixels.shape[:2]
                # 4:2:0 needs even sides.
                stream.cctx.pix_fmt = "pal8" if gif else "yuv444p" if width % 2 or height % 2 else "yuv420p"
            frame = (
                _paletted(pixels)
                if gif
                else av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            )
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _paletted(pixels: np.ndarray) -> av.VideoFrame:
    """Each frame gets its own colours: one palette for all would take a second pass."""
    indexed = Image.fromarray(pixels).quantize(256, Image.Quantize.FASTOCTREE)
    colours = np.reshape(indexed.getpalette() or [], (-1, 3))
    argb = np.full((256, 4), 255, np.uint8)
    argb[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(indexed), argb), "pal8")
