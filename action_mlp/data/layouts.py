"""Finding labelled clips in folders."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from action_mlp.data.clips import LabelledClip, Segment
from action_mlp.data.groups import KNOWN_NAMES, WEIZMANN_NAME
from action_mlp.data.video import VIDEO_SUFFIXES
from action_mlp.errors import InputError

log = logging.getLogger(__name__)

UCF11_WHOLE_CLASSES = ("biking", "walking")  # the original study used all their clips, and 01-04 elsewhere
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def tested_split(splits: Iterable[str]) -> str:
    """The test clips if there are any, and then validation clips train; else the validation clips."""
    return "test" if "test" in splits else "val"


def find_videos(folder: Path) -> list[Path]:
    """All videos under a folder, sorted. Links are followed; hidden files and folders are passed over."""
    return sorted(path for path in _files(folder) if path.suffix.lower() in VIDEO_SUFFIXES)


def find_annotations(folder: Path, name: str) -> Path:
    """The file of this name, at any depth."""
    for path in _files(folder):
        if path.name == name:
            return path
    raise InputError(f"{folder}: holds no {name}; put it there, or set data.annotations")


def _files(folder: Path) -> Iterator[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: {'is not a folder' if folder.exists() else 'no such file or folder'}")
    for parent, folders, files in os.walk(folder, onerror=_warn_unlisted, followlinks=True):
        here = Path(parent)
        above = {os.path.realpath(path) for path in (here, *here.parents)}  # a link to one of these is a loop
        folders[:] = sorted(
            name for name in folders if name[0] != "." and os.path.realpath(here / name) not in above
        )
        yield from (here / name for name in files if name[0] != ".")


def _warn_unlisted(error: OSError) -> None:
    log.warning("Left out the folder %s: %s", error.filename, error.strerror)


def class_folders(root: Path) -> list[LabelledClip]:
    """One folder a class, with videos at any depth; or just ``train/`` and ``test/``, each laid out so."""
    paths = [path.relative_to(root).parts for path in find_videos(root)]
    splits = {parts[0]: SPLIT_NAMES.get(parts[0].lower(), "") for parts in paths if len(parts) > 1}
    is_split = {"train"} < set(splits.values()) and all(splits.values())
    depth = 1 if is_split else 0  # of the class folders
    if loose := [Path(*parts) for parts in paths if len(parts) <= depth + 1]:
        log.warning("%d videos are in no class folder and are left out, such as %s", len(loose), loose[0])
    paths = [parts for parts in paths if len(parts) > depth + 1]
    tested = tested_split(splits[parts[0]] for parts in paths) if is_split else None
    return [
        LabelledClip(Segment(root.joinpath(*parts)), parts[depth], test=splits[parts[0]] == tested)
        for parts in paths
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
