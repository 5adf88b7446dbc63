"""The rows that every reader of labels yields, and what users may say about how to read them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from action_mlp._util.errors import InputError

BACKGROUND = "background"  # as a label: nothing of interest happens
REVIEWED = "reviewed"  # as a label: everything of interest that happens in this span has a row
NO_SUBJECT = "No focal subject"  # BORIS's words

Names = str | Sequence[str]


@dataclass(frozen=True)
class Annotation:
    """One label on a video. Without times or frames, it covers all of it."""

    place: str  # the file, and its line or element
    path: Path  # of the video, which may be missing
    label: str
    start_s: float | None = None
    end_s: float | None = None  # the same as start_s for a point event
    first_frame: int | None = None  # counted from 0
    last_frame: int | None = None  # included
    fps: float | None = None  # for a video that has no rate of its own
    length_s: float | None = None  # the video's, if the file gives it
    tier: str = ""
    subject: str = ""
    group: str = ""
    observation: str = ""  # what several files are the parts of
    region: str = ""
    split: str = ""
    typed: bool = False  # an interval without frames is then a slip, and otherwise a point event
    suggested: bool = False  # it says nothing about the rest of its recording

    @property
    def is_point(self) -> bool:
        return self.start_s is not None and self.start_s == self.end_s

    @property
    def is_review(self) -> bool:
        return self.label.casefold() == REVIEWED


@dataclass(frozen=True)
class Reading:
    """How to read files of labels. See :class:`action_mlp.data.FolderDataModule` for the settings."""

    videos: Path | None = None
    tiers: Sequence[str] = ()
    subjects: Sequence[str] = ()
    labels: Sequence[str] = ()
    merge: Mapping[str, Sequence[str]] = field(default_factory=dict)
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    fps: float | None = None
    label_fps: float | None = None
    point_s: float = 1.0
    whole_observations: bool = False  # do not cut an observation of BORIS into its files

    def __post_init__(self) -> None:
        given = {"fps": self.fps, "label_fps": self.label_fps, "point_s": self.point_s}
        for name, value in given.items():
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be a number above 0, got {value}")

    @classmethod
    def of(cls, **settings: Any) -> Reading:
        """From settings as users give them: one name for a list, a number for a name, ``None`` for none."""
        for name in ("tiers", "subjects", "labels"):
            settings[name] = as_names(settings.get(name))
        for name in ("merge", "columns"):
            if not isinstance(given := settings.get(name) or {}, Mapping):
                raise InputError(f"{name} must be written as {{new: [old, other]}}, got {given!r}")
            settings[name] = {str(new): as_names(old) for new, old in given.items()}
        return cls(**settings)


def as_names(given: object) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(map(str, given))
    return [] if given is None else [str(given)]
