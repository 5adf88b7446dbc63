"""Arranging an explanation's parts in one picture."""

import math
from collections.abc import Sequence

import numpy as np
import torch.nn.functional as F
from PIL import Image, ImageDraw

from action_mlp.visualize.canvas import BLUE, DARK, ORANGE, WHITE
from action_mlp.visualize.lettering import lettered
from action_mlp.visualize.scene import Note, Part, Strip

GAP_PX = 6
GRAPH_PX = 40
_GREY = (190, 198, 210)


class Layout:
    """The verdict and notes on top, then a grid of tiles with their titles, then the strips."""

    def __init__(
        self,
        verdict: str,
        parts: Sequence[Part],
        tile: tuple[int, int],
        tiles: int,
        columns: int,
        text_px: int,
    ) -> None:
        self.text_px, self.frames = text_px, 1
        self.cell_px = max(tile[0], 24 * text_px)  # an upright tile is narrower than its title
        self.inner_px = columns * (self.cell_px + GAP_PX) - GAP_PX
        line_px = round(1.5 * text_px)
        above = [lettered(verdict, round(1.6 * text_px), WHITE, DARK)]
        above += [self._line(part.text) for part in parts if isinstance(part, Note)]
        pasted, top = [], GAP_PX
        for line in above:
            pasted.append((_within(line, self.inner_px), top))
            top += line.height
        row_px = line_px + tile[1] + GAP_PX
        self.corners = [
            (GAP_PX + i % columns * (self.cell_px + GAP_PX), top + i // columns * row_px)
            for i in range(tiles)
        ]
        top += math.ceil(tiles / columns) * row_px
        self.graph_tops = []
        for strip in (part for part in parts if isinstance(part, Strip)):
            pasted += [(self._line(strip.title), top), (_graph(strip, self.inner_px), top + line_px)]
            self.graph_tops.append(top + line_px)
            self.frames, top = len(strip.values), top + line_px + GRAPH_PX + GAP_PX
        width = self.inner_px + 2 * GAP_PX
        self.ground = Image.new("RGB", (width + width % 2, top + top % 2), DARK)  # H.264 needs even sides
        for image, at in pasted:
            self.ground.paste(image, (GAP_PX, at))

    def picture(self, tiles: Sequence[tuple[str, np.ndarray]], marks: Sequence[int]) -> Image.Image:
        """``marks`` are the frames on show, which the strips point out."""
        page = self.ground.copy()
        for (title, pixels), (left, top) in zip(tiles, self.corners, strict=True):
            line = self._line(title)
            page.paste(_within(line, self.cell_px), (left, top))
            page.paste(Image.fromarray(pixels), (left, top + line.height))
        for top in self.graph_tops:
            for x in (GAP_PX + round((mark + 0.5) / self.frames * self.inner_px) for mark in marks):
                ImageDraw.Draw(page).line((x, top, x, top + GRAPH_PX), WHITE, 2)
        return page

    def _line(self, text: str) -> Image.Image:
        return lettered(text, self.text_px, _GREY, DARK)


def _within(line: Image.Image, width: int) -> Image.Image:
    return line if line.width <= width else line.resize((width, max(1, line.height * width // line.width)))


def _graph(strip: Strip, width: int) -> Image.Image:
    values = F.adaptive_avg_pool1d(strip.values.float().cpu()[None], width)[0].numpy()
    levels = np.linspace(max(values.max(), 0), min(values.min(), 0), 2 * GRAPH_PX + 1)[1::2, None]
    pixels = np.full((GRAPH_PX, width, 3), (44, 50, 62), np.uint8)
    pixels[(levels > 0) & (levels <= values)] = ORANGE
    pixels[(levels < 0) & (levels >= values)] = BLUE
    return Image.fromarray(pixels)
