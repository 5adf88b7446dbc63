"""An enlarged frame to draw on, in the coordinates of feature rows."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from matplotlib import colormaps
from PIL import Image
from torch import Tensor

from action_mlp.visualize.lettering import Colour, lettered
from action_mlp.visualize.stills import to_image

# Told apart with any kind of colour vision.
ORANGE, BLUE, YELLOW, WHITE, DARK = (
    (255, 140, 20),
    (70, 180, 255),
    (255, 235, 70),
    (255, 255, 255),
    (24, 28, 36),
)
_SHIFT = 4  # OpenCV takes positions in sixteenths of a pixel

Colours = Colour | Sequence[Colour]  # for all shapes, or for each


def shades(values: Tensor, colour_map: str) -> list[Colour]:
    """The colours of ``(N,)`` values in 0..1 on one of Matplotlib's maps."""
    rgba = colormaps[colour_map](values.float().cpu().numpy(), bytes=True)
    return [(red, green, blue) for red, green, blue, _ in rgba.tolist()]


class Canvas:
    """Positions are in the pixels of the frame given, whole numbers at their centres.

    Widths and radii are in the pixels of the picture.
    """

    def __init__(self, frame: Tensor, size: tuple[int, int]) -> None:
        """``(3, H, W)`` uint8, shown ``size`` wide and high."""
        self.size = size
        self.scale = torch.tensor([size[0] / frame.shape[2], size[1] / frame.shape[1]])
        self.pixels = np.array(to_image(frame).resize(size, Image.Resampling.BICUBIC))

    def dim(self, keep: float = 0.65) -> None:
        """Darken the frame, so that what is drawn on it stands out."""
        self.pixels = cv2.convertScaleAbs(self.pixels, alpha=keep)

    def tint(self, strength: Tensor, colour: Colour, opacity: float = 0.6) -> None:
        """Colour by an ``(h, w)`` map in 0..1, which is stretched over the frame."""
        share = (
            cv2.resize(strength.float().cpu().numpy(), self.size, interpolation=cv2.INTER_LINEAR) * opacity
        )
        self.pixels = np.asarray(
            cv2.blendLinear(self.pixels, np.full_like(self.pixels, colour), 1 - share, share)
        )

    def dots(self, xy: Tensor, colours: Colours, radius: float = 2.0) -> None:
        for centre, colour in zip(self._placed(xy).tolist(), _each(colours, len(xy)), strict=True):
            cv2.circle(self.pixels, centre, round(radius * 2**_SHIFT), colour, -1, cv2.LINE_AA, _SHIFT)

    def lines(self, paths: Tensor, colours: Colours, width: int = 1, *, closed: bool = False) -> None:
        """``(N, points, 2)``."""
        for path, colour in zip(self._placed(paths), _each(colours, len(paths)), strict=True):
            cv2.polylines(self.pixels, [path], closed, colour, width, cv2.LINE_AA, _SHIFT)

    def boxes(self, xyxy: Tensor, colours: Colours, width: int = 1) -> None:
        """``(N, 4)``, ends excluded."""
        self.lines(xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].view(-1, 4, 2) - 0.5, colours, width, closed=True)

    def label(self, xy: Tensor, text: str, ground: Colour) -> None:
        """Small dark text whose top left corner is at ``xy``, moved inside the frame if need be."""
        image, tag = Image.fromarray(self.pixels), lettered(text, 11, DARK, ground)
        left, top = (self._placed(xy) >> _SHIFT).tolist()
        image.paste(
            tag, (max(0, min(left, image.width - tag.width)), max(0, min(top, image.height - tag.height)))
        )
        self.pixels = np.array(image)

    def _placed(self, xy: Tensor) -> np.ndarray:
        return (((xy.cpu().float() + 0.5) * self.scale - 0.5) * 2**_SHIFT).round().int().contiguous().numpy()


def _each(colours: Colours, count: int) -> list[list[int]]:
    return np.broadcast_to(np.array(colours, int).reshape(-1, 3), (count, 3)).tolist()
