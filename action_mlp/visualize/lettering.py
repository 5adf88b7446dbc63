"""Text in any script, in whichever installed font has its letters."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from matplotlib import font_manager, ft2font
from PIL import Image, ImageDraw, ImageFont

MAX_LETTERS = 200

Colour = tuple[int, int, int]


def one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:MAX_LETTERS])


def _installed() -> Iterator[str]:
    """Searched only if asked for. Matplotlib's own list lacks the fonts installed since it was made."""
    yield from sorted(font_manager.findSystemFonts())


@lru_cache(256)
def font_file(letters: frozenset[str]) -> str:
    """Matplotlib's own font if it will do. Letters that no font has are drawn as boxes."""
    own = str(font_manager.findfont("DejaVu Sans"))
    for path in chain([own], _installed()):
        try:
            font = ft2font.FT2Font(path)
        except OSError, RuntimeError:  # not a font that FreeType can read
            continue
        if "LastResort" not in path and all(font.get_char_index(ord(letter)) for letter in letters):
            return path
    return own


@lru_cache(256)
def lettered(text: str, size_px: int, colour: Colour, ground: Colour) -> Image.Image:
    """One line of text, with a small margin."""
    text = one_line(text)
    font = ImageFont.truetype(
        font_file(frozenset(letter for letter in text if not letter.isascii())), size_px
    )
    image = Image.new("RGB", (round(font.getlength(text)) + size_px // 2, round(1.5 * size_px)), ground)
    ImageDraw.Draw(image).text((size_px // 4, 1.1 * size_px), text, colour, font, anchor="ls")
    return image
