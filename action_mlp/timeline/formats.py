"""Segments as CSV, JSON and WebVTT subtitles."""

import html
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from action_mlp._util.tables import csv_text, json_text
from action_mlp._util.text import printable
from action_mlp.timeline.labelling import LabelledSegment

Timelines = Mapping[Path, Sequence[LabelledSegment]]
Rates = Mapping[Path, float] | None  # that recordings were given, without which their times are misread


def segments_csv(timelines: Timelines, *, regions: bool = False, rates: Rates = None) -> str:
    """The columns are a manifest's, ``score``, and ``region`` if there are regions."""
    columns = ("path", *["region"] * regions, "label", "start", "end", "score", *["fps"] * bool(rates))
    return csv_text(columns, _rows(timelines, rates))


def segments_json(timelines: Timelines, *, rates: Rates = None) -> str:
    return json_text(_rows(timelines, rates))


def _rows(timelines: Timelines, rates: Rates) -> Iterator[dict[str, object]]:
    for path, segments in timelines.items():
        rate = {"fps": f"{rates[path]:.9g}" if path in rates else None} if rates else {}
        for one in segments:
            numbers = {"start": float(one.start_s), "end": float(one.end_s), "score": float(one.score)}
            region = {} if one.region is None else {"region": one.region}
            yield {"path": path, **region, "label": one.label, **numbers, **rate}


def segments_vtt(segments: Sequence[LabelledSegment]) -> str:
    cues = (f"{_clock(s.start_s)} --> {_clock(s.end_s)}\n{_cue_text(s)}\n" for s in segments)
    return "\n".join(["WEBVTT\n", *cues])


def _cue_text(segment: LabelledSegment) -> str:
    """On one line, since an empty line ends a cue. Escaping ``>`` also disarms ``-->``."""
    name = str(segment.label) if segment.region is None else f"{segment.region}: {segment.label}"
    return html.escape(" ".join(printable(name).split()), quote=False)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
