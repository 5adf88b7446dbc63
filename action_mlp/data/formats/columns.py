"""What a table's column titles mean."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from action_mlp._util.errors import InputError

IGNORE = "ignore"  # as what a user calls a column

_TITLES = {  # without spaces or punctuation; where a table has several, the first counts
    "path": "path videopath filepath videofile video videoname filename file videoid youtubeid recording",
    "label": "label behavior behaviour class action activity annotation prediction",
    "group": "group",
    "subject": "subject person participant subjectid personid participantid",
    "split": "split",
    "fps": "fps framerate",
    "tier": "tier",
    "region": "region",
}
_RANKED = {
    title: (role, rank) for role, titles in _TITLES.items() for rank, title in enumerate(titles.split())
}
_SIDES = {
    "start": "start|started|begin|beginning|onset|from|in|first(?=frame)|t0|tmin",
    "end": "end|ended|stop|finish|offset|until|to|out|last(?=frame)|tmax",
    "duration": "duration|dur",
}
_UNITS = {  # the most exact first: a spreadsheet rounds clocks to tenths of a second when it saves them
    "s": "s|secs?|seconds?|ssmsec|ssms",
    "ms": "ms|msecs?|millis|milliseconds?",
    "min": "mins?|minutes?",
    "clock": "h{0,2}mmss(?:ms|ff|sss?)?",
    "pal50": "pal50(?:fps)?",
    "pal": "pal",
    "ntsc": "ntsc",
    "frame": "frames?",
}
_FILLER = "(?:timestamp|timecode|time|smpte|tc|t|at|in|number|index|idx|segment|event|action|bout){0,2}"
_UNIT = f"({'|'.join(_UNITS.values())})?"
_TIME_TITLE = re.compile(f"{_FILLER}(frame|ms|sec)?({'|'.join(_SIDES.values())}){_FILLER}{_UNIT}{_FILLER}")
_TIME_WORD = re.compile(
    r"start|begin|stop|finish|onset|offset|time|duration|anfang|debut|inici|inizi|zeit|temps|tiempo|dauer|duree"
    r"|\b(?:t[0-9]?|ts|tc|ende?|fine?|from|to|until|frame|s|secs?|seconds?|ms|msec|minutes?|interval|segment)\b"
)
_COUNT_WORD = re.compile(r"\b(?:count|step|rate|total|num|width|height|size|per|id)\b")
_TIME_CELL = re.compile(r"\d+:\d\d[\d:;.,]*|\d+[.,]?\d* ?m?s|[\[(]?[\d:.]+ ?(?:-|–|-->|, ) ?[\d:.]+[])]?")


def words(title: str) -> str:
    """``Début (s)`` is ``debut s``, and ``startTime`` is ``start time``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKD", title))
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", spaced).casefold()))


def squashed(title: str) -> str:
    return words(title).replace(" ", "")


def time_role(title: str) -> str | None:
    """``Begin Time - msec`` is ``start:ms``."""
    if not (match := _TIME_TITLE.fullmatch(squashed(title))):
        return None
    side = next(
        side for side, form in _SIDES.items() if re.fullmatch(form.replace("(?=frame)", ""), match[2])
    )
    unit = match[1] or match[3] or "s"
    return f"{side}:{next(name for name, form in _UNITS.items() if re.fullmatch(form, unit))}"


def renamed(header: Sequence[str], names: Mapping[str, Sequence[str]]) -> dict[int, str]:
    """What the user calls some of the columns."""
    new = {squashed(title): name for name, titles in names.items() for title in titles}
    return {at: new[key] for at, title in enumerate(header) if (key := squashed(title)) in new}


def require_known(names: Mapping[str, object]) -> None:
    for name in names:
        if name != IGNORE and squashed(name) not in _RANKED and not time_role(name):
            raise InputError(
                f"a column cannot be {name!r}; it can be {', '.join(_TITLES)}, {IGNORE}, "
                "or a time such as start, end_ms or start_frame"
            )


class Columns:
    """Which column holds what. A time's role has its unit, as in ``start:ms``.

    Args:
        names: What the user calls some titles; these come before any others.
    """

    def __init__(self, header: Sequence[str], names: Mapping[str, Sequence[str]]) -> None:
        given = renamed(header, names)
        has_onset = any("onset" in squashed(title) for title in header)
        self.claims: dict[str, list[tuple[int, int]]] = {}
        self.unknown: list[int] = []
        for at, title in enumerate(given.get(at, title) for at, title in enumerate(header)):
            role, rank = _RANKED.get(squashed(title)) or (time_role(title), 0)
            if role and (has_onset or "offset" not in squashed(title)):  # alone, an offset may be a start
                self.claims.setdefault(role, []).append((-1 if at in given else rank, at))
            elif title and title != IGNORE:
                self.unknown.append(at)
        self.at = {role: min(claims)[1] for role, claims in self.claims.items()}

    def require_distinct(self, header: Sequence[str]) -> None:
        for role, claims in self.claims.items():
            if len(twins := [header[at] for rank, at in claims if rank == min(claims)[0]]) > 1:
                raise InputError(
                    f"there are two {role.partition(':')[0]} columns, {twins[0]} and {twins[1]}; remove one"
                )

    def time(self, side: str) -> tuple[int, str] | None:
        """The most exact column of the start, end or duration, and its unit. Frames are no time."""
        roles = ((self.at.get(f"{side}:{unit}"), unit) for unit in _UNITS if unit != "frame")
        return next(((at, unit) for at, unit in roles if at is not None), None)

    def has(self, side: str) -> bool:
        return any(role.startswith(f"{side}:") for role in self.at)


def looks_like_time(title: str, cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    if (
        not filled
        or not all(re.search(r"\d", cell) for cell in filled[:3])
        or _COUNT_WORD.search(words(title))
    ):
        return False
    return bool(_TIME_WORD.search(words(title))) or all(map(_TIME_CELL.fullmatch, filled))
