"""Small videos and folders of them."""

from fractions import Fraction

import av
import cv2
import numpy as np
import torch

from action_mlp.data.formats.annotation import Reading
from action_mlp.data.labels import labelled_clips
from action_mlp.io.video import write_video


def counting_video(path, frames=20, fps=10):
    """Frame ``i`` is a flat grey that :func:`frame_numbers` reads back as ``i``."""
    greys = (torch.arange(frames) * 8 % 256).to(torch.uint8)
    write_video(path, greys.view(-1, 1, 1, 1).expand(-1, 3, 16, 24), fps)
    return path


def counting_images(folder, numbers, suffix=".png", prefix=""):
    """A folder of images that :func:`frame_numbers` reads back as these numbers."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        _, data = cv2.imencode(suffix.lower(), np.full((16, 24, 3), 8 * number, np.uint8))
        (folder / f"{prefix}{number}{suffix}").write_bytes(data)
    return folder


def frame_numbers(clip):
    return (clip.frames.float().mean((1, 2, 3)) / 8).round().int().tolist()


def encode(path, frames, *, codec="h264", stamps=None, rotation=0, title=None):
    """Write ``(T, H, W, 3)`` frames in ways that ``write_video`` does not. Stamps are in 0.1 s."""
    with av.open(str(path), "w") as container:
        if title:
            container.metadata["title"] = title
        stream = container.add_stream(codec, rate=10)
        stream.cctx.height, stream.cctx.width = frames.shape[1:3]
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels, stamp in zip(frames, stamps or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def noise(frames, height=32, width=48):
    return np.random.default_rng(0).integers(0, 256, (frames, height, width, 3), np.uint8)


def place(root, names, video=None):
    """Make links to ``video`` under these names, or empty files where only the names matter."""
    for name in names:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if video is None:
            path.touch()
        else:
            path.symlink_to(video)
    return root


def read_labels(*paths, **settings):
    return labelled_clips(paths, Reading.of(**settings))[0]


def set_up(module):
    module.setup()
    return module
