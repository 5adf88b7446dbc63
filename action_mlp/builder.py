"""From Hydra configs to objects. Besides the entry points, only this module knows Hydra."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from action_mlp.errors import InputError
from action_mlp.recognizer import ActionRecognizer
from action_mlp.setting_types import require_argument_types
from action_mlp.work import Work, pick_device

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the configs inside the package; a checkout has them beside it.
CONF = str(_PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf")


def compose_config(overrides: Sequence[str]) -> DictConfig:
    state = GlobalHydra.instance()
    callers, state.hydra = state.hydra, None  # the caller may be a Hydra program too
    try:
        with initialize_config_dir(CONF, version_base="1.3"):
            return compose("config", list(overrides))
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error).partition("Config search path")[0].strip()) from error
    finally:
        GlobalHydra.instance().hydra = callers


def build(node: DictConfig) -> Any:
    try:
        _check_types(OmegaConf.to_container(node, resolve=True, throw_on_missing=True))
        return instantiate(node, _convert_="all")
    except (HydraException, OmegaConfBaseException, ImportError) as error:
        cause = error.__cause__
        raise InputError(str(cause if isinstance(cause, InputError) else error)) from error


def _check_types(node: Any) -> None:
    if isinstance(node, dict) and "_target_" in node:
        require_argument_types(get_object(node["_target_"]), node)
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _check_types(child)


def build_model(config: DictConfig) -> ActionRecognizer:
    model = ActionRecognizer(
        extraction=build(config.extraction),
        encoder=build(config.encoder),
        classifier=build(config.classifier),
        work=Work(cache=config.cache, workers=config.workers, seed=config.seed),
    )
    return model.to(pick_device(config.device))
