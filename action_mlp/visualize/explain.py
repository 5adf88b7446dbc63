"""Drawing what a model looked at in a video. Only a few frames are in memory at a time."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from action_mlp._util.errors import InputError, require_choice
from action_mlp._util.files import replacing
from action_mlp.core.clips import Segment
from action_mlp.extract.base import Frames
from action_mlp.io.clock import Clock
from action_mlp.io.video import say_assumed_rates
from action_mlp.io.writing import write_pictures
from action_mlp.ops.learning.sampling import spread
from action_mlp.recognizer import ActionRecognizer
from action_mlp.visualize.canvas import Canvas
from action_mlp.visualize.frames import seen_frames
from action_mlp.visualize.layers import scene_parts
from action_mlp.visualize.layout import Layout
from action_mlp.visualize.scene import Moment, Panel, Scene

STILL_MOMENTS = 3  # side by side in a PNG
SIZES_PX = range(160, 1921)
_BEFORE, _AFTER = 1, 2  # the frames around a moment, which masks and saliency are made from

_Tile = tuple[str, np.ndarray]  # title and pixels


@torch.no_grad()
def explain(
    model: ActionRecognizer,
    video: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    size_px: int = 480,
    fps: float | None = None,
) -> Scene:
    """Write an MP4 or GIF of the whole clip, or a PNG of a few moments.

    Args:
        size_px: The longer side of each panel.
        fps: The rate of a video that has none, such as a folder of images.
    """
    output = Path(output)
    kind = output.suffix.lower()
    require_choice(f"the suffix of {output}", kind, (".mp4", ".gif", ".png"))
    if size_px not in SIZES_PX:
        raise InputError(f"the size must be from {SIZES_PX[0]} to {SIZES_PX[-1]} pixels, got {size_px}")
    if output.resolve() == Path(video).resolve():
        raise InputError(f"{output} is the video itself; choose another file")

    source = Segment(Path(video), fps=fps)
    say_assumed_rates([source])
    scene, clock = Scene.of(model, source), model.extraction.preprocess.clock_of(source)
    info, parts = scene.features.info, scene_parts(scene)
    panels = [part for part in parts if isinstance(part, Panel)] or [Panel("Video", [], [])]
    longer, text_px = max(info.width, info.height), max(11, size_px // 32)
    size = max(1, info.width * size_px // longer), max(1, info.height * size_px // longer)
    with replacing(output) as partial:
        if kind == ".png":
            indices = _telling_frames(panels, info.frame_count)
            by_panel = zip(*_tiles(scene, source, clock, panels, indices, size), strict=True)
            layout = Layout(scene.verdict, parts, size, len(panels) * len(indices), len(indices), text_px)
            layout.picture(list(chain(*by_panel)), indices).save(partial, "PNG")
        else:
            columns = len(panels) if len(panels) <= 3 else (len(panels) + 1) // 2
            layout = Layout(scene.verdict, parts, size, len(panels), columns, text_px)
            shown = enumerate(_tiles(scene, source, clock, panels, range(info.frame_count), size))
            pictures = (np.asarray(layout.picture(tiles, [index])) for index, tiles in shown)
            write_pictures(partial, pictures, clock.rate, kind[1:])
    return scene


def _telling_frames(panels: Sequence[Panel], frame_count: int) -> list[int]:
    """Evenly among the frames of the panel that has the fewest, but enough if any has."""
    filled = [panel.frames for panel in panels if panel.frames] or [range(frame_count)]
    frames = min(filled, key=lambda own: (len(own) < STILL_MOMENTS, len(own)))
    return [frames[i] for i in spread(len(frames), STILL_MOMENTS).tolist()]


def _tiles(
    scene: Scene,
    video: Segment,
    clock: Clock,
    panels: Sequence[Panel],
    indices: Sequence[int],
    size: tuple[int, int],
) -> Iterator[list[_Tile]]:
    """Each panel's tile, at each of the ascending ``indices``. A frame is drawn only if it will be shown."""
    tiles: dict[int, _Tile] = {}
    moments = _moments(scene, video, clock.rate)
    moment = next(moments)
    for index in indices:
        sources = [panel.source(index) for panel in panels]
        while True:
            for i, (panel, source) in enumerate(zip(panels, sources, strict=True)):
                if moment.index == (index if source is None else source):
                    canvas = Canvas(moment.around.rgb[moment.at], size)
                    for layer in () if source is None else panel.layers:
                        layer(canvas, moment)
                    tiles[i] = f"{clock.seconds(moment.index):.2f} s · {panel.title}", canvas.pixels
            if moment.index == index:
                break
            moment = next(moments)
        yield [tiles[i] for i in range(len(panels))]
        moment = next(moments, moment)


def _moments(scene: Scene, video: Segment, rate: float) -> Iterator[Moment]:
    held: deque[Tensor] = deque()
    frames = seen_frames(scene.model.extraction.preprocess, video)
    start, count = 0, scene.features.info.frame_count
    for index in range(count):
        while start + len(held) < min(index + _AFTER + 1, count):
            held.append(next(frames).to(scene.model.device))
        if index - start > _BEFORE:
            held.popleft()
            start += 1
        yield Moment(index, Frames(torch.stack(list(held)), rate, start, start + len(held) == count))
