"""Saving Matplotlib figures that hold users' names."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text

from action_mlp._util.files import replacing
from action_mlp.visualize.lettering import font_file


def save_figure(figure: Figure, path: Path) -> None:
    """In the format that the suffix names. Names are never formulas, and get a font with their letters."""
    for text in figure.findobj(Text):
        text.set_parse_math(False)
        if not text.get_text().isascii():
            font = font_file(frozenset(text.get_text()))
            text.set_fontproperties(FontProperties(fname=font, size=text.get_fontsize()))
    with replacing(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(partial, format=path.suffix[1:].lower())
