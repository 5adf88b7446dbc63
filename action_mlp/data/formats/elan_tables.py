"""ELAN's tab-delimited export: an untitled line for each annotation, or a titled column for each tier."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.data.formats.annotation import Annotation, Reading
from action_mlp.data.formats.columns import IGNORE, Columns, renamed, squashed, time_role
from action_mlp.data.formats.elan import is_video, video_names, with_labels
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.list_files import at_place, tidy_name
from action_mlp.data.formats.tables import Table
from action_mlp.data.formats.times import TIMECODE, parse_seconds, parse_time

_TIME_TITLE = re.compile(r"(.+) - (hh:mm:ss\.ms|ss\.msec|msec|PAL|PAL-50fps|NTSC)", re.IGNORECASE)
_MEDIA_LINE = re.compile(r"#(.+?) -- offset: (-?\d+)")
_ANNOTATION_ID = re.compile(r"\s*\[a(?:nn)?\d+\]$")
_ROUNDING_S = 0.054  # a spreadsheet rounds each clock to a tenth of a second
_BRIEFEST_MS = 100  # if no annotation is longer, whole numbers are seconds that lost their .0
_PROBES = 50


@dataclass(frozen=True)
class _Layout:
    """Of lines without titles: names, then each of begin, end and perhaps duration in some formats."""

    names: int  # the tier, then the participant
    formats: int
    times: int

    @property
    def stop(self) -> int:
        return self.names + self.formats * self.times

    def spellings(self, cells: Sequence[str], time: int) -> Sequence[str]:
        return cells[self.names + time * self.formats :][: self.formats]

    def numbers(self, cells: Sequence[str]) -> list[float] | None:
        """Begin and end in the most exact format, in its unit; or ``None`` if the line does not fit."""
        if len(cells) < self.stop:
            return None
        try:
            values = [
                [parse_seconds(text) for text in self.spellings(cells, time) if not TIMECODE.fullmatch(text)]
                for time in range(self.times)
            ]
        except InputError:
            return None
        if not values[0] or any(len(own) != len(values[0]) for own in values):
            return None
        agree = all(min(abs(own[0] - v), abs(own[0] - v / 1000)) < _ROUNDING_S for own in values for v in own)
        begin, end, *duration = (own[-1] for own in values)
        adds_up = all(abs(end - begin - length) < 3 * _ROUNDING_S for length in duration)
        return [begin, end] if agree and adds_up and end > begin else None


_LAYOUTS = sorted(
    (_Layout(names, formats, times) for names in (2, 1, 0) for formats in (1, 2, 3, 4) for times in (2, 3)),
    key=lambda layout: -layout.formats * layout.times,
)


def is_header(cells: Sequence[str], reading: Reading) -> bool:
    """Titles, but not those of a table that has taken ELAN's for its times."""
    roles = Columns(cells, reading.columns).at
    own_table = "path" in roles and "label" in roles and not squashed(cells[roles["path"]]).startswith("file")
    return sum(bool(_TIME_TITLE.fullmatch(cell)) for cell in cells) > 1 and not own_table


def is_first_line(cells: Sequence[str], reading: Reading) -> bool:
    return len(cells) > 2 and not any(map(is_video, cells)) and any(one.numbers(cells) for one in _LAYOUTS)


def read_titled(path: Path, table: Table, reading: Reading, videos: Videos) -> Iterator[Annotation]:
    timed = {at: match for at, title in enumerate(table.header) if (match := _TIME_TITLE.fullmatch(title))}
    sides = list(dict.fromkeys(match[1] for match in timed.values()))
    header = list(table.header)
    if not all(time_role(header[at]) for at in timed):  # in another language, but in ELAN's order
        english = dict(zip(sides, ("Begin", "End", "Duration"), strict=False))
        for at, match in timed.items():
            header[at] = f"{english.get(match[1], '')} - {match[2]}"
    columns = Columns([title if at in timed else "" for at, title in enumerate(header)], {})
    start, end, duration = map(columns.time, ("start", "end", "duration"))
    if not start or not (last := end or duration):
        raise InputError(f"{table.place}: export the begin and the end times too")
    titles = [squashed(title) for title in header]
    ignored = {at for at, name in renamed(header, reading.columns).items() if name == IGNORE}
    about = {
        title: titles.index(title) for title in ("file", "filepath", "tier", "participant") if title in titles
    }
    tiers = [at for at in range(len(header)) if at not in {*timed, *about.values(), *ignored}]
    rows = []
    for place, cells in table.records():
        with at_place(place):
            start_s, end_s = (
                parse_time(cells[at], unit, delimiter=table.delimiter) for at, unit in (start, last)
            )
            end_s += 0 if end else start_s
            if end_s < start_s:
                raise InputError("the annotation ends before it begins")
            said = {title: cells[at] for title, at in about.items()}
            video = _video(path, table, said.get("file") or said.get("filepath", ""), videos)
        for at in (at for at in tiers if cells[at]):
            tier, subject = tidy_name(said.get("tier") or header[at]), tidy_name(said.get("participant", ""))
            rows.append(
                Annotation(place, video, _label(cells[at]), start_s, end_s, tier=tier, subject=subject)
            )
    return with_labels(rows, reading)


def read_untitled(path: Path, table: Table, reading: Reading, videos: Videos) -> Iterator[Annotation]:
    # What comes before the first line that fits may be a title, but must not be a bad annotation.
    unread = [row for row in table.above if len(row[1]) > 2 and not row[1][0].startswith("#")]
    lines = [*unread, (table.place, table.header), *table.rows]
    probes = [cells for _, cells in lines[:_PROBES]]
    layout = next(
        (one for one in _LAYOUTS if 2 * sum(bool(one.numbers(c)) for c in probes) >= len(probes)), None
    )
    numbers = [layout and layout.numbers(cells) for _, cells in lines]
    if layout is None or None in numbers:
        raise InputError(
            f"{lines[numbers.index(None)][0]}: expected ELAN's tier, begin time, end time and annotation, "
            "with times that agree; or titles with the columns path and label (see --column)"
        )
    spans = [span for span in numbers if span]
    unit_s = _unit_s(layout, [cells for _, cells in lines], max(end - begin for begin, end in spans))
    rows = []
    for (place, cells), (begin, end) in zip(lines, spans, strict=True):
        tier, subject = map(tidy_name, [*cells[: layout.names], "", ""][:2])
        source = next((cell for cell in cells[layout.stop + 1 :] if cell.lower().endswith(".eaf")), "")
        with at_place(place):
            video = _video(path, table, source, videos)
        label = _label("".join(cells[layout.stop :][:1]))
        rows.append(Annotation(place, video, label, begin * unit_s, end * unit_s, tier=tier, subject=subject))
    return with_labels(rows, reading)


def _unit_s(layout: _Layout, lines: Sequence[Sequence[str]], longest: float) -> float:
    """Whether the most exact format is milliseconds."""
    ends = [[text for text in layout.spellings(cells, 1) if not TIMECODE.fullmatch(text)] for cells in lines]
    if len(ends[0]) > 1:
        first, last = (max(parse_seconds(own[i]) for own in ends) for i in (0, -1))
        return 1e-3 if last > 100 * first else 1
    whole = all(
        text.isdecimal() for cells in lines for time in (0, 1) for text in layout.spellings(cells, time)[:1]
    )
    return 1e-3 if whole and longest >= _BRIEFEST_MS else 1


def _label(text: str) -> str:
    return tidy_name(_ANNOTATION_ID.sub("", text))


def _video(path: Path, table: Table, source: str, videos: Videos) -> Path:
    """The one that the lines above name; or else the one named like the ``.eaf`` file, or like the export."""
    for media in filter(None, (_MEDIA_LINE.match(cells[0]) for _, cells in table.above)):
        if is_video(media[1]):
            if int(media[2]):
                raise InputError(
                    f"the video has an offset of {media[2]} ms, and an export does not say whether its times "
                    "include that; give the .eaf file instead"
                )
            return videos.find(path, *video_names([media[1]]), exported=True)
    return videos.find(path, re.sub(r"(?i)\.eaf$", "", source) or path.stem, exported=True)
