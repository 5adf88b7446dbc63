"""The three official splits of UCF101 (Soomro, Zamir and Shah 2012) and HMDB51 (Kuehne et al. 2011)."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.layouts import find_annotations, find_files, find_videos, video_name
from action_mlp.data.formats.list_files import at_line, at_place, listed_path, read_lines, require_some_video
from action_mlp.data.formats.plain_lists import plain_rows

log = logging.getLogger(__name__)

HMDB51_LIST = re.compile(r"(?P<label>.+)_test_split(?P<split>\d)\.txt")


def ucf101(root: Path, annotations: Path | None, split: int) -> list[LabelledClip]:
    """The clips of ``trainlist0N.txt`` and, set aside for testing, those of ``testlist0N.txt``."""
    clips = []
    for side in "train", "test":
        path = find_annotations(annotations or root, f"{side}list{split:02}.txt")
        listed = list(plain_rows(path, read_lines(path)))
        if not listed:
            raise InputError(f"{path}: lists no clips")
        for place, name, label in listed:
            with at_place(place):
                clips.append(LabelledClip(Segment(root / listed_path(name)), label, test=side == "test"))
    return _located(clips, root, path.parent)


def hmdb51(root: Path, annotations: Path | None, split: int) -> list[LabelledClip]:
    """The clips that each ``<class>_test_splitN.txt`` marks 1 (training) or 2 (testing)."""
    folder = annotations or root
    lists = {}
    for path in find_files(folder):
        if (name := HMDB51_LIST.fullmatch(path.name)) and int(name["split"]) == split:
            lists[name["label"]] = path
    if not lists:
        raise InputError(
            f"{folder}: holds no <class>_test_split{split}.txt; put them there, or set data.annotations"
        )
    clips = [clip for label in sorted(lists) for clip in _hmdb51_class(lists[label], root / label)]
    return _located(clips, root, folder)


def _hmdb51_class(path: Path, folder: Path) -> Iterator[LabelledClip]:
    for number, line in enumerate(read_lines(path), 1):
        with at_line(path, number):
            match line.split():
                case [] | [_, "0"]:
                    pass
                case [name, "1" | "2" as side] if "\0" not in name:
                    yield LabelledClip(Segment(folder / name), folder.name, test=side == "2")
                case _:
                    raise InputError("expected the published form: a file name, a space, and 0, 1 or 2")


def _located(clips: Sequence[LabelledClip], root: Path, lists: Path) -> list[LabelledClip]:
    """Find each video by its name, at any depth and in any format. Classes without any are left out."""
    videos = {video_name(path): path for path in find_videos(root)}
    clips = [
        replace(clip, video=Segment(videos.get(clip.video.path.stem, clip.video.path))) for clip in clips
    ]
    require_some_video(lists, clips)
    present = {clip.label for clip in clips if os.path.lexists(clip.video.path)}
    if absent := sorted({clip.label for clip in clips} - present):
        log.warning(
            "%d classes have no video in %s and are left out, such as %s", len(absent), root, absent[0]
        )
    return [clip for clip in clips if clip.label in present]
