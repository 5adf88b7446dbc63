"""Cutting a clip's runs into the stretches of frames that share one view, and zooming each to its motion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from action_mlp.extract.base import Frames
from action_mlp.ops.image.levels import join_frames, resize, to_grey
from action_mlp.ops.image.planes import constant
from action_mlp.ops.image.pyramid import plane_size
from action_mlp.ops.motion.zoom import Motion, zoom_window


@dataclass(frozen=True)
class Stretch:
    parts: list[Tensor]  # (T + 1, 3, H, W) in all; joining them would copy large frames
    start: int  # the index of its first frame in the clip
    fps: float
    after: int  # tracks that end on this frame or earlier came from the stretch before

    @property
    def size(self) -> tuple[int, int]:
        return plane_size(self.parts[0])

    @property
    def kind(self) -> tuple[object, ...]:
        """Stretches of one kind fit into one tensor."""
        return sum(part.shape[0] for part in self.parts), self.size, self.parts[0].dtype


@dataclass(frozen=True)
class Held:
    """What is kept of a clip between its runs."""

    parts: list[Tensor]  # the latest frames, as many as a stretch can need
    done: int  # the last frame of the last stretch


class Views(NamedTuple):
    """The ``M`` stretches of a batch in which something moves."""

    places: list[int]  # among all
    grey: Tensor  # (M, T + 1, h, w)
    windows: Tensor  # (M, 2, 2): the views' corners (x, y), in the frame's pixels
    change: Tensor  # see Motion
    camera_moves: Tensor | None  # (M,) bool, if it does in any


def cut(run: Frames, held: Held | None, *, steps: int, least_steps: int) -> tuple[list[Stretch], Held]:
    """The stretches of ``steps`` that this run completes. The last one reaches back, so as to be whole."""
    parts, done = ([*held.parts, run.rgb], held.done) if held else ([run.rgb], 0)
    last = run.start + len(run) - 1
    edges = list(accumulate((part.shape[0] for part in parts), initial=0))

    def between(first: int, end: int) -> list[Tensor]:
        start, stop = (frame - last - 1 + edges[-1] for frame in (first, end + 1))
        spans = zip(parts, edges, edges[1:], strict=False)
        return [part[max(start - a, 0) : stop - a] for part, a, b in spans if a < stop and start < b]

    ends = list(range(done + steps, last + 1, steps))
    if run.last and last >= least_steps and 4 * (last - max([done, *ends])) >= steps:
        ends.append(last)
    stretches = []
    for end in ends:
        start = max(0, end - steps)
        stretches.append(Stretch(between(start, end), start, run.fps, done))
        done = end
    return stretches, Held(between(last + 1 - steps, last), done)


def zoomed(
    stretches: Sequence[Stretch],
    size: tuple[int, int],
    find: Callable[[Tensor], Motion],
    *,
    margin: float,
    most: float,
) -> Views | None:
    """Views of ``size`` on the motion in stretches of one kind, or ``None`` if all are still."""
    whole = [0, 0, *stretches[0].size[::-1]]
    grey = _grey(stretches, [whole] * len(stretches), size)
    box, moves, camera_moves, change = find(grey.detach().float())
    sides = constant(whole[2:], box)
    windows = zoom_window(box, margin=margin, most=most) * sides
    windows = torch.stack([windows[:, 0].floor(), windows[:, 1].ceil().minimum(sides)], dim=1)
    facts = torch.cat([moves[:, None], camera_moves[:, None], windows.flatten(1)], dim=1).int().tolist()
    boxes = {s: corners for s, (moving, _, *corners) in enumerate(facts) if moving}
    if not boxes:
        return None
    views = dict(enumerate(grey.split(1)))
    if closer := {s: corners for s, corners in boxes.items() if corners != whole}:
        again = _grey([stretches[s] for s in closer], list(closer.values()), size)
        views.update(zip(closer, again.split(1), strict=True))
    if len(boxes) < len(stretches):
        at = windows.new_tensor(list(boxes), dtype=torch.int64)
        windows, change, camera_moves = windows[at], change[at], camera_moves[at]
    pans = camera_moves if any(facts[s][1] for s in boxes) else None
    return Views(list(boxes), torch.cat([views[s] for s in boxes]), windows, change, pans)


def _grey(stretches: Sequence[Stretch], boxes: Sequence[list[int]], size: tuple[int, int]) -> Tensor:
    """``(S, T + 1, *size)`` grey levels of what lies in each stretch's ``[left, top, right, bottom]``."""
    parts = [
        resize(part[..., top:bottom, left:right], size)
        for stretch, (left, top, right, bottom) in zip(stretches, boxes, strict=True)
        for part in stretch.parts
    ]
    return to_grey(join_frames(parts)).unflatten(0, (len(stretches), -1))
