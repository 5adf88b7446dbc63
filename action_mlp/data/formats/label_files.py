"""Reading files of labels, whatever made them, and keeping the rows that the user has chosen."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from action_mlp._util.errors import InputError
from action_mlp.data.formats import boris, elan, elan_tables, label_studio, manifest
from action_mlp.data.formats.annotation import BACKGROUND, NO_SUBJECT, REVIEWED, Annotation, Reading
from action_mlp.data.formats.columns import require_known
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.list_files import read_bytes, read_lines, tidy_name
from action_mlp.data.formats.plain_lists import is_plain_list, read_plain_list
from action_mlp.data.formats.split_files import HMDB51_LIST
from action_mlp.data.formats.tables import Table, sheet_tables, text_table
from action_mlp.io.video import VIDEO_SUFFIXES

log = logging.getLogger(__name__)


class _Reader(NamedTuple):
    kind: str
    is_header: Callable[[Sequence[str], Reading], bool]
    read: Callable[[Path, Table, Reading, Videos], Iterable[Annotation]]


_TITLED = (
    _Reader("BORIS events", boris.is_header, boris.read),
    _Reader("ELAN export", elan_tables.is_header, elan_tables.read_titled),
    _Reader("table", manifest.is_header, manifest.read),
)
_UNTITLED = (_Reader("ELAN export", elan_tables.is_first_line, elan_tables.read_untitled),)
_ADVICE = {
    ".boris": "is a project of BORIS; export its events (Observations > Export events > Aggregated events)",
    **dict.fromkeys((".ods", ".xls", ".numbers"), "save this table as .xlsx or CSV"),
    **dict.fromkeys(VIDEO_SUFFIXES, "expected a folder of class folders, or a file of labels"),
}
_MOST_NAMED = 12


@dataclass(frozen=True)
class LabelFile:
    path: Path
    kind: str
    rows: list[Annotation]  # all that it holds
    chosen: list[Annotation]  # with their labels merged


def read_label_files(paths: Iterable[Path], reading: Reading, videos: Videos) -> list[LabelFile]:
    require_known(reading.columns)
    files = []
    for path in dict.fromkeys(paths):
        kind, found = _read(path, reading, videos)
        rows = list(found)
        files.append(LabelFile(path, kind, rows, chosen_rows(rows, reading)))
    return files


def _read(path: Path, reading: Reading, videos: Videos) -> tuple[str, Iterable[Annotation]]:
    suffix = path.suffix.lower()
    if suffix in _ADVICE:
        raise InputError(f"{path}: {_ADVICE[suffix]}")
    if HMDB51_LIST.fullmatch(path.name):  # its 0, 1 and 2 would pass for labels
        raise InputError(f"{path}: is one class of an HMDB51 split; give its folder to data=hmdb51")
    if suffix == ".eaf":
        return "ELAN file", elan.read(path, reading, videos)
    if suffix == ".json":
        return _read_json(path, reading, videos)
    lines = None if suffix in (".xlsx", ".xlsm") else read_lines(path)
    if found := _read_tables(path, lines, _TITLED, reading, videos):
        return found
    if lines is not None and is_plain_list(path, lines):
        return "list", read_plain_list(path, lines, videos)
    if found := _read_tables(path, lines, _UNTITLED, reading, videos):
        return found
    raise InputError(
        f"{path}: found no header row with the columns path and label, separated by commas, semicolons or "
        "tabs, in UTF-8; nor is it an export of BORIS or ELAN, or a list of 'path label' lines. If the "
        "columns have other titles, say so, as in --column path=Film"
    )


def _read_tables(
    path: Path, lines: Sequence[str] | None, readers: Sequence[_Reader], reading: Reading, videos: Videos
) -> tuple[str, list[Annotation]] | None:
    """Those in the lines or, without lines, in a workbook; ``None`` if no reader knows any."""

    def is_header(cells: Sequence[str]) -> bool:
        return any(reader.is_header(cells, reading) for reader in readers)

    tables = sheet_tables(path, is_header) if lines is None else {"": text_table(path, lines, is_header)}
    kind, rows = None, list[Annotation]()
    for table in filter(None, tables.values()):
        kind, _, read = next(reader for reader in readers if reader.is_header(table.header, reading))
        rows += read(path, table, reading, videos)
    if kind and (others := [name for name, table in tables.items() if table is None]):
        log.warning("%s: left out the sheets without labels: %s", path, ", ".join(others))
    return (kind, rows) if kind else None


def _read_json(path: Path, reading: Reading, videos: Videos) -> tuple[str, Iterable[Annotation]]:
    try:
        content = json.loads(read_bytes(path))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not JSON ({error})") from error
    items = content if isinstance(content, list) else [content]
    if not all(isinstance(item, dict) and "path" in item for item in items):
        return "Label Studio export", label_studio.read(path, content, reading, videos)
    # Ours: a table, with an object for each row.
    header = list(dict.fromkeys(name for item in items for name in item if name not in ("labels", "scores")))
    rows = [
        (f"{path}, item {number}", ["" if row.get(name) is None else str(row[name]) for name in header])
        for number, item in enumerate(items, 1)
        for row in _one_label_each(item)
    ]
    if not items:
        return "table", []
    if not manifest.is_header(header, reading):
        raise InputError(f"{path}: its items need a path and a label")
    return "table", manifest.read(path, Table([], str(path), header, rows), reading, videos)


def _one_label_each(item: dict[str, object]) -> list[dict[str, object]]:
    labels = item.get("labels")
    return (
        [item | {"prediction": label} for label in labels] if labels and isinstance(labels, list) else [item]
    )


def chosen_rows(rows: Sequence[Annotation], reading: Reading) -> list[Annotation]:
    """A file without tiers or subjects, such as one of corrections, loses no rows to a choice of those."""
    merged = {tidy_name(old): tidy_name(new) for new, olds in reading.merge.items() for old in olds}
    tiers = set(map(tidy_name, reading.tiers)) if any(row.tier for row in rows) else set()
    subjects = set(map(tidy_name, reading.subjects)) if any(row.subject for row in rows) else set()
    labels = set(map(tidy_name, reading.labels))
    kept = []
    for given in rows:
        row = replace(given, label=merged[given.label]) if given.label in merged else given
        about_all = row.label.casefold() in (BACKGROUND, REVIEWED)
        if (
            (not tiers or row.tier in tiers or row.is_review)
            and (
                not subjects or (row.subject or NO_SUBJECT) in subjects or (row.is_review and not row.subject)
            )
            and (not labels or labels & {given.label, row.label} or about_all)
        ):
            kept.append(row)
    return kept


def require_present(files: Sequence[LabelFile], reading: Reading) -> None:
    """Refuse a chosen tier, subject or label that none of the files has."""
    rows = [row for file in files for row in file.rows]
    labels = {row.label for row in rows}
    for what, wanted, present in (
        ("tier", reading.tiers, {row.tier for row in rows} - {""}),
        ("subject", reading.subjects, {row.subject or NO_SUBJECT for row in rows}),
        ("label", [old for olds in reading.merge.values() for old in olds], labels),
        ("label", reading.labels, labels | set(reading.merge)),
    ):
        for name in (name for name in map(tidy_name, wanted) if name not in present):
            near = get_close_matches(name, sorted(present), _MOST_NAMED, 0)
            some = "the nearest are" if len(present) > _MOST_NAMED else "there are:"
            raise InputError(f"no row has the {what} {name!r}; {some} {', '.join(near) or 'none'}")
