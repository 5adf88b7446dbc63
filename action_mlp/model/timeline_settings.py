"""What a model stores about labelling long recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from action_mlp._util.errors import InputError
from action_mlp.core.clips import Label

MAX_SECONDS = 600.0


@dataclass(frozen=True)
class TimelineSettings:
    """How a model cuts a recording into windows, and which class it leaves unlabelled.

    Example:
        >>> TimelineSettings().overridden(window_s=2.0, smoothing_s=None).window_s
        2.0
    """

    window_s: float = 1.0  # how much of the recording is classified at a time
    smoothing_s: float = 0.5  # briefer still stretches and changes of label are passed over
    background: Label | None = None  # the class of other movement, which is left unlabelled

    def __post_init__(self) -> None:
        if not _is_seconds(self.window_s) or not self.window_s:
            raise InputError(
                f"the window must be above 0 and at most {MAX_SECONDS:g} seconds, got {self.window_s!r}"
            )
        if not _is_seconds(self.smoothing_s):
            raise InputError(
                f"the smoothing must be from 0 to {MAX_SECONDS:g} seconds, got {self.smoothing_s!r}"
            )

    def overridden(self, window_s: float | None, smoothing_s: float | None) -> TimelineSettings:
        return replace(
            self,
            window_s=self.window_s if window_s is None else window_s,
            smoothing_s=self.smoothing_s if smoothing_s is None else smoothing_s,
        )

    def require_known_background(self, classes: Sequence[Label]) -> None:
        if self.background is not None and self.background not in classes:
            raise InputError(f"the background class {self.background!r} is none of the classes")


def _is_seconds(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= MAX_SECONDS
