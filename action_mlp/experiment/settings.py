"""A resolved config as a flat list of the settings that shape the result."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from action_mlp.config.overrides import PLACING
from action_mlp.config.pipelines import CONF

ABSENT = "-"
_NOISE = ("out", "overwrite", "logger", "refit", *PLACING)
_EXTRACTORS = "extraction.extractors"


def flat_settings(config: Mapping[str, Any]) -> dict[str, str]:
    """Values by their override's name. A stage is its class's name, and its copies in others are left out."""
    tops = {key: value for key, value in config.items() if key not in _NOISE}
    stages = [value for value in tops.values() if _kind(value)]

    def visit(name: str, value: Any) -> Iterator[tuple[str, str]]:
        if name not in tops and value in stages:
            return
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from [(name, _kind(value))] if key == "_target_" else visit(f"{name}.{key}", inner)
        elif isinstance(value, list) and any(map(_kind, value)):
            yield name, "+".join(map(_kind, value))
            for index, item in enumerate(value):
                yield from visit(f"{name}.{index}", item)
        else:
            yield (
                name,
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str),
            )

    return dict(pair for key, value in tops.items() for pair in visit(key, value))


def differing(configs: Sequence[Mapping[str, Any]]) -> dict[str, list[str]]:
    """The settings that tell the runs apart, with each run's value.

    Those that merely come and go with a swapped stage are left out, and so are copies of other settings.
    """
    flats = [flat_settings(config) for config in configs]
    columns = {name: [flat.get(name, ABSENT) for flat in flats] for own in flats for name in own}
    copies = {copy for copy, source in _interpolations() if columns.get(copy) == columns.get(source)}

    def varies(name: str, values: list[str]) -> bool:
        if len(set(values) - {ABSENT}) > 1:
            return True
        kinds = columns.get(name.rpartition(".")[0] or _EXTRACTORS, [ABSENT] * len(flats))
        given = [value not in (ABSENT, "null") for value in values]
        return len(set(zip(kinds, given, strict=True))) > len(set(kinds))

    return {name: values for name, values in columns.items() if name not in copies and varies(name, values)}


def _kind(value: Any) -> str:
    return str(value.get("_target_", "")).rpartition(".")[2] if isinstance(value, dict) else ""


def _interpolations() -> Iterator[tuple[str, str]]:
    """Each single value that our config files copy, and its source. A resolved config no longer shows it."""
    for path in Path(CONF).glob("*/*.yaml"):
        text = path.read_text(encoding="utf-8")
        content = yaml.safe_load(text) or {}
        placed = content if text.startswith("# @package _global_") else {path.parent.name: content}
        for name, value in flat_settings({**placed, "defaults": None}).items():
            if source := re.fullmatch(r"\$\{(\w+\.[\w.]+)\}", value):
                yield name, source[1]
