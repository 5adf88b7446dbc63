"""Marking the clips of a data set that are copies of each other, or that share a source."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from action_mlp._util.threads import map_threads
from action_mlp.cache.sketches import Sketches, key_of, read_sketch
from action_mlp.core.clips import Label, Segment
from action_mlp.data.clips import LabelledClip
from action_mlp.data.copies import copy_sets, with_originals
from action_mlp.data.footage import same_footage
from action_mlp.data.groups import LOOK_ALIKE, inner_groups
from action_mlp.data.sources import look_of, shared_sources

log = logging.getLogger(__name__)


def with_relatives(
    clips: Sequence[LabelledClip], sketches: Sketches, workers: int, *, sources: bool = True
) -> list[LabelledClip]:
    """Set ``copy_of`` by what the clips show. With ``sources``, give look-alikes without a group one."""
    by_content = defaultdict(list)
    for i, subject in sketches.subjects.items():
        by_content[subject.key].append(i)
    same = list(by_content.values())
    for found in same_footage(len(same), lambda number: sketches[same[number][0]], workers):
        same.append([i for number in found for i in same[number]])
    clips = with_originals(clips, [[clips[i].video.path for i in members] for members in same])
    if not sources:
        return clips
    names = (f"{LOOK_ALIKE}{number}" for number in range(1, len(clips)))
    for side in (False, True):  # apart, so that no test clip shapes the groups of the training clips
        own = [i for i in sketches.subjects if clips[i].test == side]
        for members in _sources(clips, own, sketches, workers):
            group = next((clips[i].group for i in members if clips[i].group), None) or next(names)
            for i in members:
                clips[i] = replace(clips[i], group=clips[i].group or group)
    return clips


def joined(clips: Sequence[LabelledClip]) -> dict[str, list[list[str]]]:
    """The files that are ``copies`` of each other, and the ``look_alikes`` that were given one group."""
    alike: dict[str, dict[str, None]] = defaultdict(dict)
    for clip in clips:
        if clip.group and clip.group.startswith(LOOK_ALIKE):
            alike[clip.group][str(clip.video.path)] = None
    copies = [list(map(str, paths)) for paths in copy_sets(clips)]
    return {"copies": copies, "look_alikes": [list(paths) for paths in alike.values()]}


def say_joined(clips: Sequence[LabelledClip]) -> None:
    copies, alike = joined(clips).values()
    if copies:
        log.warning(
            "%d videos are copies of others, and no split will train on one to test the other: %s",
            sum(map(len, copies)) - len(copies),
            _first_of(copies, " = "),
        )
    if alike:
        log.info(
            "%d videos that seem to share a source were joined in %d groups, which no fold divides: %s",
            sum(map(len, alike)),
            len(alike),
            _first_of(alike, " ~ "),
        )


def groups_for_fit(
    sketches: Sketches, labels: Sequence[object], groups: Sequence[Label] | None, workers: int
) -> list[int]:
    """The groups by which a fit divides these videos: those given or else found, with copies together."""
    files: dict[object, Path] = {}
    # Names of padded numbers keep the order that was given.
    numbers = {group: f"{number:09}" for number, group in enumerate(sorted(set(groups or ())))}
    clips = []
    for i, video in enumerate(sketches.videos):
        path = files.setdefault(video.path if isinstance(video, Segment) else i, Path(f"{i:09}"))
        clips.append(LabelledClip(Segment(path), str(labels[i]), numbers[groups[i]] if groups else None))
    return inner_groups(with_relatives(clips, sketches, workers))


def copies_of(marks: Collection[str], sketches: Sketches, workers: int) -> set[int]:
    """The videos that share footage with the clips of these marks, if the cache still has their sketches."""
    first = {subject.key: i for i, subject in sketches.subjects.items()}
    own, known = list(first), [key_of(mark) for mark in marks]
    found = same_footage(
        len(own) + len(known),
        lambda n: (
            sketches[first[own[n]]] if n < len(own) else read_sketch(sketches.cache, known[n - len(own)])
        ),
        workers,
        asking=len(own),
    )
    keys = {own[n] for members in found if members[-1] >= len(own) for n in members if n < len(own)}
    return {i for i, subject in sketches.subjects.items() if subject.key in keys}


def _sources(
    clips: Sequence[LabelledClip], among: Iterable[int], sketches: Sketches, workers: int
) -> list[list[int]]:
    by_recording = defaultdict(list)
    for i in among:
        by_recording[clips[i].recording].append(i)
    if all(clips[i].group for own in by_recording.values() for i in own):
        return []
    looks = map_threads(
        lambda own: (one := sketches[own[0]]) and look_of(one), by_recording.values(), workers
    )
    readable = [own for own, look in zip(by_recording.values(), looks, strict=True) if look is not None]
    labels = [{clips[i].label for i in own} for own in readable]
    found = shared_sources([look for look in looks if look is not None], labels)
    return [[i for number in members for i in readable[number]] for members in found]


def _first_of(sets: Sequence[Sequence[str]], sign: str) -> str:
    return sign.join(sets[0][:2]) + (", and so on" if len(sets) > 1 or len(sets[0]) > 2 else "")
