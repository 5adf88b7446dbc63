"""``action-mlp train``."""

from argparse import Namespace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.cli._shared import DATA_HELP, Commands, add_work_arguments


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("train", help="cross-validate and train a model")
    parser.add_argument("data", nargs="?", help=f"{DATA_HELP} (default: synthetic demo clips)")
    parser.add_argument("overrides", nargs="*", help="Hydra overrides, such as pipeline=mds flow=dis")
    parser.add_argument("--out", type=Path, help="the run folder (default: a new one under runs/)")
    parser.add_argument("--test", type=Path, metavar="DATA", help="test on these clips instead of on folds")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own option files and stages")
    add_work_arguments(parser)
    parser.add_argument("--settings", action="store_true", help="print all settings, and do not train")
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from omegaconf import OmegaConf

    from action_mlp.config.builder import compose_config

    words = [word for word in (args.data, *args.overrides) if word is not None]
    roots = [word for word in words if "=" not in word or Path(word).exists()]
    if len(roots) > 1:
        raise InputError(f"expected one folder or manifest, got {' and '.join(roots)}")
    config = compose_config([word for word in words if word not in roots], args.config_dir)
    # As paths, which OmegaConf neither parses nor interpolates.
    if roots:
        config.data.root = Path(roots[0])
    if args.test is not None:
        config.data.test_root = args.test
    if args.workers is not None:
        config.workers = args.workers
    if args.overwrite:
        config.overwrite = True
    if args.settings:
        print(OmegaConf.to_yaml(config), end="")
        return

    from action_mlp.cli._training import train

    train(config, args.out or Path(str(config.out)))
