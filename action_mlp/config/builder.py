"""From Hydra configs to objects. Besides the entry points, only this module knows Hydra."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from action_mlp._util.errors import InputError
from action_mlp._util.own_modules import find_modules_in
from action_mlp.cache.work import Work
from action_mlp.config.overrides import check_used, unknown_setting
from action_mlp.config.pipelines import CONF, advice_on
from action_mlp.config.quoting import as_meant, quoted
from action_mlp.config.setting_types import require_argument_types

if TYPE_CHECKING:
    from action_mlp.data.clip_module import ClipDataModule

log = logging.getLogger(__name__)


def compose_config(overrides: Sequence[str], config_dir: Path | None = None) -> DictConfig:
    """``config_dir`` holds further option files, and modules that they may name."""
    overrides = [as_meant(word) for word in overrides]
    if config_dir is not None:
        if not config_dir.is_dir():
            raise InputError(f"{config_dir}: no such folder of configs")
        find_modules_in(config_dir)
        source = quoted(f"file://{config_dir.absolute()}")
        overrides = [f"hydra.searchpath=[{source}]", *overrides]
    config = _composed(overrides)
    check_used(config, overrides)
    return config


def _composed(overrides: Sequence[str]) -> DictConfig:
    state = GlobalHydra.instance()
    callers, state.hydra = state.hydra, None  # the caller may be a Hydra program too
    try:
        with initialize_config_dir(CONF, version_base="1.3"):
            return compose("config", list(overrides))
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).partition("Config search path")[0].strip()
    finally:
        GlobalHydra.instance().hydra = callers
    if group := re.match(r"Could not override '(\w+)'\. No match in the defaults list", message):
        message = advice_on(group[1]) or message
    if unknown := re.match(r"Could not override '(.+)'\.\nTo append to your config", message):
        others = [word for word in overrides if word.partition("=")[0] != unknown[1]]
        if len(others) < len(overrides):
            message = unknown_setting(_composed(others), unknown[1])
    raise InputError(message)


def find_own_modules(hydra_config: Any) -> None:
    """Beside the configs that Hydra's own ``--config-dir`` added."""
    for source in hydra_config.runtime.config_sources:
        if source.provider == "command-line":
            find_modules_in(Path(source.path))


def plain(node: DictConfig) -> dict[str, Any]:
    """Resolved, as JSON values."""
    try:
        values: dict[str, Any] = json.loads(
            json.dumps(OmegaConf.to_container(node, resolve=True), default=str)
        )
    except OmegaConfBaseException as error:
        raise InputError(str(error)) from error
    return values


def build(node: DictConfig) -> Any:
    try:
        _check_types(OmegaConf.to_container(node, resolve=True, throw_on_missing=True))
        return instantiate(node, _convert_="all")
    except (HydraException, OmegaConfBaseException, ImportError) as error:
        cause, lacking = error.__cause__, re.match(r"Interpolation key '(\w+)' not found", str(error))
        if lacking and (advice := advice_on(lacking[1])):
            raise InputError(advice) from error
        raise InputError(str(cause if isinstance(cause, InputError) else error)) from error


def _check_types(node: Any) -> None:
    if isinstance(node, dict) and "_target_" in node:
        if not node["_target_"].startswith("action_mlp."):
            find_modules_in(Path.cwd())
        require_argument_types(get_object(node["_target_"]), node)
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _check_types(child)


def build_stages(config: DictConfig) -> dict[str, Any]:
    return {name: build(config[name]) for name in ("extraction", "encoder", "classifier", "decision")}


def build_work(config: DictConfig) -> Work:
    return Work(cache=config.cache, workers=config.workers, seed=config.seed, batch_size=config.batch_size)


def build_data(config: DictConfig, work: Work) -> ClipDataModule:
    """Without a ``data.root``, the demo clips, which ``config`` then names."""
    if not OmegaConf.is_missing(config.data, "root") and config.data.root is None:
        from action_mlp.data.synthetic.clips import render_demo

        log.info("No data.root was given: using the synthetic demo clips")
        config.data.root = render_demo(work.cache.folder / "demo-1")  # renumber if the clips change
    data: ClipDataModule = build(config.data)
    return data
