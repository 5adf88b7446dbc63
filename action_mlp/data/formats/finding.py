"""Finding the videos that files of labels name, whatever machine those were made on."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath

from action_mlp._util.errors import InputError, VideoError
from action_mlp.data.formats.intervals import Edges
from action_mlp.data.formats.layouts import scan, video_name
from action_mlp.data.formats.list_files import listed_path
from action_mlp.io.video import frame_edges


class Videos:
    """The videos under ``folder``, or else under each file's own. Each is looked for and opened once.

    Args:
        fps: The rate of those that have none.
    """

    def __init__(self, folder: Path | None = None, fps: float | None = None) -> None:
        if folder is not None and not folder.is_dir():
            raise InputError(f"{folder}: no such folder of videos")
        self.folder, self.fps = folder, fps
        self._index, self._edges, self.find = cache(_by_name), cache(_edges_if_readable), cache(self._find)
        self._real, self._spellings = cache(os.path.realpath), dict[tuple[str, str], Path]()
        self._taken: dict[tuple[Path, Path], Path] = {}

    def edges(self, path: Path, fps: float | None = None) -> Edges | None:
        """``None`` for a video that cannot be read."""
        return self._edges(path, fps or self.fps)

    def under_folder(self) -> set[Path]:
        found = self._index(self.folder).values() if self.folder else ()
        return {self._spelt(path) for paths in found for path in paths}

    def _find(self, file: Path, *names: str, exported: bool = False) -> Path:
        """The video that ``file`` calls by one of these names; if there is none, where the first would be.

        Args:
            exported: A tool wrote the name, so its folders may well be those of another machine.
        """
        base, paths = self.folder or file.parent, [listed_path(name) for name in names]
        there = [at / path for at in (base, file.parent) for path in paths if os.path.lexists(at / path)]
        if there and not (exported and self.folder):
            self._taken.setdefault((file, there[0]), paths[0])
            return self._spelt(there[0])
        for path in paths:
            # With run/1.mp4 missing, walk/1.mp4 is not the video that a list means.
            own_folders = self.folder is None or os.path.isdir(base / path.parent)  # noqa: PTH112
            if found := self._named(base, path, len(path.parts) if own_folders and not exported else 1):
                return self._take(file, found, paths[0])
        return there[0] if there else paths[0] if PureWindowsPath(paths[0]).drive else base / paths[0]

    def _named(self, base: Path, path: Path, least: int) -> Path | None:
        """The video whose path ends most like this one: in ``least`` parts or more."""
        index = self._index(base)
        found = index.get(_key(path.name)) or index.get(_key(video_name(path)), [])
        alike = {video: _common_end(video.absolute().parent.parts, path.parent.parts) + 1 for video in found}
        most = max([least, *alike.values()])
        best = [video for video in found if alike[video] == most]
        best = [video for video in best if video.name == path.name] or best
        if len({os.path.realpath(video) for video in best}) > 1:
            raise InputError(
                f"{path.name} may be {best[0]} or {best[1]}; give --videos a folder that holds only one"
            )
        return best[0] if best else None

    def _take(self, file: Path, video: Path, path: Path) -> Path:
        """A video that was found by name must not be one that the file knows by another path."""
        other = self._taken.setdefault((file, video), path)
        if _key(str(other)) != _key(str(path)):
            raise InputError(
                f"{other} and {path} would both be {video}; put each video in a folder named as here"
            )
        return self._spelt(video)

    def _spelt(self, video: Path) -> Path:
        """Files in different folders reach one video by several paths. The first counts, made direct."""
        folder, direct = self._real(video.parent), Path(os.path.normpath(video))
        return self._spellings.setdefault(
            (folder, video.name), direct if self._real(direct.parent) == folder else video
        )


def _key(name: str) -> str:
    """Systems differ on letter case and accents, and uploads replace spaces."""
    return unicodedata.normalize("NFC", name).casefold().replace(" ", "_")


def _by_name(folder: Path) -> dict[str, list[Path]]:
    """With and without the suffix, which ids and converted videos do not share."""
    index = defaultdict(list)
    for video in scan(folder).videos:
        for name in {_key(video.name), _key(video_name(video))}:
            index[name].append(video)
    return dict(index)


def _common_end(one: Sequence[str], other: Sequence[str]) -> int:
    alike = map(eq, map(_key, reversed(one)), map(_key, reversed(other)), strict=False)
    return len(list(takewhile(bool, alike)))


def _edges_if_readable(path: Path, fps: float | None) -> Edges | None:
    try:
        return frame_edges(path, fps)
    except VideoError:
        return None
