"""Rows of names and numbers as CSV or JSON."""

import csv
import io
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from action_mlp._util.text import as_text, printable


def listed_from(table: Path | None, path: Path) -> Path:
    """A video's path as a table in that file must give it, so that it is found from there."""
    if table is None or path.is_absolute() or PureWindowsPath(path).drive or table.parent == Path():
        return path
    try:  # a link in the table's path would make .. lead elsewhere
        return Path(os.path.relpath(path.parent.resolve(), table.parent.resolve())) / path.name
    except ValueError:  # on another drive
        return path.absolute()


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]], digits: int = 3) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(columns)
    for row in rows:
        cells = (row[name] for name in columns)
        table.writerow(f"{cell:.{digits}f}" if isinstance(cell, float) else as_text(cell) for cell in cells)
    return text.getvalue()


def json_text(rows: Iterable[Mapping[str, object]], digits: int = 3) -> str:
    """A list with an object a line."""
    lines = ",\n".join(json_line(row, digits) for row in rows)
    return f"[\n{lines}\n]\n" if lines else "[]\n"


def json_line(row: Mapping[str, object], digits: int = 3) -> str:
    def plain(value: object) -> object:
        if isinstance(value, Mapping):
            return {printable(str(name)): plain(inner) for name, inner in value.items()}
        if isinstance(value, float):
            return round(value, digits) if math.isfinite(value) else None
        return printable(str(value)) if isinstance(value, str | Path) else value

    return json.dumps(plain(row), ensure_ascii=False)
