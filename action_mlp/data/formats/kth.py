"""KTH (Schuldt, Laptev and Caputo 2004): about four sequences in each video."""

import re
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.layouts import find_annotations, find_videos
from action_mlp.data.formats.list_files import at_line, counted_from_one, read_lines, require_some_video

ANNOTATIONS = "00sequences.txt"
TEST_PEOPLE = tuple(f"person{number:02}" for number in (2, 3, 5, 6, 7, 8, 9, 10, 22))

_NAME = r"(?P<name>(?P<person>person\d+)_(?P<action>[a-z]+)_d\d+)"
_RANGE = r"(\d{1,9})\s*-\s*(\d{1,9})"
_ENTRY = re.compile(rf"{_NAME}\s+(?:\*missing\*|frames\s+(?P<ranges>{_RANGE}(?:\s*,\s*{_RANGE})*))")


def kth(root: Path, annotations: Path | None = None) -> list[LabelledClip]:
    """A clip for each frame range of the annotation file, grouped by person."""
    videos = {path.stem.removesuffix("_uncomp"): path for path in find_videos(root)}
    annotations = annotations or find_annotations(root, ANNOTATIONS)
    clips: list[LabelledClip] = []
    for number, line in enumerate(read_lines(annotations), 1):
        # Once the entries have begun, any frame range belongs to one.
        if not re.search(_RANGE, line if clips else "") and not re.search(
            r"(?i)person\d+_|frames\s+\d", line
        ):
            continue  # the file opens with prose
        with at_line(annotations, number):
            entry = _ENTRY.fullmatch(line.strip())
            if not entry:
                raise InputError("expected the published form, as in person01_boxing_d1 frames 1-95, 96-185")
            path = videos.get(entry["name"], root / f"{entry['name']}_uncomp.avi")
            for first, last in re.findall(_RANGE, entry["ranges"] or ""):
                video = Segment(path, *counted_from_one(int(first), int(last)))
                clips.append(LabelledClip(video, entry["action"], entry["person"]))
    require_some_video(annotations, clips)
    return clips
