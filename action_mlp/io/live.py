"""Pictures from a source that may never end: a pipe, a local camera, or a caller's frames."""

import os
import sys
from collections.abc import Generator, Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch

from action_mlp._util.errors import InputError, VideoError
from action_mlp.core.clips import Picture
from action_mlp.io.arrays import as_frames
from action_mlp.io.backlog import Backlog
from action_mlp.io.containers import SIZE_OPTION, main_stream, naming_errors, stated_rates
from action_mlp.io.damage import noting_damage
from action_mlp.io.display import Display, Scaling, scaling_for
from action_mlp.io.inputs import as_rate, rate_of_frames
from action_mlp.io.stamps import mended
from action_mlp.io.streams import Decoder, Stamped
from action_mlp.io.video import warn_of_assumed_rate

STDIN = Path("-")

_OPTIONS = SIZE_OPTION | {
    "protocol_whitelist": "none",  # nothing that a stream names is opened
    "analyzeduration": "1000000",  # microseconds before the first frame; FFmpeg would take up to 5 s
}
_MOST_FPS = 240  # browsers state their clock's rate instead of the frames'


def live_pictures(
    source: Iterable[Any] | str | os.PathLike[str], fps: float | None, usual_fps: float | None
) -> tuple[Generator[Picture], Backlog]:
    """Frames that are all there already, in a list, a tensor or a file, are never dropped."""
    fps = None if fps is None else as_rate(fps)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        backlog = Backlog(drops=not os.path.isfile(sys.stdin.fileno() if path == STDIN else path))  # noqa: PTH113
        return _source_pictures(path, fps, backlog), backlog
    if not isinstance(source, Iterable):
        raise InputError(f"expected an iterable of (3, H, W) frames, got {type(source).__name__}")
    backlog = Backlog(drops=not isinstance(source, Sized))
    return _frame_pictures(source, rate_of_frames(fps, usual_fps), backlog), backlog


def _source_pictures(source: Path, fps: float | None, backlog: Backlog) -> Generator[Picture]:
    """From standard input, a named pipe or a Video4Linux device."""
    name = "standard input" if source == STDIN else source
    with _opened(source, name) as stream, noting_damage(name) as damage:
        decoder, display, scaling, origin_s = Decoder(stream, fps), None, None, 0.0
        if not decoder.timed and not fps and not stated_rates(stream):
            warn_of_assumed_rate([name])
        rate = next((rate for rate in decoder.stated if not decoder.timed or rate <= _MOST_FPS), 30.0)
        dropped = 0
        for frame, stamp in mended(_decoded(decoder, rate, backlog), 1 / rate):
            if display is None:
                display, origin_s = Display(name, stream, frame), decoder.origin_s(stamp)
                scaling = scaling_for([display(frame)]) if display.deep else None
            decoder.note_damage(damage, frame, stamp - origin_s)
            if backlog.dropping:
                backlog.drop()
                continue
            yield Picture(partial(display, frame, scaling), rate, stamp - origin_s, backlog.dropped > dropped)
            dropped = backlog.dropped
        if display is None:
            raise VideoError(name, "has no frames")


@contextmanager
def _opened(source: Path, name: object) -> Iterator[av.VideoStream]:
    with naming_errors(name), ExitStack() as held:
        if source != STDIN and source.is_char_device():
            container = av.open(str(source.absolute()), format="v4l2", options=SIZE_OPTION)
        elif source == STDIN and sys.stdin.isatty():
            raise VideoError(name, "is a terminal; pipe a video into it")
        else:  # unbuffered, so that a read gives what has come and does not wait for more
            pipe = open(sys.stdin.fileno() if source == STDIN else source, "rb", 0, closefd=source != STDIN)  # noqa: SIM115
            container = av.open(held.enter_context(pipe), "r", options=_OPTIONS)
        yield main_stream(name, held.enter_context(container))


def _decoded(decoder: Decoder, rate: float, backlog: Backlog) -> Iterator[Stamped]:
    """Where decoding alone is too slow, packets are dropped too, up to a key frame."""

    def gaps() -> Iterator[tuple[av.Packet, float]]:
        before = None
        for packet in decoder.packets():
            stamp = decoder.seconds(packet.dts) if decoder.timed else None
            yield packet, 1 / rate if stamp is None or before is None or stamp < before else stamp - before
            before = stamp

    def while_hopeful() -> Iterator[av.Packet]:
        for _, packet in packets:
            if backlog.hopeless:
                backlog.drop()
                return
            yield packet

    packets = enumerate(backlog.watch(gaps()))
    for number, packet in packets:
        if number and (backlog.dropping or not packet.is_keyframe):
            backlog.drop()
        else:
            yield from decoder.frames(chain([packet], while_hopeful()), number)
            decoder.stream.cctx.flush_buffers()


def _frame_pictures(frames: Iterable[Any], fps: float, backlog: Backlog) -> Generator[Picture]:
    """From ``(3, H, W)`` tensors, or from arrays."""
    shape, scaling, dropped = None, None, 0
    for number, frame in enumerate(backlog.watch((frame, 1 / fps) for frame in frames)):
        if not isinstance(frame, torch.Tensor | np.ndarray):
            raise InputError(f"a frame must be a (3, H, W) tensor or an array, got {type(frame).__name__}")
        if shape is None:
            shape = tuple(frame.shape)
            scaling = (
                scaling_for([frame]) if isinstance(frame, np.ndarray) and frame.dtype == np.uint16 else None
            )
        if frame.shape != shape:
            raise InputError(f"frame {number} has the shape {tuple(frame.shape)}, and the first had {shape}")
        if backlog.dropping:
            backlog.drop()
            continue
        yield Picture(partial(_pixels, frame, scaling), fps, number / fps, backlog.dropped > dropped)
        dropped = backlog.dropped


def _pixels(frame: Any, scaling: Scaling | None) -> np.ndarray:
    rgb = as_frames((scaling(frame) if scaling else frame)[None])[0].detach()
    if rgb.is_floating_point():
        rgb = (rgb.float() * 255).clamp(0, 255).round().to(torch.uint8)
    return rgb.permute(1, 2, 0).cpu().numpy()
