"""What was understood of files of labels, as text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from action_mlp._util.text import printable
from action_mlp.data.formats.annotation import Annotation
from action_mlp.data.formats.label_files import LabelFile
from action_mlp.data.modules import FolderDataModule

_MOST_NAMES, _MOST_RECORDINGS, _FIRST_ROWS = 60, 20, 3


def labels_text(data: FolderDataModule) -> str:
    """Empty for class folders."""
    files = [file for file in data.label_files if file.path.is_file()]
    sections = [list(_file(file)) for file in files]
    if any(clip.video.start or clip.video.stop for clip in data.clips):
        sections.append(list(_recordings(data)))
    return printable("\n\n".join(map("\n".join, sections)))


def _file(file: LabelFile) -> Iterator[str]:
    rows, chosen = file.rows, file.chosen
    yield f"{file.path}: {file.kind}, {len(rows)} rows on {len({row.path for row in rows})} videos"
    for title in ("tier", "subject", "label"):
        if names := [name for row in rows if (name := getattr(row, title))]:
            yield f"  {title.capitalize()}s: {_counted(names)}"
    if len(chosen) < len(rows):
        yield f"  Chosen: {len(chosen)} rows; the other {len(rows) - len(chosen)} are left out"
    if points := sum(row.is_point for row in chosen):
        yield f"  Point events, which become short intervals: {points}"
    for row in chosen[:_FIRST_ROWS]:
        place = row.place.removeprefix(f"{file.path}, ")
        yield f"  As read, {place}: {row.label}, {_when(row)} of {row.path}"


def _counted(names: Iterable[str]) -> str:
    counts = Counter(names)
    more = f", and {len(counts) - _MOST_NAMES} more" if len(counts) > _MOST_NAMES else ""
    return ", ".join(f"{name} ({counts[name]})" for name in sorted(counts)[:_MOST_NAMES]) + more


def _when(row: Annotation) -> str:
    if row.is_point:
        return f"at {row.start_s:g} s"
    start, end = (
        f"frame {frame}" if frame is not None else f"{seconds:g} s" if seconds is not None else otherwise
        for frame, seconds, otherwise in (
            (row.first_frame, row.start_s, "the start"),
            (row.last_frame, row.end_s, "the end"),
        )
    )
    return f"from {start} to {end}"


def _recordings(data: FolderDataModule) -> Iterator[str]:
    recordings = defaultdict(list)
    for clip in data.clips:
        if not clip.gap:
            recordings[clip.video.path].append(
                (clip.video.start, clip.video.stop or float("inf"), clip.label)
            )
    reviewed = {video.path: "part" if video.start or video.stop else "all" for video in data.reviewed}
    paths = list(dict.fromkeys([*recordings, *reviewed]))
    yield "intervals  overlapping  fully labelled  recording"
    for path in paths[:_MOST_RECORDINGS]:
        own = recordings[path]
        yield f"{len(own):9}  {_overlapping(own):11}  {reviewed.get(path, 'no'):>14}  {path}"
    if len(paths) > _MOST_RECORDINGS:
        yield f"and {len(paths) - _MOST_RECORDINGS} more"
    if not reviewed:
        yield "Gaps train nothing. If every instance is labelled, add --fully-labelled to learn from them."


def _overlapping(intervals: Sequence[tuple[int, float, str]]) -> int:
    """How many begin while one of another label has more than a frame to go."""
    count, until = 0, dict[str, float]()
    for start, stop, label in sorted(intervals):
        count += any(other != label and start + 1 < end for other, end in until.items())
        until[label] = max(stop, until.get(label, 0))
    return count
