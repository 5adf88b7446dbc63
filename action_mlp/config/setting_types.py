"""Checking settings against their annotations. To Hydra, ``no`` is text and ``1e3`` is no whole number."""

import inspect
from collections.abc import Mapping
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from action_mlp._util.errors import InputError

_WORDS = {"bool_type": "true or false", "int_type": "a whole number", "float_type": "a number"}


def require_type(name: str, value: object, annotation: Any) -> None:
    """Refuse a wrong plain value, also within a list or mapping. Other types are left to their owners."""
    try:
        TypeAdapter(list[annotation], config={"arbitrary_types_allowed": True}).validate_python(
            [value], strict=True
        )
    except ValidationError as error:
        faults = [fault for fault in error.errors() if fault.get("ctx") != {"class": "Tensor"}]
        # Hydra reads a name of digits as a number, so lists of names may hold some.
        words = _WORDS | ({} if isinstance(value, list | dict) else {"string_type": "text"})
        if faults and all(fault["type"] in words for fault in faults):
            wanted = " or ".join(dict.fromkeys(words[fault["type"]] for fault in faults))
            each = "" if faults[0]["input"] is value else "each item of "
            raise InputError(f"{each}{name} must be {wanted}, got {value!r}") from None


def require_argument_types(kind: Any, arguments: Mapping[str, object]) -> None:
    """The same for each argument of a class or function."""
    hints = get_type_hints(kind.__init__ if inspect.isclass(kind) else kind)
    for name in arguments.keys() & hints.keys():
        require_type(f"{name} of {kind.__name__}", arguments[name], hints[name])
