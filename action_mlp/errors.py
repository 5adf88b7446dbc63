"""Errors that a user can act on. The entry points print them as one line."""


class InputError(ValueError):
    """A setting, data set, tensor or file cannot be used; the message says why."""


class VideoError(InputError):
    """A video cannot be read."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def require_positive(**values: float) -> None:
    """Refuse settings that are zero or negative, by name."""
    for name, value in values.items():
        if not value > 0:
            raise InputError(f"{name} must be above 0, got {value}")


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse a setting that is none of ``choices``."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")
