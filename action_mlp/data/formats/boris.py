"""BORIS's exports of aggregated and of tabular events, in the layouts before and since version 8."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.data.formats.annotation import NO_SUBJECT, Annotation, Reading
from action_mlp.data.formats.columns import renamed, squashed
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.list_files import at_place, tidy_name
from action_mlp.data.formats.tables import Table
from action_mlp.data.formats.times import parse_time

_ROLES = {"label": "behavior", "tier": "behavioralcategory", "subject": "subject", "group": "(none)"}
_MEDIA = ("mediafilename", "mediafilepath", "mediafile")
_NOTHING = ("", "NA", "Not found", "Not defined")
_SLACK_S = 0.5  # players and decoders differ a little on how long a file is
_SLIVER_S = 0.05  # of an event that only just reaches into the next file


@dataclass(frozen=True)
class _Event:
    place: str
    row: dict[str, str]  # by squashed title
    start_s: float  # on the observation's clock, which runs on from file to file
    end_s: float

    @property
    def media(self) -> str:
        return next((self.row[title] for title in _MEDIA if self.row.get(title, "") not in _NOTHING), "")


def is_header(cells: Sequence[str], reading: Reading) -> bool:
    titles = set(map(squashed, cells))
    timed = {"starts", "stops"} <= titles or ("time" in titles and bool(titles & {"status", "behaviortype"}))
    return (
        timed
        and "behavior" in titles
        and "path" not in titles
        and bool(titles & {"observationid", "status", "behaviortype"})
    )


def read(path: Path, table: Table, reading: Reading, videos: Videos) -> Iterator[Annotation]:
    titles = [squashed(title) for title in table.header]
    chosen = _ROLES | {name: titles[at] for at, name in renamed(table.header, reading.columns).items()}
    # The older tabular layout describes its observation above the table.
    facts = {squashed(cells[0]): cells[1] for _, cells in table.above if len(cells) > 1}
    queue = [cells[1] for _, cells in table.above if len(cells) > 1 and squashed(cells[0]) == "player1"]
    observations = defaultdict(list)
    for place, cells in table.records():
        row = facts | dict(zip(titles, cells, strict=True))
        with at_place(place):
            times = [row["starts"], row["stops"]] if "starts" in titles else [row["time"]] * 2
            if _kind(row) == "POINT":
                times[1] = times[0]
            start_s, end_s = (_signed(text, table.delimiter) for text in times)
            if end_s < start_s:
                raise InputError(f"the stop, {times[1]}, is before the start, {times[0]}")
        observations[row.get("observationid", "")].append(_Event(place, row, start_s, end_s))
    for name, events in observations.items():
        with at_place(events[0].place):
            offset_s = _signed(events[0].row.get("timeoffsets") or "0", table.delimiter)
            files = _files(path, name or path.stem, queue, events, videos, whole=reading.whole_observations)
        for event in events if "starts" in titles else _paired(events):
            label, tier, subject, group = (tidy_name(event.row.get(chosen[role], "")) for role in _ROLES)
            if not label:
                raise InputError(f"{event.place}: the behaviour is empty")
            annotation = Annotation(
                event.place,
                path,
                label,
                tier="" if tier in _NOTHING else tier,
                subject="" if subject == NO_SUBJECT else subject,
                group=group,
                observation=name if len(files) > 1 or reading.whole_observations else "",
            )
            yield from _in_files(annotation, event.start_s - offset_s, event.end_s - offset_s, files)


def _kind(row: dict[str, str]) -> str:
    return (row.get("behaviortype") or row.get("status", "")).upper()


def _signed(text: str, delimiter: str) -> float:
    """An observation's offset can make its times negative."""
    seconds = parse_time(text.removeprefix("-"), delimiter=delimiter)
    return -seconds if text.startswith("-") else seconds


def _paired(events: Sequence[_Event]) -> list[_Event]:
    """Each START with the next STOP of the same subject, behaviour and modifiers."""
    alike, paired = defaultdict(list), []
    for event in sorted(events, key=lambda event: event.start_s):
        if (kind := _kind(event.row)) == "POINT":
            paired.append(event)
        elif kind in ("START", "STOP"):
            titles = (title for title in event.row if re.fullmatch(r"subject|behavior|modifiers?\d*", title))
            alike[tuple(event.row[title] for title in titles)].append(event)
        else:
            raise InputError(f"{event.place}: an event must be a START, a STOP or a POINT; got {kind!r}")
    for own in alike.values():
        starts, stops = ([event for event in own if _kind(event.row) == kind] for kind in ("START", "STOP"))
        for i in range(max(len(starts), len(stops))):
            if i >= len(starts) or (i < len(stops) and stops[i].start_s < starts[i].start_s):
                raise InputError(f"{stops[i].place}: this STOP has no START; fix unpaired events in BORIS")
            if i >= len(stops) or (i + 1 < len(starts) and starts[i + 1].start_s < stops[i].start_s):
                raise InputError(f"{starts[i].place}: this START has no STOP; fix unpaired events in BORIS")
            paired.append(replace(starts[i], end_s=stops[i].start_s))
    return sorted(paired, key=lambda event: event.start_s)


@dataclass(frozen=True)
class _File:
    path: Path
    start_s: float  # in the observation
    length_s: float | None


def _files(
    path: Path,
    observation: str,
    queue: Sequence[str],
    events: Sequence[_Event],
    videos: Videos,
    *,
    whole: bool,
) -> list[_File]:
    """The files that the first player shows, one after the other."""
    row = events[0].row
    if source := re.match(r"player #1:([^|]+)", row.get("source", ""), re.IGNORECASE):
        queue = [name.strip() for name in source[1].split(";") if name.strip()]
    in_order = sorted(events, key=lambda event: event.start_s)
    names = queue or list(dict.fromkeys(event.media for event in in_order if event.media))
    stated = _lengths(row.get("mediadurations", "").partition("|")[0])
    total_s = sum(stated or _lengths(row.get("totallength") or row.get("totalmedialength", ""))) or None
    if whole and len(names) != 1:
        return [_File(Path(observation), 0, total_s)]
    # A live observation has no file, but may be named after one.
    paths = [videos.find(path, name, exported=True) for name in names or [observation]]
    if whole or (len(paths) == 1 and (queue or not videos.edges(paths[0]))):
        return [_File(paths[0], 0, total_s)]
    lengths = stated if len(stated) == len(paths) else [_length_s(video, videos) for video in paths]
    starts = list(accumulate(lengths[:-1], initial=0.0))
    unnamed_s = (total_s or 0) - sum(lengths)
    if not queue and unnamed_s > _SLACK_S * len(paths):
        starts = _placed(dict(zip(names, zip(starts, lengths, strict=True), strict=False)), unnamed_s, events)
    return [_File(*file) for file in zip(paths, starts, lengths, strict=True)]


def _lengths(text: str) -> list[float]:
    try:
        return [parse_time(part.strip()) for part in text.split(";")]
    except InputError:  # NA, and then the videos tell
        return []


def _length_s(video: Path, videos: Videos) -> float:
    if (edges := videos.edges(video)) is None:
        raise InputError(
            f"times run on from file to file, so each file is needed, but {video} is missing or unreadable; "
            "give the videos' folder with --videos"
        )
    return edges[-1]


def _placed(files: dict[str, tuple[float, float]], unnamed_s: float, events: Sequence[_Event]) -> list[float]:
    """The older aggregated layout names no file without events. Only one place for those may fit."""
    fitting = []
    for gap in range(len(files) + 1):
        starts = {name: at + unnamed_s * (i >= gap) for i, (name, (at, _)) in enumerate(files.items())}
        named = (event for event in events if event.media)
        if all(-_SLACK_S <= e.start_s - starts[e.media] <= files[e.media][1] + _SLACK_S for e in named):
            fitting.append(list(starts.values()) or [0.0])
    if len(fitting) != 1:
        raise InputError(
            f"the observation is {unnamed_s:.0f} s longer than the videos that it names, so it is not known "
            "where those begin; export its events as a tabular file, or with BORIS 8 or later"
        )
    return fitting[0]


def _in_files(row: Annotation, start_s: float, end_s: float, files: Sequence[_File]) -> list[Annotation]:
    """An event's part in each file, on that file's clock."""
    if end_s < 0:
        raise InputError(f"{row.place}: the event is over before the video begins; check the time offset")
    parts = []
    for file in files:
        last_s = math.inf if file is files[-1] or file.length_s is None else file.length_s
        first_s, stop_s = max(start_s - file.start_s, 0), min(end_s - file.start_s, last_s)
        if first_s <= stop_s:
            times = round(first_s, 6), round(stop_s, 6)
            parts.append(
                replace(row, path=file.path, start_s=times[0], end_s=times[1], length_s=file.length_s)
            )
    if not parts:
        raise InputError(f"{row.place}: the event lies in none of the observation's videos")
    return [part for part in parts if (part.end_s or 0) - (part.start_s or 0) > _SLIVER_S] or parts[-1:]
