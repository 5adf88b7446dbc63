"""Tables in text files and Excel workbooks, as spreadsheets and people save them."""

import csv
import datetime
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from action_mlp._util.errors import InputError
from action_mlp.data.formats.list_files import (
    DELIMITERS,
    MAX_BYTES,
    at_place,
    read_bytes,
    table_rows,
    trimmed,
)

HEADER_WITHIN = 200  # rows; titles and notes may come first

Row = tuple[str, list[str]]  # its place, and its cells
IsHeader = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class Table:
    above: list[Row]  # before the header
    place: str  # of the header
    header: list[str]
    rows: list[Row]
    delimiter: str = ""

    def records(self) -> Iterator[Row]:
        """The rows, each as long as the header."""
        for place, cells in self.rows:
            if cells == self.header:  # tables that were joined
                continue
            if len(cells) > len(self.header):
                advice = f"; quote any cell that holds {self.delimiter!r}" if self.delimiter else ""
                raise InputError(f"{place}: has more cells than the header{advice}")
            yield place, cells + [""] * (len(self.header) - len(cells))


def text_table(path: Path, lines: Sequence[str], is_header: IsHeader) -> Table | None:
    """The header also tells the delimiter."""
    for skip, line in enumerate(lines[:HEADER_WITHIN]):
        for delimiter in DELIMITERS:
            if is_header(_cells(line, delimiter)):
                (place, header), *rows = (
                    (f"{path}, line {number}", cells)
                    for number, cells in table_rows(path, lines, delimiter, skip)
                )
                above = [(f"{path}, line {i + 1}", _cells(lines[i], delimiter)) for i in range(skip)]
                return Table([row for row in above if row[1]], place, header, rows, delimiter)
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    except csv.Error:
        return []


def sheet_tables(path: Path, is_header: IsHeader) -> dict[str, Table | None]:
    """The table of each sheet that is not empty, if it has one."""
    tables: dict[str, Table | None] = {}
    for name, rows in _sheets(path).items():
        at = next((at for at, (_, cells) in enumerate(rows[:HEADER_WITHIN]) if is_header(cells)), None)
        if at is not None:
            tables[name] = Table(rows[:at], *rows[at], rows[at + 1 :])
        elif rows:
            tables[name] = None
    return tables


def _sheets(path: Path) -> dict[str, list[Row]]:
    from openpyxl import load_workbook

    content = BytesIO(read_bytes(path))
    with at_place(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and other parts that are not read
        try:
            if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_BYTES:
                raise InputError(f"a workbook can unpack to at most {MAX_BYTES // 2**20} MiB; save it as CSV")
            with closing(load_workbook(content, read_only=True, data_only=True)) as book:
                return {sheet.title: list(_sheet_rows(path, sheet)) for sheet in book.worksheets}
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise
            raise InputError("is damaged, locked by a password, or no Excel workbook") from error


def _sheet_rows(path: Path, sheet: Any) -> Iterable[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    for number, row in enumerate(sheet.iter_rows(), 1):
        if cells := trimmed(map(_shown, row)):
            yield f"{path}, sheet {sheet.title}, row {number}", cells


def _shown(cell: Any) -> str:
    """A cell as it was typed, with all its digits."""
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        # Excel takes a typed 1:05 for hours and minutes, and goes on showing it as typed.
        as_typed = not seconds and not re.search("s", cell.number_format, re.IGNORECASE)
        return clock if as_typed else f"{clock}:{seconds:06.3f}"
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)
