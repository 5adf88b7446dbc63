"""MPII Cooking Activities (Rohrbach et al. 2012): labelled segments of long recordings."""

from collections import defaultdict
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.layouts import find_annotations, find_videos
from action_mlp.data.formats.list_files import (
    DELIMITERS,
    at_line,
    counted_from_one,
    read_lines,
    require_some_video,
    table_rows,
    tidy_name,
)
from action_mlp.data.formats.times import parse_frame

ANNOTATIONS = "detectionGroundtruth-1-0.csv"
TEST_SUBJECTS = ("s08", "s10", "s16", "s17", "s18", "s19", "s20")  # 11 to 15 always train
_BACKGROUND_ID = 1


def mpii_cooking(
    root: Path, annotations: Path | None = None, *, background: bool = False, min_frames: int = 16
) -> list[LabelledClip]:
    """A clip for each row of the annotation file, grouped by subject.

    Args:
        background: Keep the stretches between actions as a class.
        min_frames: Shorter segments take in their neighbouring frames.
    """
    videos = {path.stem: path for path in find_videos(root)}
    annotations = annotations or find_annotations(root, ANNOTATIONS)
    rows = []
    lengths: dict[str, int] = defaultdict(int)  # the rows cover each recording to its end
    lines = read_lines(annotations)
    delimiter = max(DELIMITERS, key="".join(lines[:10]).count)  # a spreadsheet may have saved it again
    for number, cells in table_rows(annotations, lines, delimiter):
        with at_line(annotations, number):
            if len(cells) != 6 or not all(cells) or not (cells[0] + cells[4]).isdecimal():
                raise InputError(
                    "expected the published form, as in 8,s08-d02-cam-002,120,303,56,take out from fridge"
                )
            subject, name, first, last, class_id, label = cells
            start, stop = counted_from_one(parse_frame(first), parse_frame(last))
        lengths[name] = max(lengths[name], stop)
        if background or int(class_id) != _BACKGROUND_ID:
            rows.append((name, start, stop, tidy_name(label.replace("\\&", "&")), f"s{int(subject):02}"))
    clips = []
    for name, start, stop, label, subject in rows:
        span = _widened(start, stop, min_frames, lengths[name])
        clips.append(LabelledClip(Segment(videos.get(name, root / f"{name}.avi"), *span), label, subject))
    require_some_video(annotations, clips)
    return clips


def _widened(start: int, stop: int, frames: int, length: int) -> tuple[int, int]:
    """Grow equally on both sides, as far as a recording of ``length`` frames allows."""
    lacking = frames - (stop - start)
    if lacking <= 0:
        return start, stop
    start = max(0, min(start - lacking // 2, length - frames))
    return start, min(start + frames, length)
