"""Checking settings against their annotations. To Hydra, ``no`` is text and ``1e3`` is no whole number."""

import inspect
import types
from collections.abc import Mapping
from typing import Any, get_args, get_type_hints

from torch import Tensor

from action_mlp._util.errors import InputError

_WORDS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    types.NoneType: "null",
}


def require_type(name: str, value: object, annotation: Any) -> None:
    """Refuse a value of the wrong plain type. Annotations with other types are left to their owners."""
    allowed = get_args(annotation) if isinstance(annotation, types.UnionType) else (annotation,)
    allowed = tuple(kind for kind in allowed if kind is not Tensor)
    if not all(kind in _WORDS for kind in allowed):
        return
    if type(value) not in allowed and not (type(value) is int and float in allowed):
        raise InputError(f"{name} must be {' or '.join(_WORDS[kind] for kind in allowed)}, got {value!r}")


def require_argument_types(kind: Any, arguments: Mapping[str, object]) -> None:
    """The same for each argument of a class or function."""
    hints = get_type_hints(kind.__init__ if inspect.isclass(kind) else kind)
    for name in arguments.keys() & hints.keys():
        require_type(f"{name} of {kind.__name__}", arguments[name], hints[name])
