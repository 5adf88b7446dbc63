"""Refusing settings that no machine could serve, whether they were typed or came in a model file."""

import math
import re
from collections.abc import Iterator
from typing import Any

from action_mlp._util.errors import InputError
from action_mlp.core.stage import Stage
from action_mlp.extract.preprocess import Preprocess
from action_mlp.model.stage_table import describe, is_built_in

MAX_ENLARGED_PX = 4096 * 2304

# The first pattern that a setting's name matches gives its greatest size.
_LIMITS = {
    r"(max|min)_.*|.*(samples|positives|negatives|words|_clips|_proposals|_s)": math.inf,
    r"seed|cost|gamma|picks": math.inf,
    r".*area_px|work_pixels": 1920 * 1088,
    r"points|regions": 20_000,
    r"iterations|levels|scales|poly_n|median_px": 100,
    r"patch_px|winsize|window|stretch|length|frames": 512,
    r".*": 4096,
}


def require_sound_settings(model: Stage) -> None:
    """Of all built-in stages inside it. The limits on caps and sample sizes are the data's own."""
    for stage in model.modules():
        if not isinstance(stage, Stage) or not is_built_in(type(stage)):
            continue
        for name, setting in stage.settings().items():
            limit = next(most for pattern, most in _LIMITS.items() if re.fullmatch(pattern, name))
            if isinstance(stage, Preprocess) and name == "area_px":
                limit = MAX_ENLARGED_PX if stage.enlarge else math.inf
            for value in _numbers(describe(setting)):
                if not abs(value) <= limit:
                    most = "a number" if limit == math.inf else f"at most {limit:,}"
                    raise InputError(f"{name} of {type(stage).__name__} must be {most}, got {value}")


def _numbers(setting: Any) -> Iterator[float]:
    if isinstance(setting, int | float):
        yield setting
    elif isinstance(setting, list):
        for item in setting:
            yield from _numbers(item)
