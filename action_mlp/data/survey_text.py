"""A survey of a data set, as text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from action_mlp._util.text import printable
from action_mlp.data.clip_module import ClipDataModule
from action_mlp.data.clips import LabelledClip
from action_mlp.data.copies import copy_sets
from action_mlp.data.groups import lacking_groups
from action_mlp.data.relatives import joined
from action_mlp.data.survey import ClipFacts, Survey

_MOST_COMMON = 6  # sizes and rates that are named
_MOST_GROUPS = 50
_SHORT_S = 0.7  # about the length of a track


def survey_text(data: ClipDataModule, found: Survey) -> str:
    """Counts by class and group, the clips' formats, and each clip that needs attention."""
    clips = data.clips
    readable = [facts for clip in clips if isinstance(facts := found[clip.video], ClipFacts)]
    broken = [f"{video}: {cause}" for video, cause in found.items() if isinstance(cause, str)]
    still = [str(video) for video, facts in found.items() if isinstance(facts, ClipFacts) and facts.still]
    short = [
        str(video) for video, facts in found.items() if isinstance(facts, ClipFacts) and _is_short(facts)
    ]
    sections = [
        [f"{len(clips)} clips in {len(data.classes)} classes"],
        _classes(clips),
        _groups(clips, data.group_source),
        _formats(readable),
        _listing("Broken clips", broken),
        _listing("Still clips", still),
        _listing("Duplicates", list(_duplicates(clips))),
    ]
    if alike := [" ~ ".join(paths) for paths in joined(clips)["look_alikes"]]:
        sections.append(_listing("Look-alikes, which seem to share a source and stay in one fold", alike))
    if short:
        sections.append(_listing(f"Clips under {_SHORT_S} s, which may be too short to use", short))
    if len(data.classes) < 2:
        sections.append(["Training needs at least two classes."])
    if not any(clip.test for clip in clips) and (rare := data.untestable_classes()):
        sections.append(_listing("Classes with one group or recording, which folds cannot get right", rare))
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def _is_short(clip: ClipFacts) -> bool:
    return clip.frames < _SHORT_S * clip.fps


def _classes(clips: Sequence[LabelledClip]) -> list[str]:
    columns = {"clips": Counter(clip.label for clip in clips)}
    if groups := {(clip.label, clip.group) for clip in clips if clip.group}:
        columns["groups"] = Counter(label for label, _ in groups)
    if tested := Counter(clip.label for clip in clips if clip.test):
        columns["test"] = tested
    return _table("class", columns, sorted(columns["clips"]))


def _groups(clips: Sequence[LabelledClip], source: str | None) -> list[str]:
    lacking = [warning] if (warning := lacking_groups(clips)) else []
    if source is None:
        return lacking
    sizes = Counter(clip.group for clip in clips if clip.group)
    classes = Counter(group for group, _ in {(clip.group, clip.label) for clip in clips} if group)
    lines = [f"{len(sizes)} groups, from {source}"]
    lines += _table("group", {"clips": sizes, "classes": classes}, sorted(sizes)[:_MOST_GROUPS])
    if len(sizes) > _MOST_GROUPS:
        lines.append(f"and {len(sizes) - _MOST_GROUPS} more; the largest has {max(sizes.values())} clips")
    tested, trained = ({clip.group for clip in clips if clip.test == side} for side in (True, False))
    if both := (tested & trained) - {None}:
        lines.append(f"{len(both)} groups are on both sides of the given split, so scores may be optimistic")
    return lines + lacking


def _table(title: str, columns: dict[str, Counter[str]], names: Iterable[str]) -> list[str]:
    """Names come last, where no script's width can disturb the columns."""
    rows = [([str(column[name]) for column in columns.values()], name) for name in names]
    return [
        "".join(cell.rjust(8) for cell in cells) + f"  {name}"
        for cells, name in [(list(columns), title), *rows]
    ]


def _formats(clips: Sequence[ClipFacts]) -> list[str]:
    if not clips:
        return []
    seconds = [clip.frames / clip.fps for clip in clips]
    return [
        f"Sizes: {_commonest(f'{clip.width}x{clip.height}' for clip in clips)}",
        f"Rates: {_commonest(f'{round(clip.fps, 2):g} fps' for clip in clips)}",
        f"Durations: {min(seconds):.1f} to {max(seconds):.1f} s, median {median(seconds):.1f} s, "
        f"{sum(seconds) / 60:.1f} min in all",
    ]


def _commonest(values: Iterable[str]) -> str:
    counts = Counter(values).most_common()
    named = ", ".join(f"{value} ({count})" for value, count in counts[:_MOST_COMMON])
    others = sum(count for _, count in counts[_MOST_COMMON:])
    return f"{named}, others ({others})" if others else named


def _duplicates(clips: Sequence[LabelledClip]) -> Iterator[str]:
    """Copies, and clips that are listed twice."""
    same = defaultdict(list)
    for clip in clips:
        same[clip.recording, clip.video.start, clip.video.stop].append(clip)
    for copies in same.values():
        if len(copies) > 1:
            labels = sorted({clip.label for clip in copies})
            conflict = f" (labelled {' and '.join(labels)})" if len(labels) > 1 else ""
            yield " = ".join(str(clip.video) for clip in copies) + conflict
    repeated = {clip.video.path for copies in same.values() if len(copies) > 1 for clip in copies}
    yield from (" = ".join(map(str, paths)) for paths in copy_sets(clips) if not repeated.issuperset(paths))


def _listing(title: str, items: Sequence[str]) -> list[str]:
    return [f"{title}: {len(items) or 'none'}", *(f"  {item}" for item in items)]


def size_text(size_bytes: int) -> str:
    unit, scale = ("GB", 1e9) if size_bytes >= 1e9 else ("MB", 1e6) if size_bytes >= 1e6 else ("kB", 1e3)
    return f"{size_bytes / scale:.1f} {unit}"
