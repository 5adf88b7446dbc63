"""``action-mlp train``."""

from argparse import Namespace
from pathlib import Path

from action_mlp.cli._labels import LABELS_HELP, add_label_arguments, data_config
from action_mlp.cli._shared import Commands, add_work_arguments


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("train", help="cross-validate and train a model")
    parser.add_argument("data", nargs="?", help=f"{LABELS_HELP} (default: synthetic demo clips)")
    parser.add_argument(
        "overrides", nargs="*", help="more files of labels, and Hydra overrides such as pipeline=mds flow=dis"
    )
    parser.add_argument("--out", type=Path, help="the run folder (default: a new one under runs/)")
    parser.add_argument(
        "--test", type=Path, action="append", metavar="DATA", help="test on these clips instead of on folds"
    )
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own option files and stages")
    add_work_arguments(parser)
    parser.add_argument("--settings", action="store_true", help="print all settings, and do not train")
    add_label_arguments(parser)
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from omegaconf import OmegaConf

    config = data_config(args, [word for word in (args.data, *args.overrides) if word is not None])
    if args.workers is not None:
        config.workers = args.workers
    if args.overwrite:
        config.overwrite = True
    if args.settings:
        print(OmegaConf.to_yaml(config), end="")
        return

    from action_mlp.cli._training import train

    train(config, args.out or Path(str(config.out)))
