"""Time budgets: how often and how long each behaviour happens, from any table of segments."""

import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.formats.annotation import BACKGROUND, Annotation, Reading, as_names
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.intervals import seconds_of
from action_mlp.data.formats.label_files import chosen_rows, read_label_files, require_present
from action_mlp.data.formats.list_files import at_place
from action_mlp.data.gaps import joined
from action_mlp.io.video import say_assumed_rates

log = logging.getLogger(__name__)

MAX_ROWS = 1_000_000
_ROUNDING_S = 0.002  # what is left of a recording after its last bin, if no more than this, is no bin

Bout = tuple[float, float]  # start and end in seconds


class Watched(NamedTuple):
    """A recording, or one observation, region or subject of it."""

    path: Path
    observation: str
    region: str
    subject: str


class Behaviour(NamedTuple):
    label: str
    tier: str  # empty unless some label is in several tiers


@dataclass(frozen=True)
class Budget:
    """What :func:`summarize` found. ``rows`` is the table, with a dictionary for each row."""

    columns: list[str]
    rows: list[dict[str, Any]]
    bouts: dict[Watched, dict[Behaviour, list[Bout]]]
    observed: dict[Watched, list[Bout]]  # the last ends at infinity if the recording's length is not known


def summarize(
    tables: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    bin_s: float | None = None,
    duration_s: float | None = None,
    videos: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Budget:
    """Count bouts, their total and mean duration, share of time and latency, by recording and behaviour.

    Args:
        tables: Segments that a model found, or any files of labels that training reads.
        bin_s: Give the figures for each stretch of so many seconds.
        duration_s: The length of recordings whose videos are not at hand.
        videos: The folder under which videos are found by name.
        settings: ``tiers``, ``subjects``, ``labels``, ``merge``, ``columns``, ``fps`` and ``label_fps``, as
            for :class:`action_mlp.data.FolderDataModule`.

    Example:
        >>> _ = Path("bouts.csv").write_text("path,label,start,end\\na.mp4,groom,5,15\\na.mp4,groom,40,45")
        >>> [row] = summarize("bouts.csv", duration_s=60).rows
        >>> row["bouts"], row["total_s"], row["mean_s"], row["share"], row["latency_s"]
        (2, 15.0, 7.5, 0.25, 5.0)
    """
    for name, value in ("the bin", bin_s), ("the duration", duration_s):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be a number of seconds above 0, got {value}")
    reading = Reading.of(videos=videos and Path(videos), whole_observations=True, **settings)
    finder = Videos(reading.videos, reading.fps)
    files = read_label_files(map(Path, as_names(tables)), reading, finder)
    require_present(files, reading)
    # A recording without the chosen behaviours was watched all the same.
    of_any_label = replace(reading, labels=())
    watched = [row for file in files for row in chosen_rows(file.rows, of_any_label)]
    chosen = [row for file in files for row in file.chosen if not row.is_review]
    coded = {(row.path, row.observation) for row in watched if row.observation}
    if len(coded) == len(dict(coded)):  # no video was coded twice
        watched, chosen = ([replace(row, observation="") for row in rows] for rows in (watched, chosen))
    if reading.labels and BACKGROUND not in map(str.casefold, reading.labels):  # which training always keeps
        chosen = [row for row in chosen if row.label.casefold() != BACKGROUND]
    if not chosen:
        raise InputError(f"{files[0].path if files else 'the list of tables'}: has no segments to summarize")
    observed = _observed(watched, finder, duration_s)
    bouts = _bouts(chosen, observed, finder)
    rows = list(_rows(bouts, observed, bin_s))
    names = [name for name in (*Watched._fields, "tier", "label") if any(row[name] for row in rows)]
    columns = [*names, *(["bin_start_s", "bin_end_s"] if bin_s else [])]
    columns += ["bouts", "total_s", "mean_s", "share", "latency_s"]
    return Budget(columns, [{name: row[name] for name in columns} for row in rows], bouts, observed)


def _watched(row: Annotation) -> Watched:
    return Watched(row.path, row.observation, row.region, row.subject)


def _span(row: Annotation, videos: Videos, length_s: float) -> Bout:
    with at_place(row.place):
        start_s, end_s = seconds_of(row, videos.edges(row.path, row.fps))
        if end_s is None and length_s == math.inf and not row.is_review:
            raise InputError(f"has no end, and {row.path} is not there; give --videos or --duration")
    return start_s, length_s if end_s is None else end_s


def _observed(
    rows: Sequence[Annotation], videos: Videos, duration_s: float | None
) -> dict[Watched, list[Bout]]:
    """The spans that are marked as reviewed, or else the whole recording."""
    lengths: dict[Path, float | None] = {}
    for row in rows:
        edges = videos.edges(row.path, row.fps)
        lengths[row.path] = lengths.get(row.path) or row.length_s or (edges[-1] if edges else duration_s)
    measured = (row for row in rows if not row.length_s and videos.edges(row.path, row.fps))
    say_assumed_rates(Segment(row.path, fps=row.fps or videos.fps) for row in measured)
    reviewed = defaultdict(list)
    for row in (row for row in rows if row.is_review):
        reviewed[_watched(row)].append(_span(row, videos, lengths[row.path] or math.inf))
    active = {row.path for row in rows if not row.is_review}
    observed = {}
    for one in dict.fromkeys(_watched(row) for row in rows if not (row.is_review and row.path in active)):
        spans = [*reviewed.get(one, ()), *reviewed.get(one._replace(region="", subject=""), ())]
        length_s = lengths[one.path] or math.inf
        observed[one] = joined((start, min(end, length_s)) for start, end in spans or [(0.0, length_s)])
    if unknown := sorted({one.path for one, spans in observed.items() if spans[-1][1] == math.inf}):
        log.warning(
            "The length of %d recordings is not known, so their share of time is left empty, as for %s; "
            "give --videos or --duration",
            len(unknown),
            unknown[0],
        )
    return observed


def _bouts(
    rows: Sequence[Annotation], observed: dict[Watched, list[Bout]], videos: Videos
) -> dict[Watched, dict[Behaviour, list[Bout]]]:
    """Rows of one behaviour that overlap are one bout. What was not observed is cut off."""
    by_tier = len({(row.label, row.tier) for row in rows}) > len({row.label for row in rows})
    behaviours = sorted({Behaviour(row.label, row.tier * by_tier) for row in rows})
    found: dict[Watched, dict[Behaviour, list[Bout]]] = {one: {b: [] for b in behaviours} for one in observed}
    outside = []
    for row in rows:
        spans = observed[_watched(row)]
        start, end = _span(row, videos, spans[-1][1])
        parts = [(max(start, first), min(end, last)) for first, last in spans]
        parts = [(first, last) for first, last in parts if first < last or first == last == start == end]
        found[_watched(row)][Behaviour(row.label, row.tier * by_tier)] += parts
        outside += [] if parts else [row.place]
    if outside:
        log.warning("Left out %d rows outside the observed time, such as %s", len(outside), outside[0])
    return {one: {b: _apart(spans) for b, spans in own.items()} for one, own in found.items()}


def _apart(spans: Sequence[Bout]) -> list[Bout]:
    points = {span for span in spans if span[0] == span[1]}
    return sorted([*points, *joined((span for span in spans if span not in points), touching=False)])


def _rows(
    bouts: dict[Watched, dict[Behaviour, list[Bout]]],
    observed: dict[Watched, list[Bout]],
    bin_s: float | None,
) -> Iterator[dict[str, Any]]:
    ends = {one: last_time(observed[one], own.values()) for one, own in bouts.items()}
    if sum(len(bouts[one]) * (1 + end / (bin_s or math.inf)) for one, end in ends.items()) > MAX_ROWS:
        raise InputError(f"the budget would have over {MAX_ROWS:,} rows; choose a longer bin or fewer labels")
    for one, own in bouts.items():
        count = max(1, math.ceil((ends[one] - _ROUNDING_S) / bin_s)) if bin_s else 1
        edges = np.append(np.arange(count) * (bin_s or 0.0), observed[one][-1][1])
        seen = np.diff(_time_before(edges, observed[one]))
        for behaviour, spans in own.items():
            starts, stops = np.array(spans, dtype=float).reshape(-1, 2).T
            firsts = np.append(np.searchsorted(starts, edges[:-1]), len(starts))
            for i, total in enumerate(np.diff(_time_before(edges, spans)).tolist()):
                if not seen[i]:
                    continue
                begun = slice(firsts[i], firsts[i + 1])
                durations = stops[begun] - starts[begun]
                watched_from = next(max(first, edges[i]) for first, last in observed[one] if last > edges[i])
                yield {
                    **one._asdict(),
                    **behaviour._asdict(),
                    "bin_start_s": float(edges[i]),
                    "bin_end_s": float(edges[i + 1]) if edges[i + 1] < math.inf else None,
                    "bouts": len(durations),
                    "total_s": total,
                    "mean_s": float(durations.mean()) if len(durations) else None,
                    "share": float(total / seen[i]) if seen[i] < math.inf else None,
                    "latency_s": float(starts[begun][0] - watched_from) if len(durations) else None,
                }


def last_time(observed: Sequence[Bout], bouts: Iterable[Sequence[Bout]]) -> float:
    """The end of the observation or, if that is not known, of its last bout."""
    if observed[-1][1] < math.inf:
        return observed[-1][1]
    return max((end for spans in bouts for _, end in spans), default=0.0)


def _time_before(edges: np.ndarray, spans: Sequence[Bout]) -> np.ndarray:
    """How much of the spans, which are in order and apart, lies before each edge."""
    starts, stops = np.array([(0, 0), *(span for span in spans if span[0] < span[1])], dtype=float).T
    at = np.searchsorted(starts, edges, side="right") - 1
    return np.append(0, np.cumsum(stops - starts))[at] + np.minimum(edges, stops[at]) - starts[at]
