"""Finding identical files, and keeping all copies on one side of a split."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from action_mlp._util.errors import VideoError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import Fold, LabelledClip
from action_mlp.io.image_folders import frame_files
from action_mlp.model.fingerprint import file_digest


def identical_videos(paths: Iterable[Path]) -> list[list[Path]]:
    """The sets of paths with equal content, in the order given. Only those of equal size are read."""
    digest = cache(file_digest)  # links to one file are read once
    alike = _alike(dict.fromkeys(paths), _size)
    return [same for sized in alike for same in _alike(sized, lambda path: digest(path.resolve()))]


def with_copies_marked(clips: Sequence[LabelledClip]) -> list[LabelledClip]:
    """Set ``copy_of`` for identical files."""
    return with_originals(clips, identical_videos(clip.video.path for clip in clips))


def with_originals(clips: Sequence[LabelledClip], same: Iterable[Sequence[Path]]) -> list[LabelledClip]:
    """Set ``copy_of`` within each set of files. The original has a group if any of them has."""
    sets = DisjointSet(clip.video.path for clip in sorted(clips, key=lambda clip: clip.group is None))
    for first, *others in same:
        for other in others:
            sets.merge(first, other)
    first_of: dict[Path, Path] = {}
    originals = {path: first_of.setdefault(sets[path], path) for path in sets}
    copies = {path: original for path, original in originals.items() if original != path}
    return [replace(clip, copy_of=copies.get(clip.video.path)) for clip in clips]


def copy_sets(clips: Sequence[LabelledClip]) -> list[list[Path]]:
    """Each original, followed by its copies."""
    sets: dict[Path, dict[Path, None]] = {}
    for clip in clips:
        if clip.copy_of:
            sets.setdefault(clip.copy_of, {clip.copy_of: None})[clip.video.path] = None
    return [list(paths) for paths in sets.values()]


def leaking(clips: Sequence[LabelledClip], fold: Fold) -> set[int]:
    """The training clips that share a recording with a test clip.

    Only a split that came with the data may train on other segments of a file that it tests on.
    """
    real = cache(os.path.realpath)
    tested = defaultdict(list)
    for i in fold.test:
        tested[clips[i].recording].append(clips[i])

    def allowed(train: LabelledClip, test: LabelledClip) -> bool:
        return (
            test.test and _apart(train.video, test.video) and real(train.video.path) == real(test.video.path)
        )

    return {i for i in fold.train if not all(allowed(clips[i], test) for test in tested[clips[i].recording])}


def _apart(one: Segment, other: Segment) -> bool:
    """Neighbours may share a frame, since annotations often start one where the last ends."""
    first, second = sorted((one, other), key=lambda segment: segment.start)
    return first.start < second.start and first.stop is not None and first.stop <= second.start + 1


def _alike(paths: Iterable[Path], key: Callable[[Path], Hashable]) -> list[list[Path]]:
    sets = defaultdict(list)
    for path in paths:
        with suppress(OSError, VideoError):  # a broken clip is reported when it is read
            if value := key(path):  # as is an empty one
                sets[value].append(path)
    return [same for same in sets.values() if len(same) > 1]


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (frame_files(path) if path.is_dir() else [path]))
