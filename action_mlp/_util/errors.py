"""Errors that a user can act on. The entry points print them as one line."""

from typing import Any


class InputError(ValueError):
    """A setting, data set, tensor or file cannot be used; the message says why.

    Example:
        >>> from action_mlp import ActionRecognizer
        >>> try:
        ...     ActionRecognizer.load("missing.safetensors")
        ... except InputError as error:
        ...     print(error)
        missing.safetensors: no such model file
    """


class VideoError(InputError):
    """A video cannot be read.

    Example:
        >>> from action_mlp import read_video
        >>> try:
        ...     read_video("missing.mp4")
        ... except VideoError as error:
        ...     print(error.path)
        missing.mp4
    """

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def require_positive(**values: Any) -> None:
    """Refuse settings that are zero or negative, by name."""
    for name, value in values.items():
        if not value > 0:
            raise InputError(f"{name} must be above 0, got {value}")


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse a setting that is none of ``choices``."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")


def require_not_negative(**values: Any) -> None:
    """Refuse settings below zero, by name."""
    for name, value in values.items():
        if not value >= 0:
            raise InputError(f"{name} cannot be negative, got {value}")


def require_odd(**sides: int) -> None:
    """Refuse window sides that have no centre pixel, by name."""
    for name, side in sides.items():
        if side < 1 or side % 2 != 1:
            raise InputError(f"{name} must be an odd number of pixels, got {side}")
