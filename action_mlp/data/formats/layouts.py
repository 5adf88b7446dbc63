"""Finding labelled clips in folders."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.list_files import tidy_name
from action_mlp.data.groups import KNOWN_NAMES, WEIZMANN_NAME
from action_mlp.io.image_folders import holds_frames
from action_mlp.io.video import VIDEO_SUFFIXES

log = logging.getLogger(__name__)

UCF11_WHOLE_CLASSES = ("biking", "walking")  # the original study used all their clips, and 01-04 elsewhere
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def tested_split(splits: Iterable[str]) -> str:
    """The test clips if there are any, and then validation clips train; else the validation clips."""
    return "test" if "test" in splits else "val"


def find_videos(folder: Path) -> list[Path]:
    """All video files and folders of numbered images at or under a folder, sorted.

    Links are followed; hidden files and folders are passed over.
    """
    videos = []
    for here, files in _walk(folder):
        videos += [here / name for name in files if Path(name).suffix.lower() in VIDEO_SUFFIXES]
        if holds_frames(files):
            videos.append(here)
    holders = {parent for path in videos for parent in path.parents}  # whose images are just thumbnails
    return sorted(path for path in videos if path not in holders)


def video_name(path: Path) -> str:
    """Without the suffix, which a folder of images lacks."""
    return path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name


def find_files(folder: Path) -> Iterator[Path]:
    return (here / name for here, files in _walk(folder) for name in files)


def find_annotations(folder: Path, name: str) -> Path:
    """The file of this name, at any depth."""
    for path in find_files(folder):
        if path.name == name:
            return path
    raise InputError(f"{folder}: holds no {name}; put it there, or set data.annotations")


def subfolders(folder: Path) -> list[Path]:
    """None if the folder cannot be listed."""
    _, names, _ = next(os.walk(folder), ("", [], []))
    return [folder / name for name in _shown(names)]


def _shown(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if name[0] != "." and name not in _SYSTEM_FOLDERS)


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder, with the names of its files."""
    if not folder.is_dir():
        raise InputError(f"{folder}: {'is not a folder' if folder.exists() else 'no such file or folder'}")
    for parent, folders, files in os.walk(folder, onerror=_warn_unlisted, followlinks=True):
        here = Path(parent)
        above = {os.path.realpath(path) for path in (here, *here.parents)}  # a link to one of these is a loop
        folders[:] = [name for name in _shown(folders) if os.path.realpath(here / name) not in above]
        yield here, _shown(files)


def _warn_unlisted(error: OSError) -> None:
    log.warning("Left out the folder %s: %s", error.filename, error.strerror)


def class_folders(root: Path) -> list[LabelledClip]:
    """One folder a class, with videos at any depth; or ``train/`` and ``test/``, each laid out so."""
    found = [path.relative_to(root).parts for path in find_videos(root)]
    splits = _split_folders(found)
    depth = 1 if splits else 0  # of the class folders
    paths = [parts for parts in found if len(parts) > depth + 1 and (not splits or parts[0] in splits)]
    if loose := sorted(set(found).difference(paths)):
        example = root.joinpath(*loose[0])
        log.warning("%d videos are in no class folder and are left out, such as %s", len(loose), example)
    filled = {root.joinpath(*parts[: depth + 1]) for parts in found}
    for parent in [root / name for name in splits] or [root]:
        for folder in sorted(set(subfolders(parent)) - filled) if paths else ():
            log.warning("%s holds no videos and is left out", folder)
    tested = tested_split(splits[parts[0]] for parts in paths) if splits else ""
    return [
        LabelledClip(
            Segment(root.joinpath(*parts)), tidy_name(parts[depth]), test=splits.get(parts[0]) == tested
        )
        for parts in paths
    ]


def _split_folders(paths: Iterable[tuple[str, ...]]) -> dict[str, str]:
    """The top folders that are splits rather than classes, and which split each is."""
    inner: dict[str, set[str]] = defaultdict(set)
    for parts in paths:
        if len(parts) > 1:
            inner[parts[0]].update(parts[1:-1][:1])
    splits = {name: SPLIT_NAMES[name.lower()] for name in inner if name.lower() in SPLIT_NAMES}
    if len(splits) == len(inner):
        return splits if any(inner.values()) else {}
    # Beside other folders, train may be a class; but not if test has the same folders in it.
    held = [inner[name] for name in splits if inner[name]]
    return splits if len(held) > 1 and len(set.intersection(*held)) > 1 else {}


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
