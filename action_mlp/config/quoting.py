"""Overrides as people type them. Hydra's grammar refuses or misreads many ordinary paths."""

import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from action_mlp._util.errors import InputError

_PATHS = ("data.root", "data.test_root", "data.videos", "data.annotations", "out", "cache")
_OVERRIDE = re.compile(r"([+~]*[\w.@/]+)=(.*)", re.ASCII | re.DOTALL)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def as_meant(word: str, *, sweep: bool = False) -> str:
    """The override, with its value quoted if that can only be text.

    Args:
        sweep: Commas separate values.
    """
    if not (match := _OVERRIDE.fullmatch(word)):
        return word
    key, value = match.groups()
    try:
        parsed = OverridesParser.create().parse_override(word)
    except HydraException:
        if re.fullmatch(r"\[.*\]|\{.*\}", value) or (sweep and "," in value):
            items = re.sub(r"[^\[\]{},:\s][^\[\]{},:]*(?![^\[\]{},:]*:)", lambda item: f'"{item[0]}"', value)
            raise InputError(f"{word}: Hydra needs quotes around each item, as in '{key}={items}'") from None
        if key in _PATHS or not re.match(r"\w+\(.*\)$", value):  # Hydra explains a mistake in range(...)
            return f"{key}={quoted(value)}"
        return word
    if key in _PATHS and (not sweep if parsed.is_sweep_override() else type(parsed.value()) in (int, float)):
        return f"{key}={quoted(value)}"  # 2024_01 is a folder, and not 202401
    return word
