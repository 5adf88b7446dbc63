"""Lists without a header: MMAction2's ``path label`` and ``folder frames label``, and UCF101's."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.data.formats.annotation import Annotation
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.list_files import at_place, tidy_name
from action_mlp.io.video import VIDEO_SUFFIXES

_VIDEO = rf".*?(?:{'|'.join(map(re.escape, sorted(VIDEO_SUFFIXES)))})"
_TIMES = r".*(?:[\t,;][\d:.]{1,20}){2}[\t,;]"  # as in a line of ELAN's, whose label may end in a number
_FORMS = [  # in order, as a path may hold spaces and end in a number
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<path>{_VIDEO})\s+(?P<label>[^\s,;|]+)",
        rf"(?!{_VIDEO}[\s,;|]|{_TIMES})(?P<path>.*?\S)(?:\s\d+)?\s(?P<label>\d+)",
    )
]
_UCF101_ROW = re.compile(r"(?P<path>(?P<label>[^/\\]+)[/\\]v_\w+_g\d+_c\d+\.\w+)(?:\s+\d+)?")
_MAX_ROW = 4200  # characters: the longest path and a label


def is_plain_list(path: Path, lines: Sequence[str]) -> bool:
    return _row(path, next(filter(None, map(str.strip, lines)), "")) is not None


def plain_rows(path: Path, lines: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each line's place, path and label."""
    for number, line in enumerate(map(str.strip, lines), 1):
        if line:
            place = f"{path}, line {number}"
            if (row := _row(path, line)) is None:
                raise InputError(f"{place}: expected a path, a space and one label, as in run/a.mp4 3")
            yield place, row["path"], tidy_name(row["label"])


def read_plain_list(path: Path, lines: Sequence[str], videos: Videos) -> Iterator[Annotation]:
    for place, name, label in plain_rows(path, lines):
        with at_place(place):
            video = videos.find(path, name)
        yield Annotation(place, video, label)


def _row(path: Path, line: str) -> re.Match[str] | None:
    # UCF101's test lists have no labels, so its folder names label both kinds.
    forms = [_UCF101_ROW] if re.fullmatch(r"(train|test)list0\d\.txt", path.name) else []
    if len(line) > _MAX_ROW:
        return None
    return next(filter(None, (form.fullmatch(line) for form in forms + _FORMS)), None)
