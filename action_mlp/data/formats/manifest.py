"""Reading a CSV or TSV table of clips, as spreadsheets and people save them."""

import csv
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from action_mlp._util.errors import InputError, VideoError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats.intervals import span_of_frames, span_of_times
from action_mlp.data.formats.layouts import SPLIT_NAMES, tested_split
from action_mlp.data.formats.list_files import (
    DELIMITERS,
    at_line,
    listed_path,
    read_lines,
    require_some_video,
    table_rows,
    tidy_name,
)
from action_mlp.data.formats.plain_lists import is_plain_list, read_plain_list
from action_mlp.data.formats.split_files import HMDB51_LIST
from action_mlp.io.video import VIDEO_SUFFIXES, frame_edges

log = logging.getLogger(__name__)

COLUMNS = ("path", "label", "group", "split", "start", "end", "start_frame", "end_frame")
_HEADER_WITHIN = 50  # lines; titles and notes may come first

Row = Mapping[str, str]  # by column; an absent column reads as empty


def read_manifest(manifest: Path, videos: Path | None = None) -> list[LabelledClip]:
    """The clips in the order of a table, or of a plain list. Videos are opened only for intervals.

    Args:
        videos: Where relative paths start, if not at the manifest.

    Raises:
        InputError: The table cannot be used, or none of its videos exists. Some may be missing.
    """
    if manifest.suffix.lower() in VIDEO_SUFFIXES | {".ods", ".xls", ".xlsx"}:
        raise InputError(f"{manifest}: expected a folder of class folders, or a table saved as CSV or TSV")
    if HMDB51_LIST.fullmatch(manifest.name):  # its 0, 1 and 2 would pass for labels
        raise InputError(f"{manifest}: is one class of an HMDB51 split; give its folder to data=hmdb51")
    lines = read_lines(manifest)
    if header := _find_header(lines):
        clips = _table_clips(manifest, _rows(manifest, lines, *header), videos or manifest.parent)
    elif is_plain_list(manifest, lines):
        clips = read_plain_list(manifest, lines, videos)
    else:
        raise InputError(
            f"{manifest}: found no header row with the columns path and label, separated by commas, "
            "semicolons or tabs, in UTF-8; nor does it begin like a list of 'path label' lines"
        )
    require_some_video(manifest, clips)
    _warn_of_near_twins(manifest, (clip.label for clip in clips))
    return clips


def _table_clips(manifest: Path, rows: Mapping[int, Row], videos: Path) -> list[LabelledClip]:
    tested = tested_split(SPLIT_NAMES.get(row["split"].lower(), "") for row in rows.values())
    edges = cache(_edges_if_readable)
    groups: dict[str, str] = {}  # Ann and ann are one person, who must not be on both sides
    clips = []
    for number, row in rows.items():
        with at_line(manifest, number):
            for name in ("path", "label"):
                if not row[name]:
                    raise InputError(f"the {name} is empty")
            video = _segment(videos / listed_path(row["path"]), row, edges)
            group = groups.setdefault(unicodedata.normalize("NFKC", row["group"]).casefold(), row["group"])
            clips.append(LabelledClip(video, row["label"], group or None, _split(row) == tested))
    return clips


def _rows(manifest: Path, lines: Sequence[str], skip: int, delimiter: str) -> dict[int, Row]:
    """By line number."""
    table = table_rows(manifest, lines, delimiter, skip)
    number, header = next(table)
    names = [_column(cell) for cell in header]
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise InputError(f"{manifest}, line {number}: there are two {twice[0]} columns")
    if ignored := [cell for cell, name in zip(header, names, strict=True) if cell and name not in COLUMNS]:
        log.warning(
            "%s: ignoring the columns %s (known: %s)", manifest, ", ".join(ignored), ", ".join(COLUMNS)
        )
    rows: dict[int, Row] = {}
    for number, cells in table:
        if cells == header:  # tables that were joined
            continue
        row = dict.fromkeys(COLUMNS, "") | dict(zip(names, cells, strict=False))
        with at_line(manifest, number):
            if len(cells) > len(names):
                raise InputError(f"has more cells than the header; quote any cell that holds {delimiter!r}")
            if any("\0" in row[name] or "\n" in row[name] for name in COLUMNS):
                raise InputError("a cell holds a line break or a null character; check the quotation marks")
            for time in row["start"], row["end"]:
                # Spreadsheets that write decimal commas separate cells with something else.
                if delimiter == "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", time):
                    raise InputError(
                        f"{time} is ambiguous; write {time.replace(',', '.')} or {time.replace(',', '')}"
                    )
        rows[number] = row | {name: tidy_name(row[name]) for name in ("label", "group")}
    return rows


def _find_header(lines: Sequence[str]) -> tuple[int, str] | None:
    """How many lines come before the header, and the delimiter that it uses."""
    for skip, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if {"path", "label"} <= set(map(_column, cells)):
                    return skip, delimiter
    return None


def _column(title: str) -> str:
    """``Start Frame`` is ``start_frame``; ``Start time (s)`` is ``start``."""
    name = "_".join(re.findall(r"[^\W_]+", title.lower()))
    if match := re.fullmatch(r"(start|end|stop)_?(?:(frame)|(?:time)?(?:_s|_sec|_seconds)?)", name):
        return match[1].replace("stop", "end") + ("_frame" if match[2] else "")
    return name


def _segment(path: Path, row: Row, edges: Callable[[Path], Sequence[float] | None]) -> Segment:
    if row["start_frame"] or row["end_frame"]:  # the more exact, where a row has both
        return Segment(path, *span_of_frames(row["start_frame"], row["end_frame"], edges(path)))
    if row["start"] or row["end"]:
        return Segment(path, *span_of_times(row["start"], row["end"], edges(path)))
    return Segment(path)


def _edges_if_readable(path: Path) -> Sequence[float] | None:
    try:
        return frame_edges(path)
    except VideoError:
        return None


def _split(row: Row) -> str:
    try:
        return SPLIT_NAMES[row["split"].lower() or "train"]
    except KeyError:
        raise InputError(f"split must be train, val or test; got {row['split']!r}") from None


def _warn_of_near_twins(manifest: Path, values: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for value in dict.fromkeys(values):
        if (twin := seen.setdefault(value.casefold(), value)) != value:
            log.warning("%s: %r and %r differ only in case, but count as two labels", manifest, twin, value)
