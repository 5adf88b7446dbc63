"""Reading a table of named areas."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.data.formats.columns import squashed
from action_mlp.data.formats.layouts import video_name
from action_mlp.data.formats.list_files import at_place, listed_path, read_lines, tidy_name
from action_mlp.data.formats.tables import sheet_tables, text_table
from action_mlp.io.regions import Box, Regions, require_box, require_regions

_TITLES = {  # where a table has several, the first counts; ImageJ's BX is a corner, and its X a centre
    "name": ("region", "name", "roi", "cage", "station", "label"),
    "path": ("path", "video", "file", "recording"),
    "left": ("left", "x0", "xmin", "bx", "x1", "x"),
    "top": ("top", "y0", "ymin", "by", "y1", "y"),
    "right": ("right", "xmax", "x2", "x1"),
    "bottom": ("bottom", "ymax", "y2", "y1"),
    "width": ("width", "w"),
    "height": ("height", "h"),
}


def read_regions(table: Path, videos: Sequence[Path]) -> dict[Path, Regions]:
    """Each video's regions: those of the rows that name it, and of the rows that name no video."""
    listed: dict[Path | None, dict[str, Box]] = defaultdict(dict)
    if table.suffix.lower() in (".xlsx", ".xlsm"):
        tables = list(sheet_tables(table, _is_header).values())
    else:
        tables = [text_table(table, read_lines(table), _is_header)]
    for found in filter(None, tables):
        columns = _columns(found.header)
        for place, cells in found.records():
            with at_place(place):
                row = {role: cells[at] for role, at in columns.items()}
                own, name = (
                    listed[listed_path(row["path"]) if row.get("path") else None],
                    tidy_name(row["name"]),
                )
                if not name or name in own:
                    raise InputError(f"there are two regions {name!r}" if name else "the region has no name")
                own[name] = _box(row)
                require_box(name, own[name])
    if not listed:
        raise InputError(
            f"{table}: found no rows under a header with the columns region, left, top, right and bottom, "
            "or region, x, y, width and height"
        )
    return {video: _regions_of(video, listed, table) for video in videos}


def _regions_of(video: Path, listed: dict[Path | None, dict[str, Box]], table: Path) -> Regions:
    whole = video.resolve(), video.absolute()
    named = [
        path
        for path in filter(None, listed)
        if (table.parent / path).resolve() in whole
        or any(one.parts[-len(path.parts) :] == path.parts for one in whole)
        or str(path) == video_name(video)
    ]
    regions = {name: box for path in (None, *named) for name, box in listed.get(path, {}).items()}
    with at_place(table):
        if not regions:
            raise InputError(f"has no region for {video}")
        require_regions(regions)
    return regions


def _columns(header: Sequence[str]) -> dict[str, int]:
    titles, columns = [squashed(title).removesuffix("px") for title in header], dict[str, int]()
    for role, names in _TITLES.items():
        places = (titles.index(name) for name in names if name in titles)
        if (at := next((at for at in places if at not in columns.values()), None)) is not None:
            columns[role] = at
    return columns


def _is_header(cells: Sequence[str]) -> bool:
    roles = _columns(cells).keys()
    return roles >= {"name", "left", "top"} and (roles >= {"right", "bottom"} or roles >= {"width", "height"})


def _box(row: dict[str, str]) -> Box:
    def number(role: str) -> float:
        try:
            return float(row[role].replace(",", "."))
        except ValueError:
            raise InputError(f"{role} is {row[role]!r}, which is not a number") from None

    left, top = number("left"), number("top")
    if "right" in row and "bottom" in row:
        return left, top, number("right"), number("bottom")
    return left, top, round(left + number("width"), 9), round(top + number("height"), 9)
