"""Tables with a row for each clip or interval: users' own, ours, and those of Kinetics and EPIC-Kitchens."""

import csv
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp._util.text import from_text
from action_mlp.data.formats.annotation import Annotation, Reading
from action_mlp.data.formats.columns import IGNORE, Columns, looks_like_time, renamed, squashed
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.layouts import SPLIT_NAMES
from action_mlp.data.formats.list_files import at_place, tidy_name
from action_mlp.data.formats.tables import Table
from action_mlp.data.formats.times import TIMECODE, parse_frame, parse_rate, parse_time
from action_mlp.io.intervals import mean_rate

log = logging.getLogger(__name__)

SUGGESTED = "suggested"  # the column that marks a table of suggestions

_OWN_NOTES = ("score", "note", "fold", "doubt", SUGGESTED)  # columns of ours that nobody need be warned of
_FRAME_RANGE = re.compile(r"(.+)\[(\d{1,9}):(\d{0,9})\]")  # as runs name a part of a recording
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


def is_header(cells: Sequence[str], reading: Reading) -> bool:
    return {"path", "label"} <= _columns(cells, reading).at.keys()


def _is_ours(titles: list[str]) -> bool:
    """A table of predictions, with a column for each class."""
    return titles[:2] == ["path", "prediction"] and "note" in titles


def _columns(header: Sequence[str], reading: Reading) -> Columns:
    titles, known = [squashed(title) for title in header], dict[str, Sequence[str]]()
    if {"narrationid", "verb"} <= set(titles):  # EPIC-Kitchens numbers its own images, not the video's frames
        known = {"label": ["verb"], IGNORE: [title for title in titles if title.endswith("frame")]}
    elif _is_ours(titles):
        known = {IGNORE: [title for title in titles[2:] if title not in ("label", "group")]}
    chosen = {squashed(header[at]) for at in renamed(header, reading.columns)}
    names = {name: [title for title in own if title not in chosen] for name, own in known.items()}
    for name, own in reading.columns.items():
        if chosen.intersection(map(squashed, own)):
            names[name] = [*(names.get(name, ()) if name == IGNORE else ()), *own]
    return Columns(header, names)


def read(path: Path, table: Table, reading: Reading, videos: Videos) -> Iterator[Annotation]:
    columns, records = _columns(table.header, reading), list(table.records())
    with at_place(table.place):
        columns.require_distinct(table.header)
        _refuse_unknown_times(table.header, columns, [cells for _, cells in records])
    titles = [squashed(title) for title in table.header]
    if ignored := [table.header[at] for at in columns.unknown if titles[at] not in _OWN_NOTES]:
        log.warning("%s: ignoring the columns %s", path, ", ".join(ignored))
    suggested, unlabelled = SUGGESTED in titles, 0
    joins_labels = table.delimiter and (titles[columns.at["label"]] == "prediction" or _is_ours(titles))
    classes = set(map(from_text, table.header))
    for place, cells in records:
        row = {role: from_text(cells[at]) for role, at in columns.at.items()}
        if not row["label"] and (suggested or "prediction" in titles):
            unlabelled += 1
            continue
        with at_place(place):
            if any("\0" in cell or "\n" in cell for cell in row.values()):
                raise InputError("a cell holds a line break or a null character; check the quotation marks")
            if empty := [name for name in ("path", "label") if not row[name]]:
                raise InputError(f"the {empty[0]} is empty")
            if part := _FRAME_RANGE.fullmatch(row["path"]):
                row |= {
                    "path": part[1],
                    "start:frame": part[2],
                    "end:frame": part[3] and str(int(part[3]) - 1),
                }
            if titles[columns.at["path"]] == "youtubeid":
                row = _as_downloaded(path, row, videos)
            video = videos.find(path, row["path"])
            fps = parse_rate(row["fps"]) if row.get("fps") else None
            timed = any(map(TIMECODE.fullmatch, row.values()))
            edges = videos.edges(video, fps) if timed else None
            start_s, end_s = _times(row, columns, table.delimiter, mean_rate(edges) if edges else fps)
            names = {name: tidy_name(row.get(name, "")) for name in ("tier", "subject", "group", "region")}
            annotation = Annotation(
                place,
                video,
                tidy_name(row["label"]),
                start_s,
                end_s,
                *_frames(row),
                fps=fps,
                tier=names["tier"],
                subject=names["subject"],
                group=names["group"],
                region=names["region"],
                split=_split(row.get("split", "")),
                typed=True,
                suggested=suggested,
            )
        several = joins_labels and row["label"] not in classes  # a class may have | in its name
        for label in next(csv.reader([row["label"]], delimiter="|")) if several else [row["label"]]:
            yield replace(annotation, label=tidy_name(label))
    if unlabelled:
        log.warning("%s: left out %d rows without a label", path, unlabelled)


def _times(
    row: Mapping[str, str], columns: Columns, delimiter: str, fps: float | None
) -> tuple[float | None, float | None]:
    def seconds(side: str) -> float | None:
        if not (column := columns.time(side)) or not (text := row.get(f"{side}:{column[1]}")):
            return None
        return parse_time(text, column[1], delimiter=delimiter, fps=fps)

    start_s, end_s = seconds("start"), seconds("end")
    if end_s is None and not row.get("end:frame") and (duration_s := seconds("duration")) is not None:
        if start_s is None and row.get("start:frame"):
            raise InputError("a duration in seconds needs a start in seconds; or give end_frame")
        end_s = (start_s or 0) + duration_s
    if end_s is not None and end_s < (start_s or 0):
        raise InputError(f"end {end_s:g} is not after start {start_s:g}")
    return start_s, end_s


def _frames(row: Mapping[str, str]) -> tuple[int | None, int | None]:
    first, last, count = (
        parse_frame(text) if (text := row.get(f"{side}:frame")) else None
        for side in ("start", "end", "duration")
    )
    if last is None and count is not None:
        if first is None and any(cell for role, cell in row.items() if role.startswith("start:")):
            raise InputError("a duration in frames needs a start_frame; or give the end in seconds")
        last = (first or 0) + count - 1
    if last is not None and last < (first or 0):
        raise InputError(f"end_frame {last} is before start_frame {first or 0}")
    return first, last


def _as_downloaded(path: Path, row: dict[str, str], videos: Videos) -> dict[str, str]:
    """Kinetics' own tools keep only the labelled seconds of a video, in a file that is named after them."""
    trimmed = "_".join(
        [row["path"], *(f"{parse_time(row.get(at) or '0'):06.0f}" for at in ("start:s", "end:s"))]
    )
    if os.path.lexists(videos.find(path, trimmed)):
        return row | {"path": trimmed, "start:s": "", "end:s": ""}
    return row


def _split(text: str) -> str:
    if text and text.lower() not in SPLIT_NAMES:
        raise InputError(f"split must be train, val or test; got {text!r}")
    return SPLIT_NAMES.get(text.lower(), "")


def _refuse_unknown_times(header: Sequence[str], columns: Columns, rows: Sequence[Sequence[str]]) -> None:
    """Rows whose times were passed over would stand for whole videos."""
    if columns.has("start") and (columns.has("end") or columns.has("duration")):
        return
    cells = {at: [row[at] for row in rows] for at in columns.unknown}
    suspects = [at for at in cells if looks_like_time(header[at], cells[at])]
    numbers = {
        at: [float(cell.replace(",", ".")) for cell in column]
        for at, column in cells.items()
        if column and all(map(_NUMBER.fullmatch, column))
    }
    repeats = len({row[columns.at["path"]] for row in rows}) < len(rows)
    for one, other in pairwise(numbers):  # in whatever language: two numbers, the second always greater
        varies = len(set(numbers[one])) > 1 and (repeats or any(number % 1 for number in numbers[one]))
        if varies and all(a < b for a, b in zip(numbers[one], numbers[other], strict=True)):
            suspects.append(one)
    if suspects:
        title = header[min(suspects)]
        raise InputError(
            f"the column {title!r} looks like a time, but its meaning is not known. Call it start, end or "
            f"duration, or say what it is, as in --column 'start={title}' or --column 'ignore={title}'"
        )
