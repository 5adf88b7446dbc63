"""Lists without a header: MMAction2's ``path label`` and ``folder frames label``, and UCF101's."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.layouts import subfolders
from action_mlp.data.formats.list_files import at_line, listed_path, tidy_name
from action_mlp.io.video import VIDEO_SUFFIXES

_VIDEO = rf".*?(?:{'|'.join(map(re.escape, sorted(VIDEO_SUFFIXES)))})"
_FORMS = [  # in order, as a path may hold spaces and end in a number
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<path>{_VIDEO})\s+(?P<label>[^\s,;|]+)",
        rf"(?!{_VIDEO}[\s,;|])(?P<path>.*?\S)(?:\s\d+)?\s(?P<label>\d+)",
    )
]
_UCF101_ROW = re.compile(r"(?P<path>(?P<label>[^/\\]+)[/\\]v_\w+_g\d+_c\d+\.\w+)(?:\s+\d+)?")
_MAX_ROW = 4200  # characters: the longest path and a label
_PROBES = 200  # paths that are tried in each folder


def is_plain_list(path: Path, lines: Sequence[str]) -> bool:
    return _row(path, next(filter(None, map(str.strip, lines)), "")) is not None


def read_plain_list(path: Path, lines: Sequence[str], videos: Path | None = None) -> list[LabelledClip]:
    """The clips in the list's order. Their paths start at ``videos``, or else near the list."""
    rows = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line:
            with at_line(path, number):
                if (row := _row(path, line)) is None:
                    raise InputError("expected a path, a space and one label, as in run/a.mp4 3")
                rows.append((listed_path(row["path"]), tidy_name(row["label"])))
    videos = videos or _videos_folder(path, [name for name, _ in rows])
    return [LabelledClip(Segment(videos / name), label) for name, label in rows]


def _row(path: Path, line: str) -> re.Match[str] | None:
    # UCF101's test lists have no labels, so its folder names label both kinds.
    forms = [_UCF101_ROW] if re.fullmatch(r"(train|test)list0\d\.txt", path.name) else []
    if len(line) > _MAX_ROW:
        return None
    return next(filter(None, (form.fullmatch(line) for form in forms + _FORMS)), None)


def _videos_folder(path: Path, names: Sequence[Path]) -> Path:
    """These lists leave out where their paths start: at the list, or in a folder beside it or its folder."""
    probes = names[:: -(-len(names) // _PROBES)]
    here = path.parent
    above = here.parent if here.name not in ("", "..") else here / ".."
    for folders in [here], subfolders(here), [above], subfolders(above):
        found = [folder for folder in folders if any(os.path.lexists(folder / name) for name in probes)]
        if len(found) > 1:
            raise InputError(f"{path}: its videos may be in {found[0]} or in {found[1]}; set data.videos")
        if found:
            return found[0]
    return here
