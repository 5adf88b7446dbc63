"""``action-mlp evaluate``."""

from argparse import Namespace
from pathlib import Path

from action_mlp.commands._shared import DATA_HELP, Commands, add_model_arguments, load_model


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("evaluate", help="score a model on labelled videos")
    add_model_arguments(parser)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--cache", type=Path, help="the feature cache's folder")
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.data.modules import FolderDataModule
    from action_mlp.experiment.run import evaluate
    from action_mlp.experiment.run_folder import RunFolder
    from action_mlp.fingerprint import digest

    model = load_model(args, args.cache)
    command = digest("evaluate", str(args.model), str(args.data))
    folder = RunFolder(args.out, overwrite=args.overwrite, how_to_overwrite="--overwrite", command=command)
    evaluate(model, FolderDataModule(args.data), folder)
