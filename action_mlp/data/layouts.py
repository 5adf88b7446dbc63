"""Finding labelled clips in folders."""

import logging
import os
import re
from pathlib import Path

from action_mlp.data.clips import LabelledClip, Segment
from action_mlp.data.groups import KNOWN_NAMES, WEIZMANN_NAME
from action_mlp.data.video import VIDEO_SUFFIXES
from action_mlp.errors import InputError

log = logging.getLogger(__name__)

UCF11_WHOLE_CLASSES = ("biking", "walking")  # the original study used all their clips, and 01-04 elsewhere


def find_videos(folder: Path) -> list[Path]:
    """All videos under a folder, sorted. Hidden files and folders are passed over; links are followed once."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(f for f in folders if f[0] != "." and Path(parent, f).resolve() not in seen)
        found += [Path(parent, f) for f in files if f[0] != "." and Path(f).suffix.lower() in VIDEO_SUFFIXES]
    return sorted(found)


def class_folders(root: Path) -> list[LabelledClip]:
    """One folder a class, with videos at any depth; or just ``train/`` and ``test/``, each laid out so."""
    videos = find_videos(root)
    paths = [path.relative_to(root).parts for path in videos]
    if loose := [parts[0] for parts in paths if len(parts) == 1]:
        log.warning("%d videos are in no class folder and are left out, such as %s", len(loose), loose[0])
    nested = [parts for parts in paths if len(parts) > 1]
    tops = {parts[0].lower() for parts in nested}
    split = {"train"} < tops <= {"train", "val", "test"} and all(len(parts) > 2 for parts in nested)
    held_out = "test" if "test" in tops else "val"
    return [
        LabelledClip(
            Segment(root.joinpath(*parts)), parts[split], test=split and parts[0].lower() == held_out
        )
        for parts in nested
    ]


def weizmann(root: Path) -> list[LabelledClip]:
    """Files named ``<person>_<action>``, in any folders. ``lena_run2`` is a second take of ``run``."""
    clips = []
    for path in find_videos(root):
        match = re.fullmatch(WEIZMANN_NAME + r"(wave[12]|[a-z]+)\d?", path.stem.lower())
        if not match:
            raise InputError(f"{path}: not a Weizmann name such as daria_bend.avi")
        clips.append(LabelledClip(Segment(path), match[2], match[1]))
    return clips


def ucf11(root: Path, *, subset: bool) -> list[LabelledClip]:
    """Either release: ``<class>/v_<stem>_<group>/v_<stem>_<group>_<clip>``, as ``.avi`` or ``.mpg``."""
    clips = []
    for clip in class_folders(root):
        path = clip.video.path
        if "annotation" in (part.lower() for part in path.relative_to(root).parts):
            continue
        match = re.search(KNOWN_NAMES["UCF11"], path.stem, re.IGNORECASE)
        if not match:
            raise InputError(f"{path}: not a UCF11 name such as v_biking_01_01.mpg")
        if not subset or clip.label.lower() in UCF11_WHOLE_CLASSES or int(path.stem[-2:]) <= 4:
            clips.append(LabelledClip(clip.video, clip.label, match[1]))
    return clips
