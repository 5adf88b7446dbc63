"""The Hydra entry point, and the training run that it shares with the command line."""

import json
import logging
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from action_mlp.builder import CONF, build, build_model
from action_mlp.console import reporting
from action_mlp.data.synthetic import render_demo
from action_mlp.experiment.run import run_experiment
from action_mlp.experiment.run_folder import RunFolder
from action_mlp.setting_types import require_type

log = logging.getLogger(__name__)


def train(config: DictConfig, out: Path) -> dict[str, Any]:
    """Do the run that a composed config describes. Returns its metrics."""
    for switch in ("overwrite", "refit", "share_codebook"):
        require_type(switch, config[switch], bool)
    model, protocol = build_model(config), build(config.protocol)
    if not OmegaConf.is_missing(config.data, "root") and config.data.root is None:
        log.info("No data.root was given: using the synthetic demo clips")
        config.data.root = render_demo(model.work.cache.folder / "demo-1")  # renumber if the clips change
    data = build(config.data)
    config.out = out
    plain = json.loads(json.dumps(OmegaConf.to_container(config, resolve=True), default=str))  # paths as text
    return run_experiment(
        model,
        data,
        protocol,
        RunFolder(out, overwrite=config.overwrite, how_to_overwrite="overwrite=true"),
        refit=config.refit,
        share_codebook=config.share_codebook,
        config_yaml=yaml.safe_dump(plain, sort_keys=False, allow_unicode=True),
    )


@hydra.main(version_base="1.3", config_path=CONF, config_name="config")
def main(config: DictConfig) -> float | None:
    """Returns the mean class accuracy, for Hydra's sweepers to maximise."""
    with reporting():
        return train(config, Path(HydraConfig.get().runtime.output_dir))["mean_class_accuracy"]
