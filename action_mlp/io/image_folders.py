"""Folders of numbered images, each of which is one clip, and the order of their frames."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

from action_mlp._util.errors import VideoError

_IMAGE = re.compile(r"(?!\.)(.*\d.*)\.(?:jpe?g|png|bmp|tiff?|webp|p[gpn]m|jp2)", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:\.\d+(?![.\d]*\d))?")  # the last dot of 12.00.01.5 begins a fraction
_TIME = re.compile(  # such as 2024-05-01_12-00-01-040, or 20240501_120001_040 and 1714564801_040
    r"(?<!\d)(?:\d{8}|\d{4}|(?<![a-z])\d\d)(?:[-_.: thm]\d\d(?!\d)){2,}(?:[-_.s]\d+)?"
    r"|(?<!\d)(?:(?:\d{8}|\d{4}-\d\d-\d\d)[-_ t])?\d{6,}(?:[-_.]\d{2,})?",
    re.IGNORECASE,
)
_FLOW_IMAGES = ("flow_x_", "flow_y_")  # MMAction2 keeps these beside the frames
_NEAR_ROLLOVER = 0.05  # of a counter's range: it may skip so much as it starts over


def holds_frames(names: Iterable[str]) -> bool:
    """Whether the files of these names make a clip."""
    return bool(_series(names))


def frame_files(folder: Path) -> list[Path]:
    """A clip's images in the order of their numbers or times. Other files are passed over."""
    try:
        series = _series(path.name for path in folder.iterdir())
    except OSError as error:
        raise VideoError(folder, f"cannot be opened ({error.strerror})") from error
    if not series:
        raise VideoError(folder, "is a folder without numbered images, such as 1.jpg and 2.jpg")
    if len(series) > 1:
        raise _several(folder, *sorted(names[0] for names in series)[:2])
    return [folder / name for name in _in_order(folder, series[0])]


def _series(names: Iterable[str]) -> list[list[str]]:
    """The sorted names of each run of images that differ only in their numbers."""
    series = defaultdict(list)
    for match in filter(None, map(_IMAGE.fullmatch, names)):
        if not match[1].startswith(_FLOW_IMAGES):
            series[tuple(_NUMBER.split(match[1]))].append(match[0])
    return [
        sorted(names, key=lambda name: (_numbers(name), name)) for names in series.values() if len(names) > 1
    ]


def _in_order(folder: Path, names: list[str]) -> list[str]:
    """Several numbers may vary if one of them counts all the frames, or if together they are a time."""
    rows = [_numbers(name) for name in names]
    for (first, before), (second, after) in pairwise(zip(names, rows, strict=True)):
        if before == after:
            raise VideoError(folder, f"holds two images of one number, {first} and {second}")
    columns = list(zip(*rows, strict=True))
    varying = [i for i, column in enumerate(columns) if len(set(column)) > 1]
    places = [_fields(names[0])[i] for i in varying]
    timed = any(
        all(time.start() <= place.start() < time.end() for place in places)
        for time in _TIME.finditer(names[0])
    )
    if not timed and not any(all(a < b for a, b in pairwise(columns[i])) for i in varying):
        other = next(
            name for name, row in zip(names, rows, strict=True) if row[varying[0]] != rows[0][varying[0]]
        )
        few = len(set(columns[varying[0]])) <= len(set(columns[varying[-1]]))
        raise _several(folder, names[0], other if few else names[1])
    widths = {len(_fields(name)[varying[0]][0].partition(".")[0]) for name in names}
    start = _after_rollover(columns[varying[0]], widths.pop(), timed=timed) if len(widths) == 1 else 0
    return names[start:] + names[:start]


def _after_rollover(counts: Sequence[Decimal], digits: int, *, timed: bool) -> int:
    """Where rising counts really begin: 9998, 9999, 0000 and 0001 at 9998, and hours before midnight."""
    ends = [24 * 10 ** (digits - 2)] * (timed and digits in (2, 6)) + [2**16] * (digits == 5)
    ends += [10**digits] * (digits > 2)
    gap, start = max((after - before, i) for i, (before, after) in enumerate(pairwise(counts), 1))
    rolls = (gap > end / 2 and 0 < end - counts[-1] + counts[0] <= _NEAR_ROLLOVER * end for end in ends)
    return start if any(rolls) else 0


def _fields(name: str) -> list[re.Match[str]]:
    return list(_NUMBER.finditer(name.rpartition(".")[0]))


def _numbers(name: str) -> list[Decimal]:
    return [Decimal(field[0]) for field in _fields(name)]


def _several(folder: Path, first: str, second: str) -> VideoError:
    return VideoError(
        folder, f"holds several series of images, such as {first} and {second}; give each a folder"
    )
