"""Named areas of a frame, such as cages or stations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Clip, Picture, Piece

Box = Sequence[float]  # left, top, right and bottom: in pixels, or all as shares of the frame's sides
Regions = Mapping[str, Box]

MOST_REGIONS = 96  # a plate of wells; each holds its own frames and rows in memory


def require_regions(regions: Regions) -> None:
    if not isinstance(regions, Mapping) or not 0 < len(regions) <= MOST_REGIONS:
        raise InputError(
            f"regions must give 1 to {MOST_REGIONS} names a box each: (left, top, right, bottom)"
        )
    for name, box in regions.items():
        require_box(name, box)


def require_box(name: str, box: Box) -> None:
    numbers = hasattr(box, "__len__") and len(box) == 4 and all(isinstance(side, Real) for side in box)
    if not numbers or not (0 <= box[0] < box[2] < math.inf and 0 <= box[1] < box[3] < math.inf):
        raise InputError(f"the region {name!r} must be left < right and top < bottom, from 0 on; got {box}")


def slices_of(box: Box, height: int, width: int) -> tuple[slice, slice]:
    """The rows and the columns that a box touches."""
    across, down = (width, height) if max(box) <= 1 else (1, 1)
    left, top, right, bottom = box
    return (
        slice(math.floor(top * down), math.ceil(bottom * down)),
        slice(math.floor(left * across), math.ceil(right * across)),
    )


def cut_out(piece: Piece, name: str, box: Box) -> Piece:
    """The same frames, showing only the region."""

    def part(height: int, width: int) -> tuple[slice, slice]:
        rows, columns = slices_of(box, height, width)
        if rows.stop > height or columns.stop > width:
            raise InputError(f"the region {name!r} reaches beyond the frame, which is {width}x{height}")
        return rows, columns

    if isinstance(piece, Clip):
        return replace(piece, frames=piece.frames[..., *part(*piece.frames.shape[-2:])])
    return Picture(
        lambda: piece.pixels[part(*piece.pixels.shape[:2])], piece.fps, piece.times_s[0], piece.after_drop
    )
