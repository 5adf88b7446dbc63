"""Segments as CSV and as WebVTT subtitles."""

import csv
import html
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from action_mlp._util.text import as_text, printable
from action_mlp.timeline.labelling import LabelledSegment


def segments_csv(timelines: Mapping[Path, Sequence[LabelledSegment]]) -> str:
    """The columns are a manifest's, and ``score``."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["path", "label", "start", "end", "score"])
    for path, segments in timelines.items():
        for segment in segments:
            numbers = (f"{number:.3f}" for number in (segment.start_s, segment.end_s, segment.score))
            table.writerow([as_text(path), as_text(segment.label), *numbers])
    return text.getvalue()


def segments_vtt(segments: Sequence[LabelledSegment]) -> str:
    cues = (f"{_clock(s.start_s)} --> {_clock(s.end_s)}\n{_cue_text(str(s.label))}\n" for s in segments)
    return "\n".join(["WEBVTT\n", *cues])


def _cue_text(name: str) -> str:
    """On one line, since an empty line ends a cue. Escaping ``>`` also disarms ``-->``."""
    return html.escape(" ".join(printable(name).split()), quote=False)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
