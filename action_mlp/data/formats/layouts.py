"""Finding labelled clips in folders."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from action_mlp._util.errors import InputError, VideoError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.list_files import tidy_name
from action_mlp.data.groups import KNOWN_NAMES, WEIZMANN_NAME
from action_mlp.io.image_folders import frame_files, holds_frames
from action_mlp.io.video import is_video

log = logging.getLogger(__name__)

UCF11_WHOLE_CLASSES = ("biking", "walking")  # the original study used all their clips, and 01-04 elsewhere
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_MOST_KINDS = 8
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def tested_split(splits: Iterable[str]) -> str:
    """The test clips if there are any, and then validation clips train; else the validation clips."""
    return "test" if "test" in splits else "val"


class Contents(NamedTuple):
    videos: list[Path]  # video files and folders of images
    others: list[Path]  # every file that is in none of those, and hidden folders


def scan(folder: Path) -> Contents:
    """What is at or under a folder, sorted. Links are followed."""
    videos, series, others = [], [], []
    for here, files, hidden in _walk(folder):
        own = {name for name in files if is_video(here / name)}
        videos += [here / name for name in own]
        others += [here / name for name in (*files, *hidden) if name not in own]
        if holds_frames(files):
            series.append(here)
    holders = {parent for path in videos + series for parent in path.parents}  # their images are thumbnails
    series = [path for path in series if path not in holders]
    return Contents(sorted(videos + series), sorted(set(others).difference(*map(_frames_in, series))))


def _frames_in(folder: Path) -> list[Path]:
    try:
        return frame_files(folder)
    except VideoError:  # reading it reports that
        return list(folder.iterdir())


def find_videos(folder: Path) -> list[Path]:
    """All video files and folders of images at or under a folder, sorted. Other files are counted aloud."""
    videos, others = scan(folder)
    if others:
        kinds = Counter(
            "hidden" if not _is_shown(path.name) else path.suffix.lower() or "no suffix" for path in others
        )
        counts = ", ".join(f"{kind}: {count}" for kind, count in kinds.most_common(_MOST_KINDS))
        example = min(others, key=lambda path: not _is_shown(path.name))
        log.warning(
            "Left out %d files that are not taken for videos (%s), such as %s", len(others), counts, example
        )
    return videos


def video_name(path: Path) -> str:
    """Without the suffix, which a folder of images lacks."""
    return path.stem if is_video(path) else path.name


def find_files(folder: Path) -> Iterator[Path]:
    return (here / name for here, files, _ in _walk(folder) for name in files)


def find_annotations(folder: Path, name: str) -> Path:
    """The file of this name, at any depth."""
    for path in find_files(folder):
        if path.name == name:
            return path
    raise InputError(f"{folder}: holds no {name}; put it there, or set data.annotations")


def _subfolders(folder: Path) -> list[Path]:
    """None if the folder cannot be listed."""
    _, names, _ = next(os.walk(folder), ("", [], []))
    return [folder / name for name in filter(_is_shown, names)]


def _is_shown(name: str) -> bool:
    return name[0] != "." and name not in _SYSTEM_FOLDERS


def _walk(folder: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Each folder, with the names of its files, and of its hidden files and folders."""
    if not folder.is_dir():
        raise InputError(f"{folder}: {'is not a folder' if folder.exists() else 'no such file or folder'}")
    for parent, folders, files in os.walk(folder, onerror=_warn_unlisted, followlinks=True):
        here, hidden = Path(parent), list(filterfalse(_is_shown, files + folders))
        above = {os.path.realpath(path) for path in (here, *here.parents)}  # a link to one of these is a loop
        folders[:] = sorted(n for n in filter(_is_shown, folders) if os.path.realpath(here / n) not in above)
        yield here, sorted(filter(_is_shown, files)), hidden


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
        for folder in sorted(set(_subfolders(parent)) - filled) if paths else ():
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
