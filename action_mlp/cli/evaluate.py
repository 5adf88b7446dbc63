"""``action-mlp evaluate``."""

from argparse import Namespace
from pathlib import Path

from action_mlp._util.errors import InputError
from action_mlp.cli._labels import LABELS_HELP, add_label_arguments, label_settings
from action_mlp.cli._shared import Commands, add_decline_argument, add_model_arguments, load_model
from action_mlp.cli._timeline import add_timeline_arguments, apply_timeline_arguments


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("evaluate", help="score a model on labelled videos")
    add_model_arguments(parser)
    parser.add_argument("data", nargs="+", type=Path, help=LABELS_HELP)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--cache", type=Path, help="the feature cache's folder")
    add_timeline_arguments(parser, "label whole recordings, and score that against a manifest's intervals")
    parser.add_argument("--threshold", type=float, default=0.0, help="for --timeline, as in predict")
    add_decline_argument(parser)
    add_label_arguments(parser)
    parser.set_defaults(command=_run)


def _run(args: Namespace) -> None:
    from action_mlp.data.modules import FolderDataModule
    from action_mlp.experiment.evaluation import evaluate
    from action_mlp.experiment.run_folder import RunFolder
    from action_mlp.experiment.timelines import evaluate_timelines
    from action_mlp.model.fingerprint import digest
    from action_mlp.visualize.presenting import present

    if (args.threshold or not args.decline) and not args.timeline:
        raise InputError(f"{'--threshold' if args.threshold else '--no-decline'} needs --timeline")
    model = load_model(args, args.cache)
    apply_timeline_arguments(args, model)
    model.require_threshold(args.threshold)
    command = digest("evaluate", str(args.model), *map(str, args.data))
    data = FolderDataModule(args.data, **label_settings(args))
    folder = RunFolder(args.out, overwrite=args.overwrite, how_to_overwrite="--overwrite", command=command)
    if args.timeline:
        evaluate_timelines(
            model, data, folder, threshold=args.threshold, decline=args.decline, present=present
        )
    else:
        evaluate(model, data, folder, present)
