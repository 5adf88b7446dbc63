"""Folders of numbered images, each of which is one clip."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from action_mlp._util.errors import VideoError

_NUMBERED = re.compile(r"(?!\.)(.*?)(\d+)(\D*)\.(?:jpe?g|png|bmp|tiff?|webp|p[gp]m)", re.IGNORECASE)
_FLOW_IMAGES = ("flow_x_", "flow_y_")  # MMAction2 keeps these beside the frames


def holds_frames(names: Iterable[str]) -> bool:
    """Whether the files of these names make a clip."""
    return bool(_series(names))


def frame_files(folder: Path) -> list[Path]:
    """A clip's images in the order of their numbers. Other files are passed over."""
    try:
        series = _series(path.name for path in folder.iterdir())
    except OSError as error:
        raise VideoError(folder, f"cannot be opened ({error.strerror})") from error
    if not series:
        raise VideoError(folder, "is a folder without numbered images, such as 1.jpg and 2.jpg")
    if len(series) > 1:
        firsts = " and ".join(sorted(frames[0][1] for frames in series)[:2])
        raise VideoError(folder, f"holds several series of images, such as {firsts}; give each a folder")
    names = dict(series[0])
    if twins := [(name, names[number]) for number, name in series[0] if names[number] != name]:
        raise VideoError(folder, f"holds two images of one number, {' and '.join(twins[0])}")
    return [folder / name for name in names.values()]


def _series(names: Iterable[str]) -> list[list[tuple[int, str]]]:
    """The sorted numbers and names of each run of images that are named alike."""
    series = defaultdict(list)
    for match in filter(None, map(_NUMBERED.fullmatch, names)):
        if match[1] not in _FLOW_IMAGES:
            series[match[1], match[3]].append((int(match[2]), match[0]))
    return [sorted(frames) for frames in series.values() if len(frames) > 1]
