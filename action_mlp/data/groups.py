"""Reading from file names which clips share a person or a source video."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from action_mlp._util.errors import InputError
from action_mlp.data.clips import LabelledClip

WEIZMANN_NAME = r"^(daria|denis|eli|ido|ira|lena|lyova|moshe|shahar)_"
KNOWN_NAMES = {
    "UCF101": r"^v_.+_g(\d+)_c\d+$",
    "UCF11": r"^v_.+_(\d\d)_\d\d$",
    "HMDB51": r"^(.+)_[fuhl]_[cn]m_np\d+_(?:fr|ba|le|ri)_(?:goo|med|bad)_\d+$",
    "personNN": r"^(person\d+)_",
    "Weizmann": WEIZMANN_NAME,
}
NO_GROUPS = "none"  # as a pattern: treat every clip as independent
LOOK_ALIKE = "look-alike "  # begins the name of a group that was found by looks


def with_groups(clips: Sequence[LabelledClip], pattern: str | None) -> tuple[list[LabelledClip], str | None]:
    """Fill in the groups: by ``pattern``, else as the data set gave them, else by well-known names.

    Returns:
        The clips, and in words where their groups came from; ``None`` if they have none.
    """
    if pattern == NO_GROUPS:
        return [replace(clip, group=None) for clip in clips], None
    if pattern is not None:
        return [replace(clip, group=_by_pattern(clip, pattern)) for clip in clips], f"the pattern {pattern}"
    if any(clip.group is not None for clip in clips):
        alone = sum(clip.group is None for clip in clips)
        note = f" ({alone} clips have no group and stand alone)" if alone else ""
        return list(clips), f"the data set's own list{note}"
    named = [_by_known_name(clip) for clip in clips]
    styles = sorted({style for style, group in named if group})
    if sum(group is not None for _, group in named) < min(2, len(clips)):  # one such name is chance
        return list(clips), None
    source = f"{' and '.join(styles)}-style file names"
    if unnamed := sum(group is None for _, group in named):
        source += f" ({unnamed} clips are named otherwise and stand alone)"
    return [replace(clip, group=group) for clip, (_, group) in zip(clips, named, strict=True)], source


def is_given(group: str | None) -> bool:
    """Whether a clip has a group, beyond what its looks suggest."""
    return bool(group and not group.startswith(LOOK_ALIKE))


def lacking_groups(clips: Sequence[LabelledClip]) -> str | None:
    """A warning, if some clips have no given group."""
    if not (count := sum(not is_given(clip.group) for clip in clips)):
        return None
    some = f" for {count} of the {len(clips)} clips" if count < len(clips) else ""
    return (
        f"No groups are known{some}, so scores are optimistic if clips share a person, or a source that "
        "their looks do not show. Give groups with data.group_pattern or a manifest's group column."
    )


def group_name(clip: LabelledClip) -> str:
    """A clip without a group is grouped with the other segments and copies of its video."""
    return clip.group or str(clip.recording)


def group_numbers(clips: Sequence[LabelledClip]) -> list[int]:
    """Number the groups from 0, after joining those that share a file.

    Copies in two named groups do not join them: a few stray copies would chain most groups into one.
    """
    names = [(clip.group is None, group_name(clip)) for clip in clips]
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    own = [numbers[name] for name in names]
    if not own:
        return []
    files = [clip.video.path if clip.group else clip.recording for clip in clips]
    of_file = dict(zip(files, own, strict=True))
    links = coo_array((np.ones(len(own)), (own, [of_file[file] for file in files])), (len(numbers),) * 2)
    return connected_components(links, directed=False)[1][own].tolist()


def inner_groups(clips: Sequence[LabelledClip]) -> list[int]:
    """:func:`group_numbers` for the folds within a fit, which drop nothing: a copy joins its original."""
    numbers = group_numbers(clips)
    of_file = {clip.video.path: number for clip, number in zip(clips, numbers, strict=True)}
    return [of_file.get(clip.recording, number) for clip, number in zip(clips, numbers, strict=True)]


def _by_known_name(clip: LabelledClip) -> tuple[str, str | None]:
    for style, pattern in KNOWN_NAMES.items():
        if match := re.search(pattern, clip.video.path.stem, re.IGNORECASE):
            return style, match[1].lower()
    return "", None


def _by_pattern(clip: LabelledClip, pattern: str) -> str:
    try:
        match = re.search(pattern, clip.video.path.name)
    except re.error as error:
        raise InputError(f"data.group_pattern {pattern} is not a regular expression: {error}") from error
    group = match[min(match.re.groups, 1)] if match else None
    if not group:
        raise InputError(f"{clip.video.path}: data.group_pattern {pattern} finds no group in the file name")
    return group
