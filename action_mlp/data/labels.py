"""From the rows of label files to clips."""

import logging
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.formats import layouts
from action_mlp.data.formats.annotation import Annotation, Reading
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.intervals import frames_of, has_interval
from action_mlp.data.formats.label_files import LabelFile, chosen_rows, read_label_files, require_present
from action_mlp.data.formats.list_files import at_place, require_some_video
from action_mlp.data.groups import group_numbers

log = logging.getLogger(__name__)


def labelled_clips(
    roots: Sequence[Path], reading: Reading, *, checked: bool = True
) -> tuple[list[LabelledClip], list[LabelFile]]:
    """The clips of class folders and files of labels, in their order; and what each of those held.

    A span that is marked as reviewed comes as a clip with ``gap`` set. Videos are opened only for intervals.

    Args:
        checked: Refuse a chosen tier, subject or label that no row has.
    """
    videos = Videos(reading.videos, reading.fps)
    files = [
        read_label_files([root], reading, videos)[0] if root.is_file() else _class_folders(root, reading)
        for root in dict.fromkeys(roots)
    ]
    if checked:
        require_present(files, reading)
    clips: list[LabelledClip] = []
    for file in files:
        tested = layouts.tested_split(row.split for row in file.rows)
        own = [_clip(row, reading, videos, test=row.split == tested) for row in file.chosen]
        if file.path.is_file() and (own or not file.rows):
            require_some_video(file.path, own, "; give their folder with --videos")
        clips += (
            own if file.path.is_file() else [replace(clip, gap=False) for clip in own]
        )  # any name is a class
    rows = [row for file in files for row in file.chosen]
    if not rows and any(file.rows for file in files):
        raise InputError("no row has one of the chosen tiers, subjects and labels all at once")
    _warn_of_slips(files, reading, videos)
    return _grouped(clips, rows), files


def _class_folders(root: Path, reading: Reading) -> LabelFile:
    rows = [
        Annotation(str(root), clip.video.path, clip.label, split="test" if clip.test else "")
        for clip in layouts.class_folders(root)
    ]
    return LabelFile(root, "class folders", rows, chosen_rows(rows, reading))


def _clip(row: Annotation, reading: Reading, videos: Videos, *, test: bool) -> LabelledClip:
    with at_place(row.place):
        if row.region:
            raise InputError(
                "has a region, but training sees the whole frame. Train on one region, as in "
                f"--column tier=region --tiers '{row.region}' with preprocess.crop set to it; "
                "or add --column ignore=region"
            )
        edges_s = videos.edges(row.path, row.fps) if has_interval(row) else None
        start, stop = frames_of(row, edges_s, reading.point_s)
    video = Segment(row.path, start, stop, row.fps or reading.fps)
    return LabelledClip(video, row.label, test=test, gap=row.is_review)


def _grouped(clips: Sequence[LabelledClip], rows: Sequence[Annotation]) -> list[LabelledClip]:
    """By subject, unless that leaves nothing to hold out, as where every recording has a "mouse"."""

    def with_groups(names: Iterable[str]) -> list[LabelledClip]:
        spelt: dict[str, str] = {}  # Ann and ann are one person, who must not be on both sides
        return [
            replace(clip, group=spelt.setdefault(_folded(name), name) or None)
            for clip, name in zip(clips, names, strict=True)
        ]

    grouped = with_groups(row.group or row.subject or row.observation for row in rows)
    derived = any(not row.group and (row.subject or row.observation) for row in rows)
    if derived and len(set(group_numbers(grouped))) == 1 < len({clip.video.path for clip in clips}):
        log.warning("The subjects link all recordings, so they are not used as groups")
        by_observation = with_groups(row.group or row.observation for row in rows)
        return (
            by_observation if max(group_numbers(by_observation)) else with_groups(row.group for row in rows)
        )
    return grouped


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _warn_of_slips(files: Sequence[LabelFile], reading: Reading, videos: Videos) -> None:
    seen: dict[str, str] = {}
    for file in files:
        for label in dict.fromkeys(row.label for row in file.chosen):
            if (twin := seen.setdefault(_folded(label).rstrip("."), label)) != label:
                log.warning(
                    "%s: %r and %r are nearly the same, but count as two labels (see --merge)",
                    file.path,
                    twin,
                    label,
                )
        tiers = {row.tier for row in file.chosen if not row.is_review}
        if len(tiers) > 1 and not reading.tiers and file.kind.startswith("ELAN"):
            log.warning(
                "%s: the labels of all %d tiers are used; choose some with --tiers", file.path, len(tiers)
            )
    if unnamed := sorted(videos.under_folder() - {row.path for file in files for row in file.rows}):
        log.info(
            "%d videos under %s have no labels here, such as %s", len(unnamed), videos.folder, unnamed[0]
        )
