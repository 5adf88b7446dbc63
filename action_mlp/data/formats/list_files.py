"""Reading text files that list clips, with errors that name the line."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp._util.text import printable
from action_mlp.data.clips import LabelledClip

MAX_BYTES = 64 * 2**20  # about a million rows
DELIMITERS = ",;\t|"


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a file of labels can be at most {MAX_BYTES // 2**20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be opened ({error.strerror})") from error


def read_lines(path: Path) -> list[str]:
    try:
        return re.split(r"\r\n?|\n", read_bytes(path).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8 ('CSV UTF-8' in Excel)") from error


@contextmanager
def at_place(place: object) -> Iterator[None]:
    """Say where an :class:`InputError` arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def at_line(path: Path, number: int) -> AbstractContextManager[None]:
    return at_place(f"{path}, line {number}")


def trimmed(row: Iterable[str]) -> list[str]:
    """Without spaces around the cells, or empty cells at the end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def table_rows(
    path: Path, lines: Sequence[str], delimiter: str, skip: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is not empty."""
    ended = (f"{line.rstrip()}\n" for line in lines[skip:])
    # Strict, or an unclosed quotation mark would silently swallow the rows after it.
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = skip + 1
    try:
        for row in reader:
            if cells := trimmed(row):
                yield number, cells
            number = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: check the quotation marks ({error})") from error


def tidy_name(text: str) -> str:
    """Names that look alike must be equal, whatever spaces and accents they were typed with."""
    return " ".join(unicodedata.normalize("NFC", printable(text)).split())


def listed_path(text: str) -> Path:
    """A path as a list gives it, perhaps from Windows."""
    if re.match(r"[a-z][a-z0-9+.-]+://", text, re.IGNORECASE):
        raise InputError(f"{text} is an address; download the video and give its path")
    if "\0" in text:
        raise InputError("the path holds a null character")
    return Path(text.replace("\\", "/"))


def counted_from_one(first: int, last: int) -> tuple[int, int]:
    """Turn a data set's inclusive, 1-based frame range into ``[start:stop]``."""
    if not 1 <= first <= last:
        raise InputError(f"frames {first}-{last} must count from 1, and end no earlier than they start")
    return first - 1, last


def require_some_video(path: object, clips: Sequence[LabelledClip], advice: str = "") -> None:
    """A run reports each missing video. If all are missing, the list points at the wrong place."""
    if not clips:
        raise InputError(f"{path}: lists no clips")
    if not any(os.path.exists(clip.video.path) for clip in clips):  # noqa: PTH110  # Path's raises on long names
        example = clips[0].video.path
        raise InputError(f"{path}: none of the videos that it lists is there, such as {example}{advice}")
