"""A few damaged frames cost those frames. The user is told when they are."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from action_mlp._util.errors import VideoError

log = logging.getLogger(__name__)

_MOST_LOST = 0.2  # of a video's frames
_APART_S = 1.0  # damaged frames that are nearer to each other are listed as one stretch
_LISTED = 8


@dataclass
class Damage:
    count: int = 0
    lost: int = 0  # those of them that could not be decoded at all
    stretches: list[tuple[float, float]] = field(default_factory=list)  # the first few

    def add(self, time_s: float, *, lost: bool) -> None:
        self.count += 1
        self.lost += lost
        if self.stretches and abs(time_s - self.stretches[-1][1]) < _APART_S:
            self.stretches[-1] = min(self.stretches[-1][0], time_s), max(self.stretches[-1][1], time_s)
        elif len(self.stretches) <= _LISTED:
            self.stretches.append((time_s, time_s))

    def too_much(self, frames: int) -> bool:
        return self.lost > _MOST_LOST * frames

    def __str__(self) -> str:
        times = [f"{round(a, 2):g} s" if a == b else f"{a:.2f} to {b:.2f} s" for a, b in self.stretches]
        listed = ", ".join(times[:_LISTED]) + " and later" * (len(times) > _LISTED)
        return f"{self.count} damaged frame{'s' * (self.count > 1)}, at {listed}"


@contextmanager
def noting_damage(source: object) -> Iterator[Damage]:
    """Warns on leaving, also if the reader stops early, unless the video is refused anyway."""
    damage = Damage()
    try:
        yield damage
    except VideoError:
        damage.count = 0
        raise
    finally:
        if damage.count:
            log.warning("%s: %s; the rest is used", source, damage)
