"""Catching overrides that are misspelt, or that no stage of the chosen pipeline reads."""

import copy
import logging
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from action_mlp._util.errors import InputError
from action_mlp.config.pipelines import advice_on

log = logging.getLogger(__name__)

_BUILT = ("extraction", "encoder", "classifier", "decision", "data", "protocol", "logger")
_OF_THE_RUN = ("out", "overwrite", "refit", "share_codebook", "timelines", "seed", "fold")
# These change no score.
PLACING = ("cache", "workers", "batch_size", "device", "devices", "nodes", "job_cpus")


def check_used(config: DictConfig, overrides: Sequence[str]) -> None:
    """An added setting that nothing reads is a mistake. Another may serve other jobs of a sweep."""
    for override in overrides:
        key = override.partition("=")[0].lstrip("+")
        if not _is_read(config, key.partition(".")[0]):
            if override.startswith("+"):
                raise InputError(unknown_setting(config, key, added=True))
            log.warning("%s changes nothing: none of the chosen stages uses it", override)


def unknown_setting(config: DictConfig, key: str, *, added: bool = False) -> str:
    """A message that names the nearest setting there is."""
    part = key.partition(".")[0]
    if (part not in config or (added and not _is_read(config, part))) and (advice := advice_on(part)):
        return advice
    names = [name for name in _names(OmegaConf.to_container(config)) if not (added and name == key)]
    near = [name for name in names if name.endswith(f".{key}")] or get_close_matches(key, names, 1, 0.7)
    advice = f"did you mean {near[0]}?" if near else "`action-mlp train --settings` lists them"
    return f"the chosen stages have no setting {key!r}; {advice}"


def _is_read(config: DictConfig, name: str) -> bool:
    if name in (*_BUILT, *_OF_THE_RUN, *PLACING) or name not in config:
        return True
    without = copy.deepcopy(config)
    with open_dict(without):
        del without[name]
    try:
        return _resolved(without) != _resolved(config)
    except OmegaConfBaseException:
        return True


def _resolved(config: DictConfig) -> list[Any]:
    values = [config[name] for name in (*_BUILT, *_OF_THE_RUN, *PLACING)]
    return [OmegaConf.to_container(v, resolve=True) if OmegaConf.is_config(v) else v for v in values]


def _names(node: Any, prefix: str = "") -> Iterator[str]:
    for key, value in node.items():
        yield from _names(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key}"]
